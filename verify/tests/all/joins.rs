//! What is forgotten where paths meet, and at the head of a loop.

use crate::{not_proved, proved, wrong};

const CALL: &str = "BL @g, csr_aarch64_aapcs, implicit-def $lr, implicit $sp";

/// One of `arms` runs, in either order of the blocks, and then each of `ends` in turn.
fn joined(start: &str, arms: [&str; 2], ends: [&str; 2]) -> [[String; 2]; 2] {
    [arms, [arms[1], arms[0]]].map(|[one, other]| {
        ends.map(|end| {
            format!("bb.0:; {start}; CBZX $x21, %bb.2; bb.1:; {one}; B %bb.3; bb.2:; {other}; bb.3:; {end}; ret")
        })
    })
}

fn all_wrong(pairs: [[String; 2]; 2]) {
    pairs.iter().for_each(|[before, after]| wrong(before, after));
}

/// `body` runs once or more.
fn looping(start: &str, body: &str, end: &str) -> String {
    format!("bb.0:; {start}; bb.1:; {body}; $x21 = SUBXri $x21, 1, 0; CBNZX $x21, %bb.1; bb.2:; {end}; ret")
}

#[test]
fn a_branch_condition_ends_at_the_join() {
    for branch in ["CBZX", "CBNZX"] {
        let function = |end: &str| format!("bb.0:; {branch} $x1, %bb.2; bb.1:; $x9 = COPY $x2; bb.2:; {end}; ret");
        wrong(&function("$x0 = COPY $x1"), &function("$x0 = COPY $xzr"));
    }
    all_wrong(joined("", ["", ""], ["$x0 = COPY $x21", "$x0 = COPY $xzr"]));
    let is_zero = "$xzr = SUBSXri $x21, 0, 0, implicit-def $nzcv; $x0 = CSINCXr $xzr, $xzr, 1, implicit $nzcv";
    all_wrong(joined("", ["", ""], [is_zero, "$x0 = COPY $xzr"]));
}

#[test]
fn a_branch_condition_does_not_hold_on_another_way_into_a_loop() {
    for (branch, [first, second]) in [("CBZX", ["", "@"]), ("CBNZX", ["@", ""])] {
        let function = |source: &str| {
            let [one, other] = [first, second].map(|it| it.replace('@', &format!("STRXui {source}, $x3, 0")));
            format!(
                "bb.0:; {branch} $x1, %bb.2; bb.1:; {one}; CBZX $x2, %bb.3; bb.2:; {other}; CBZX $x4, %bb.1; bb.3:; ret"
            )
        };
        not_proved(&function("$x1"), &function("$xzr"));
    }
}

#[test]
fn a_store_or_a_call_on_one_way_in_counts() {
    let reread = ["$x0 = LDRXui $x20, 0", "$x0 = COPY $x19"];
    all_wrong(joined("$x19 = LDRXui $x20, 0", ["STRXui $x2, $x20, 0", ""], reread));
    all_wrong(joined("$x19 = COPY $x9", [CALL, ""], ["$x0 = COPY $x9", "$x0 = COPY $x19"]));
}

#[test]
fn two_joins_give_two_values() {
    let function = |result: &str| {
        format!(
            "bb.0:; CBZX $x1, %bb.2; bb.1:; $x5 = COPY $x2; bb.2:; CBZX $x3, %bb.4; bb.3:; $x6 = COPY $x4; bb.4:; $x0 = COPY {result}; ret"
        )
    };
    wrong(&function("$x5"), &function("$x6"));
}

#[test]
fn only_what_every_way_in_has_is_known_of_the_bits() {
    let (extend, set) = ("$x0 = SBFMXri $x0, 0, 7", "$x0 = ORRXri $x0, 4096");
    for known in [extend, set] {
        let elsewhere = known.replace("ri $x0", "ri $x2");
        joined("", [known, &elsewhere], [known, ""]).iter().for_each(|[before, after]| proved(before, after));
        all_wrong(joined("", [known, "$x0 = COPY $x2"], [known, ""]));
        all_wrong(joined("", ["$x0 = COPY $x3", "$x0 = COPY $x2"], [known, ""]));
    }
}

#[test]
fn each_way_through_a_changed_branch_is_compared() {
    let branching = "bb.0:; $xzr = SUBSXrr $x1, $x2, implicit-def $nzcv; Bcc 0, %bb.2, implicit $nzcv; bb.1:; $x0 = COPY $x3; bb.2:; ret";
    for source in ["$x0", "$x3"] {
        wrong(branching, &format!("$x0 = COPY {source}; ret"));
        wrong(&format!("$x0 = COPY {source}; ret"), branching);
    }
}

