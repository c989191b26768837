//! `--cache` gives back what a fresh run would say, or nothing.

use super::*;

const AARCH64: &str = "--target=aarch64 -O2 -g";

fn cached(ran: &Ran) -> u64 {
    ran.summary()["cached"].as_u64().unwrap()
}

#[test]
fn only_an_edited_function_is_checked_again() {
    for runner in [&[][..], &in_worker()] {
        let scratch = Scratch::new();
        let cache = format!("--cache={}", scratch.path("cache"));
        let check = |source: &str| check_file(&bitcode(&scratch, AARCH64, source), &[runner, &[&cache]].concat());
        let (cold, warm) = (check(FIRST), check(FIRST));
        assert_eq!((cached(&cold), cached(&warm), verdicts(&warm)), (0, 3, verdicts(&cold)));
        // The later functions move to other lines, and their metadata gets other numbers.
        let edited = check(&FIRST.replace("* 3;", "* 5\n\n + *(const long *)p;"));
        assert_eq!(cached(&edited), 2, "{edited:?}");
        assert_eq!(verdicts(&edited), verdicts(&check_file(&scratch.path("own.bc"), runner)));
    }
}

#[test]
fn a_header_a_flag_and_the_list_of_passes_are_parts_of_the_key() {
    let scratch = project();
    scratch.write("src/factor.h", "#define FACTOR 3\n");
    scratch.write("src/a.c", &format!("#include \"factor.h\"\n{}", FIRST.replace("* 3", "* FACTOR")));
    let cache = format!("--cache={}", scratch.path("cache"));
    let check = || cached(&check_build(&scratch, &[&in_worker()[..], &[&cache]].concat()));
    assert_eq!([check(), check()], [0, 5]);
    scratch.write("src/factor.h", "#define FACTOR 77\n");
    assert_eq!(check(), 4);
    write_database(&scratch, &format!("{CORTEX_M4} -mllvm -arm-load-store-opt=false"));
    assert_eq!(check(), 0);
    let database = scratch.path("compile_commands.json");
    let one_pass = || passproof(["check", "--compile-commands", &database, "--pass=prologepilog", "--json", &cache]);
    assert_eq!([cached(&one_pass()), cached(&one_pass())], [0, 5]);
}

#[test]
fn a_wrapper_that_has_gone_wrong_is_not_hidden() {
    let scratch = Scratch::new();
    let file = bitcode(&scratch, "--target=aarch64 -O2", "void pair(long *p, long a, long b) { p[0] = a; p[1] = b; }");
    let mir = scratch.path("own.mir");
    Ran::of(Command::new("llc-22").args([&file, "-stop-before=aarch64-ldst-opt", "-o", &mir]));
    let (llc, cache) = (scratch.llc_with_edit("aarch64-ldst-opt", ""), scratch.path("cache"));
    let statuses = || {
        let check = |file: &str, pass: &str| {
            passproof(["check", file, pass, "--llc", &llc, "--cache", &cache, "--allow-undecided", "--no-reduce"])
                .status
        };
        [check(&file, "--pass=all"), check(&file, "--pass=aarch64-ldst-opt"), check(&mir, "--pass=aarch64-ldst-opt")]
    };
    assert_eq!(statuses(), [0; 3]);
    scratch.write("edit.pl", r"s/(STPXi .*\$x0), 0/$1, 1/");
    // A finding is not kept either.
    assert_eq!([statuses(), statuses()], [[1; 3]; 2]);
}

#[test]
fn a_damaged_cache_costs_only_time() {
    let scratch = Scratch::new();
    let (file, cache) = (bitcode(&scratch, AARCH64, FIRST), scratch.path("cache"));
    let check = || check_file(&file, &[&in_worker()[..], &["--cache", &cache]].concat());
    let fresh = check();
    let damages: [fn(&str, &str) -> String; 4] = [
        |text, _| text.replace("\"unchanged\"", "\"proved\"").replace("\"sha256\"", "\"sha\""),
        |text, _| text[..text.len() / 2].to_owned(),
        |_, another| another.to_owned(),
        |_, _| String::new(),
    ];
    for damage in damages {
        let files: Vec<_> =
            scratch.contents().into_iter().filter(|(it, _)| it.starts_with(&cache) && it.is_file()).collect();
        for ((path, own), (_, another)) in files.iter().zip(files.iter().cycle().skip(1)) {
            std::fs::write(path, damage(&String::from_utf8_lossy(own), &String::from_utf8_lossy(another))).unwrap();
        }
        let again = check();
        assert_eq!((cached(&again), verdicts(&again)), (0, verdicts(&fresh)));
    }
    assert_eq!(cached(&check()), 3);
}

#[test]
fn a_response_file_within_a_response_file_counts() {
    let scratch = Scratch::new();
    let file = bitcode(&scratch, AARCH64, FIRST);
    let outer = format!("--llc-arg=@{}", scratch.write("outer.rsp", &format!("@{}", scratch.path("inner.rsp"))));
    let check = |level: &str| {
        scratch.write("inner.rsp", level);
        cached(&check_file(&file, &[&in_worker()[..], &[&outer, "--cache", &scratch.path("cache")]].concat()))
    };
    assert_eq!([check("-O0"), check("-O2"), check("-O0")], [0, 0, 3]);
}
