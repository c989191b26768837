//! ARM's `LDM` needs an aligned address, and its `LDR` does not. Both can be conditional.

use crate::ARM;

const END: &str = "$r0 = SUBrr $r2, $r3, @al, $noreg; BX_RET @al, implicit $r0";
const MULTIPLE: &str = "LDMIA $r1, @al, def $r2, def $r3";
const IF_EQUAL: &str = "0, $cpsr";

fn load(register: &str, offset: i32, described: &str) -> String {
    format!("{register} = LDRi12 $r1, {offset}, @al :: (load (s32){described})")
}

/// Two loads with these descriptions, and the one that replaces them. `earlier` stays ahead of both.
fn merged(earlier: &str, first: &str, second: &str) -> [String; 2] {
    [format!("{}; {}", load("$r2", 0, first), load("$r3", 4, second)), MULTIPLE.to_owned()]
        .map(|loads| format!("{earlier}; {loads}; {END}"))
}

#[test]
fn a_new_need_takes_a_promise() {
    for (first, second) in [(", align 4", ", align 1"), (", align 1", ", align 4"), (", align 8", ", align 4")] {
        let [before, after] = merged("", first, second);
        ARM.proved(&before, &after);
    }
    for described in [", align 1", ", align 2"] {
        let [before, after] = merged("", described, described);
        ARM.wrong(&before, &after);
    }
}

#[test]
fn a_promise_about_another_address_is_none() {
    let unaligned = ", align 1";
    for earlier in [
        load("$r12", 2, ", align 4"),
        load("$r12", -2, ", align 4"),
        load("$r12", 1, " from %ir.p + 2, align 2, basealign 4"),
        load("$r12", 2, " from %ir.p + 1, align 1, basealign 4"),
        load("$r12", 3, " from %ir.p + 1, align 1, basealign 4"),
        "$r12 = LDRi12 $r4, 0, @al :: (load (s32))".to_owned(),
        "$r4 = ADDri $r1, 2, @al, $noreg; LDMIA $r4, @al, def $r5, def $r6".to_owned(),
    ] {
        let [before, after] = merged(&earlier, unaligned, unaligned);
        ARM.wrong(&before, &after);
    }
    let [before, after] = merged(&load("$r12", 1, " from %ir.p + 1, align 1, basealign 4"), unaligned, unaligned);
    ARM.proved(&before, &after);
}

#[test]
fn a_conditional_access_promises_nothing_where_it_does_not_happen() {
    for earlier in [load("$r12", 0, ", align 4"), "LDMIA $r1, @al, def $r5, def $r6".to_owned()] {
        let [before, after] = merged(&earlier, ", align 1", ", align 1");
        ARM.proved(&before, &after);
        let [before, after] = merged(&earlier.replace("@al", IF_EQUAL), ", align 1", ", align 1");
        ARM.wrong(&before, &after);
    }
}

#[test]
fn alignments_that_contradict_one_another_prove_nothing() {
    let contradiction = format!("{}; {}", load("$r5", 0, ", align 4"), load("$r6", 2, ", align 4"));
    let [before, after] = merged(&contradiction, ", align 1", ", align 1");
    ARM.not_proved(&before, &after);
    let returning = |source: &str| format!("{contradiction}; $r0 = COPY {source}; BX_RET @al, implicit $r0");
    ARM.not_proved(&returning("$r2"), &returning("$r3"));
}

#[test]
fn a_promise_fixes_the_low_bits_and_no_other() {
    let masked = |mask: u32| {
        format!("{}; $r0 = BICri $r1, {mask}, @al, $noreg; BX_RET @al, implicit $r0", load("$r2", 0, ", align 4"))
    };
    ARM.proved(&masked(0), &masked(3));
    ARM.wrong(&masked(0), &masked(4));
}

/// Returns `result` if `$r1` is `$r3`, after `accesses`.
fn comparing(accesses: &str, result: u32) -> String {
    format!(
        "{accesses}; CMPrr $r1, $r3, @al, implicit-def $cpsr; $r0 = MOVi 0, @al, $noreg; $r0 = MOVi {result}, {IF_EQUAL}, $noreg; BX_RET @al, implicit $r0"
    )
}

#[test]
fn accesses_are_apart_only_if_both_happen_and_one_stores() {
    let first = load("$r2", 0, " from %ir.p, align 1");
    let store = "STRi12 $r4, $r3, 0, @al :: (store (s32) into %ir.p + 8, align 1)";
    let both = format!("{first}; {store}");
    ARM.proved(&comparing(&both, 1), &comparing(&both, 0));
    for accesses in [
        format!("{first}; {}", store.replace("@al", IF_EQUAL)),
        format!("{}; {store}", first.replace("@al", IF_EQUAL)),
        format!("{first}; $r4 = LDRi12 $r3, 0, @al :: (invariant load (s32), align 1)"),
    ] {
        ARM.wrong(&comparing(&accesses, 1), &comparing(&accesses, 0));
    }
}

#[test]
fn a_conditional_access_is_no_unconditional_one() {
    for access in ["$r2 = LDRi12 $r1, 0, @al", "STRi12 $r2, $r1, 0, @al", "BL_pred @g, @al, csr_aapcs"] {
        let [always, sometimes] = [access.to_owned(), access.replace("@al", IF_EQUAL)].map(|it| it + "; BX_RET @al");
        ARM.wrong(&sometimes, &always);
    }
    let store = "STRi12 $r2, $r1, 0, @al; BX_RET @al";
    ARM.wrong(store, &store.replacen("@al", IF_EQUAL, 1));
}
