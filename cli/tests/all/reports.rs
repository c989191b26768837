//! What `triage` writes.

use std::process::Command;

use serde_json::Value;

use crate::support::{KnownBug, Ran, Scratch, passproof};

const HOSTILE: &str = "<script>document.title=1</script>$(id)`|]]>";

/// Two findings under `out`, one of them in a function with a hostile name. Returns their ids.
fn night(scratch: &Scratch) -> [String; 2] {
    [("amdgpu/lso-exec-lo", HOSTILE), ("hexagon/packet-store-of-incremented-base", "plain")].map(|(case, name)| {
        let bug = KnownBug::named(case);
        let text =
            std::fs::read_to_string(bug.file("before.mir")).unwrap().replace("name: f", &format!("name: '{name}'"));
        let arguments = [
            "check".to_owned(),
            scratch.write("in.mir", &text),
            "--json".to_owned(),
            format!("--out={}", scratch.path("out")),
        ];
        passproof(arguments.into_iter().chain(bug.options(22))).ids().remove(0)
    })
}

fn triage(scratch: &Scratch, more: &[&str]) -> Ran {
    passproof(
        ["triage", "--no-search", &scratch.path("out"), "--out", &scratch.path("report"), "--llc=llc-22", "--json"]
            .iter()
            .chain(more),
    )
}

#[test]
fn the_page_sorts_and_filters_and_names_stay_text() {
    let scratch = Scratch::new();
    let [amdgpu, hexagon] = night(&scratch);
    assert_eq!(triage(&scratch, &[]).status, 1);
    let seen = scratch.in_chromium(
        "report/index.html",
        "const shown = () => [...document.querySelectorAll('#findings tbody tr:not([hidden])')].map(row => row.dataset.id);
         const heading = document.querySelectorAll('#findings th')[1], box = document.getElementById('filter');
         heading.click(); const up = shown(); heading.click(); const down = shown();
         box.value = 'gfx1030 $(id)'; box.dispatchEvent(new Event('input'));
         return {up, down, filtered: shown(), scripts: document.scripts.length, title: document.title,
                 external: document.querySelectorAll('[src], link').length};",
    );
    let expected = serde_json::json!({
        "up": [hexagon, amdgpu], "down": [amdgpu, hexagon], "filtered": [amdgpu],
        "scripts": 2, "title": "passproof: 2 new, 0 known, 0 fixed", "external": 0,
    });
    assert_eq!(seen, expected);

    let messages = Ran::of(Command::new("xmllint").args([
        "--xpath",
        "string(//failure[contains(@message, 'script')]/@message)",
        &scratch.path("report/junit.xml"),
    ]));
    assert!(messages.stdout.contains(HOSTILE), "{messages:?}");
    assert!(!scratch.read("report/summary.md").contains("<script>"));
    let sarif: Value = serde_json::from_str(&scratch.read("report/findings.sarif")).unwrap();
    assert_eq!(sarif["runs"][0]["results"][1]["locations"][0]["logicalLocations"][0]["name"], HOSTILE);
    assert!(scratch.read(&format!("report/{amdgpu}/report.md")).contains("| 22."));
}

#[test]
fn a_damaged_folder_is_named_and_fails_the_night() {
    let scratch = Scratch::new();
    let [damaged, whole] = night(&scratch);
    let known = ["--known", &scratch.path("known.toml")];
    triage(&scratch, &["--write-known", known[1]]);
    assert_eq!(triage(&scratch, &known).status, 0);
    for (file, text) in
        [("before.mir", ""), ("finding.json", "{\"format\": 1, \"id"), ("finding.json", "{\"format\": 99}")]
    {
        scratch.write(&format!("out/{damaged}/{file}"), text);
        let ran = triage(&scratch, &known);
        assert!(ran.status == 2 && ran.stderr.contains(&format!("{damaged}/{file}")), "{ran:?}");
        assert_eq!(ran.ids(), std::slice::from_ref(&whole));
    }
    night(&scratch);
    assert_eq!(triage(&scratch, &[]).ids().len(), 2);
}

#[test]
fn a_known_list_keeps_its_links_and_learns_of_fixes() {
    let scratch = Scratch::new();
    let bug = KnownBug::named("aarch64/ldst-zero-merge-offset");
    let check =
        ["check".to_owned(), bug.file("before.mir"), "--json".to_owned(), format!("--out={}", scratch.path("out"))];
    let fixed = passproof(check.into_iter().chain(bug.options(16))).ids().remove(0);
    let entry =
        format!("format = 1\r\n\r\n# Ours.\r\n[[finding]]\r\nid = \"{fixed}\"\r\nlink = \"https://example.org/1\"");
    let known = scratch.write("known.toml", &entry);
    let ran = triage(&scratch, &["--known", &known]);
    assert_eq!((ran.status, ran.summary()["findings"][0]["status"].as_str()), (0, Some("fixed")));

    night(&scratch);
    assert_eq!(triage(&scratch, &["--known", &known, "--write-known"]).status, 1);
    let written = scratch.read("known.toml");
    assert!(entry.lines().skip(1).all(|line| written.contains(line.trim())), "{written}");
    assert_eq!(triage(&scratch, &["--known", &known]).status, 0);
}
