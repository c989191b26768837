//! Bad usage gives a one-line cause and status 2.

use crate::support::passproof;

pub fn assert_refused(arguments: &[&str], cause: &str) {
    let ran = passproof(arguments);
    let errors: Vec<&str> = ran.stderr.lines().filter(|line| !line.starts_with("fuzzing ")).collect();
    assert_eq!(ran.status, 2, "{ran:?}");
    assert!(matches!(errors[..], [line] if line.contains(cause)), "{ran:?}");
}

#[test]
fn a_missing_file_is_named() {
    assert_refused(&["check", "absent.mir", "--pass", "machine-cp"], "cannot read absent.mir");
    assert_refused(&["compare", "absent.mir", "other.mir"], "cannot read absent.mir");
    assert_refused(&["run", "absent.mir"], "cannot read absent.mir");
}

#[test]
fn a_shared_pass_needs_a_triple() {
    assert_refused(&["fuzz", "--pass", "machine-cp"], "--triple");
}

#[test]
fn a_class_name_suggests_the_pass() {
    assert_refused(&["fuzz", "--pass", "MachineCopyPropagation"], "did you mean 'machine-cp'");
}