#[test]
fn a_block_on_several_ways_computes_its_values_on_each() {
    let function = |middle: &str| {
        format!(
            "bb.0:; %0:gpr64 = COPY $x0; %1:gpr64 = COPY $x1; {middle}; %3:gpr64 = ADDXrr %2, %2; bb.4:; $x0 = COPY %3; CBZX $x5, %bb.4; bb.5:; ret"
        )
    };
    let before = function("CBZX $x2, %bb.2; bb.1:; bb.2:; %2:gpr64 = PHI %0, %bb.0, %1, %bb.1");
    for source in ["%0", "%1"] {
        wrong(&before, &function(&format!("%2:gpr64 = COPY {source}")));
    }
}

#[test]
fn an_added_block_has_one_way_out() {
    let after = |added: &str| format!("bb.0:; B %bb.2; bb.1:; ret; bb.2:; successors: %bb.1; {added}");
    wrong("bb.0:; $x0 = COPY $x3; bb.1:; ret", &after("$x0 = COPY $x4; B %bb.1"));
    not_proved("bb.0:; $x0 = COPY $x3; bb.1:; ret", &after("CBZX $x1, %bb.1; $x0 = COPY $x3; B %bb.1"));
    not_proved("bb.0:; $x0 = COPY $x3; bb.1:; ret", &after("$x0 = COPY $x3; CBZX $x1, %bb.1"));
}

#[test]
fn what_a_trip_stores_or_calls_is_seen_by_the_next() {
    let reading = |source: &str| looping("$x19 = LDRXui $x20, 0", &format!("$x0 = {source}; STRXui $x21, $x20, 0"), "");
    wrong(&reading("LDRXui $x20, 0"), &reading("COPY $x19"));
    let calling =
        |source: &str| looping("$x19 = COPY $x9", &format!("$x20 = COPY {source}; {CALL}"), "$x0 = COPY $x20");
    wrong(&calling("$x9"), &calling("$x19"));
}

#[test]
fn the_stack_pointer_may_change_round_a_loop() {
    let reading = |source: &str| {
        looping("$x19 = ADDXri $sp, 0, 0", &format!("$x0 = ADDXri {source}, 0, 0; $sp = SUBXri $sp, 16, 0"), "")
    };
    wrong(&reading("$sp"), &reading("$x19"));
}

#[test]
fn registers_that_enter_a_loop_equal_may_part() {
    let reading = |source: &str| {
        let body = format!("$x0 = COPY {source}; $x5 = ADDXri $x5, 1, 0; $x6 = ADDXri $x6, 2, 0");
        looping("$x5 = COPY $x1; $x6 = COPY $x1", &body, "")
    };
    wrong(&reading("$x5"), &reading("$x6"));
}

#[test]
fn poison_goes_round_a_loop() {
    let carrying = |entering: &str, returning: &str| {
        let body = format!("%2:gpr64 = PHI %1, %bb.0, %3, %bb.1; %3:gpr64 = {returning} ADDXrr %0, %0");
        looping(&format!("%0:gpr64 = COPY $x0; %1:gpr64 = {entering} ADDXrr %0, %0"), &body, "$x0 = COPY %2")
    };
    wrong(&carrying("", ""), &carrying("nsw", ""));
    wrong(&carrying("", ""), &carrying("", "nsw"));
    let stepping = |flag: &str, source: &str| {
        let body = format!("$x0 = COPY $x5; $x5 = {flag} ADDXrr {source}, $x1");
        looping("$x5 = COPY $x1", &body, "")
    };
    wrong(&stepping("", "$x1"), &stepping("nsw", "$x1"));
}

#[test]
fn poison_that_a_loop_carries_does_not_cancel() {
    for flags in [["nsw", ""], ["", "nsw"]] {
        let function = |result: &str| {
            let body = format!("%2:gpr64 = PHI %1, %bb.0, %3, %bb.1; %3:gpr64 = {} ADDXrr %0, %0", flags[1]);
            looping(&format!("%0:gpr64 = COPY $x0; %1:gpr64 = {} ADDXrr %0, %0", flags[0]), &body, result)
        };
        wrong(&function("$x0 = COPY $xzr"), &function("$x0 = EORXrr %2, %2"));
    }
}
