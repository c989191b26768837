//! Shows on stderr how far the work has come.

use std::fmt::Write;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use passproof_engine::check::Counts;

use super::note;

const TICK: Duration = Duration::from_millis(200);
const FIRST_LINE: Duration = Duration::from_millis(500);
const BETWEEN_LINES: Duration = Duration::from_secs(10);

fn bar(style: ProgressStyle) -> ProgressBar {
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(TICK);
    bar
}

pub fn of_campaign() -> Result<ProgressBar> {
    Ok(bar(ProgressStyle::with_template("{spinner} {elapsed} {pos} functions  {wide_msg}")?))
}

pub fn of_build(counts: Arc<Counts>) -> Result<ProgressBar> {
    let show = move |_: &ProgressState, text: &mut dyn Write| _ = write!(text, "{counts}");
    Ok(bar(ProgressStyle::with_template("{spinner} {elapsed} {counts}")?.with_key("counts", show)))
}

/// Writes a line now and then until it is dropped. A job's log has no terminal to draw a bar on.
pub struct Lines {
    _stop: mpsc::Sender<()>,
}

impl Lines {
    pub fn start(counts: Arc<Counts>) -> Self {
        let ((stop, stopped), started) = (mpsc::channel(), Instant::now());
        thread::spawn(move || {
            let mut pause = FIRST_LINE;
            while stopped.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                note(format!("{} s: {counts}", started.elapsed().as_secs()));
                pause = BETWEEN_LINES;
            }
        });
        Self { _stop: stop }
    }
}
