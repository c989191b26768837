//! Passes that are checked together, or run together.

use passproof_passes::llc::{Compilation, Llc, Options};
use passproof_passes::{Step, lit};

fn steps(list: &str) -> Vec<String> {
    let passes: Vec<String> = list.split(',').map(str::to_owned).collect();
    let steps = Step::all_of(&passes);
    assert!(steps.iter().all(|step| Step::last_of(&step.list()) == *step));
    steps.iter().map(|step| format!("{}: {}", step.name(), step.list())).collect()
}

fn options(triple: &str) -> Options {
    Options { triple: Some(triple.into()), ..Options::default() }
}

#[test]
fn an_allocator_and_its_rewriter_are_one_step() {
    for list in ["greedy", "virtregrewriter", "greedy,virtregrewriter"] {
        assert_eq!(steps(list), ["greedy: greedy,virtregrewriter"]);
    }
    assert_eq!(steps("greedy,amdgpu-nsa-reassign"), ["greedy: greedy,amdgpu-nsa-reassign,virtregrewriter"]);
    assert_eq!(steps("regallocbasic,a,virtregrewriter"), ["regallocbasic: regallocbasic,a,virtregrewriter"]);
}

#[test]
fn passes_share_an_llc_from_the_first_that_leaves_state() {
    assert_eq!(steps("a,b"), ["a: a", "b: b"]);
    assert_eq!(steps("a,livevars,b,c"), ["a: a", "livevars: livevars", "b: livevars,b", "c: livevars,b,c"]);
}

#[test]
fn an_allocator_s_occurrence_ends_with_its_rewriter() {
    for (triple, count) in [("aarch64", 1), ("hexagon", 1), ("amdgcn", 3)] {
        let compilation = Compilation::of_nothing(&Llc::newest().unwrap(), &options(triple)).unwrap();
        let stretches = compilation.occurrences("greedy").unwrap();
        assert_eq!(stretches.len(), count, "{triple}");
        assert!(stretches.iter().all(|each| compilation.passes()[each.place.end - 1] == "virtregrewriter"), "{triple}");
        assert_eq!(compilation.occurrences("virtregrewriter").unwrap(), stretches, "{triple}");
    }
}

#[test]
fn a_stretch_of_the_pipeline_becomes_a_list() {
    let text = "# RUN: llc -start-before=greedy -stop-after=stack-slot-coloring,0 %s\n";
    let stretch = lit::read(text, true).runs.remove(0).stretch.unwrap();
    let passes = |triple| Llc::newest().unwrap().passes_between(&options(triple), &stretch);
    let listed = passes("aarch64").unwrap().join(",");
    assert!(listed.starts_with("greedy,virtregrewriter,") && listed.ends_with(",stack-slot-coloring"), "{listed}");
    assert!(passes("amdgcn").unwrap_err().to_string().contains("only some registers"));
}
