//! Counts over time, as SVG.

use passproof_verify::Verdict;

use crate::{RunRecord, Triage};

const WIDTH: f64 = 460.0;
const HEIGHT: f64 = 150.0;
const MARGIN: f64 = 56.0;
const STEPS: u32 = 120;

/// A CSS class, and points of seconds and count.
type Series = (String, Vec<(f64, u64)>);

/// The runs' counts are added by the time since each began.
pub(super) fn verdicts(triage: &Triage) -> String {
    let end = duration(triage);
    let count = |run: &RunRecord, verdict: Verdict, seconds: f64| {
        let sample = run.timeline.iter().rfind(|sample| sample.seconds <= seconds);
        sample.and_then(|sample| sample.verdicts.get(&verdict)).copied().unwrap_or(0)
    };
    let series = |verdict: Verdict| {
        let times = (0..=STEPS).map(|step| end * (f64::from(step) / f64::from(STEPS)));
        let points = times.map(|seconds| (seconds, triage.runs.iter().map(|run| count(run, verdict, seconds)).sum()));
        (verdict.to_string(), points.collect())
    };
    figure("Verdicts over time", end, &triage.tally().verdicts.into_keys().map(series).collect::<Vec<_>>())
}

pub(super) fn findings(triage: &Triage) -> String {
    let end = duration(triage);
    let mut times: Vec<f64> = triage.findings.iter().filter_map(|each| each.entry.seconds).collect();
    times.sort_by(f64::total_cmp);
    let steps = times.iter().zip(0..).flat_map(|(&seconds, count)| [(seconds, count), (seconds, count + 1)]);
    let points = [(0.0, 0)].into_iter().chain(steps).chain([(end, times.len() as u64)]);
    figure("Distinct findings over time", end, &[("findings".to_owned(), points.collect())])
}

fn duration(triage: &Triage) -> f64 {
    let samples = triage.runs.iter().map(|run| run.summary.seconds);
    samples.chain(triage.findings.iter().filter_map(|each| each.entry.seconds)).fold(0.1, f64::max)
}

fn figure(title: &str, end: f64, series: &[Series]) -> String {
    let top = series.iter().flat_map(|(_, points)| points).map(|point| point.1).max().unwrap_or(0).max(1);
    let place = |&(seconds, count): &(f64, u64)| {
        format!("{:.1},{:.1} ", WIDTH * seconds / end, HEIGHT * (1.0 - count as f64 / top as f64))
    };
    let line = |(class, points): &Series| {
        format!("<polyline class=\"{class}\" points=\"{}\"/>", points.iter().map(place).collect::<String>())
    };
    let key = |(class, points): &Series| {
        format!("<span class=\"{class}\">{} {class}</span> ", points.last().map_or(0, |point| point.1))
    };
    let time = if end < 600.0 { format!("{end:.0} s") } else { format!("{:.0} min", end / 60.0) };
    format!(
        "<figure><figcaption>{title}</figcaption>\
         <svg role=\"img\" aria-label=\"{title}\" viewBox=\"-{MARGIN} -10 {} {}\">\
         <path d=\"M0 0V{HEIGHT}H{WIDTH}\"/><text x=\"-6\" y=\"4\">{top}</text><text x=\"-6\" y=\"{HEIGHT}\">0</text>\
         <text x=\"{WIDTH}\" y=\"{}\">{time}</text>{}</svg><p>{}</p></figure>",
        WIDTH + MARGIN + 10.0,
        HEIGHT + 32.0,
        HEIGHT + 16.0,
        series.iter().map(line).collect::<String>(),
        series.iter().map(key).collect::<String>(),
    )
}
