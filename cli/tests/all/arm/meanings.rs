//! Results worked out from the architecture manual.

use super::{ARM, BIG_ENDIAN, THUMB1, THUMB2, function, target};

/// Instructions, registers before, and some registers or memory after.
type Case = (&'static str, &'static [(&'static str, u128)], &'static [(&'static str, &'static str)]);

fn assert_all(subtarget: (&str, &str), cases: &[Case]) {
    for (code, before, after) in cases {
        let settings: Vec<(String, u128)> = before.iter().map(|&(name, value)| (name.to_owned(), value)).collect();
        let run = passproof_verify::run(&function(code), &target(subtarget), &settings, 100).unwrap();
        for (location, value) in *after {
            let found = run.registers.iter().chain(&run.memory).find(|binding| binding.location.contains(location));
            assert_eq!(found.map_or("unwritten", |binding| &binding.value), *value, "{location} after {code}");
        }
    }
}

const CARRY: (&str, u128) = ("cpsr", 0b0010);

#[test]
fn the_shifter_and_its_carry() {
    assert_all(
        ARM,
        &[
            // LSR #32 is written with an amount of 0.
            (
                "$r0 = MOVsi $r1, 3, @al, def $cpsr",
                &[("r1", 1 << 31)],
                &[("r0", "0x0"), ("flag_c", "0x1"), ("flag_v", "unwritten")],
            ),
            ("$r0 = MOVsi $r1, 5, @al, $noreg", &[("r1", 2), CARRY], &[("r0", "0x80000001")]),
            (
                "$r0 = MOVsr $r1, $r2, 2, @al, def $cpsr",
                &[("r1", 1), ("r2", 0x120)],
                &[("r0", "0x0"), ("flag_c", "0x1")],
            ),
            ("$r0 = MOVsr $r1, $r2, 1, @al, def $cpsr", &[("r1", 4), CARRY], &[("r0", "0x4"), ("flag_c", "0x1")]),
            ("TSTri $r1, -16777216, @al, implicit-def $cpsr", &[], &[("flag_c", "0x1"), ("flag_z", "0x1")]),
            ("$r0 = RSCri $r1, 9, @al, $noreg, implicit $cpsr", &[("r1", 2)], &[("r0", "0x6")]),
        ],
    );
    assert_all(THUMB2, &[("t2TSTri $r1, -16711936, @al, implicit-def $cpsr", &[], &[("flag_c", "unwritten")])]);
    assert_all(THUMB1, &[("$r0, $cpsr = tRSB $r1, @al", &[("r1", 1)], &[("r0", "0xffffffff"), ("flag_c", "0x0")])]);
}

#[test]
fn products_quotients_and_fields() {
    const MINUS_TWO: u128 = 0xffff_fffe;
    assert_all(
        ARM,
        &[
            (
                "$r0, $r1 = SMULL $r2, $r3, @al, $noreg",
                &[("r2", MINUS_TWO), ("r3", 3)],
                &[("r0", "0xfffffffa"), ("r1", "0xffffffff")],
            ),
            (
                "$r0, $r1 = UMAAL $r2, $r2, $r0, $r1, @al",
                &[("r0", MINUS_TWO), ("r1", 1), ("r2", 2)],
                &[("r0", "0x3"), ("r1", "0x1")],
            ),
            ("$r0 = SDIV $r1, $r2, @al", &[("r1", 7)], &[("r0", "0x0")]),
            ("$r0 = SBFX $r1, 4, 3, @al", &[("r1", 0x180)], &[("r0", "0xfffffff8")]),
            ("$r0 = BFI $r0, $r1, -3841, @al", &[("r0", 0xffff), ("r1", 0x12)], &[("r0", "0xf2ff")]),
            ("$r0 = USAT 8, $r1, 33, @al", &[("r1", 0x202)], &[("r0", "0xff")]),
            ("$r0 = UXTAB $r1, $r1, 1, @al", &[("r1", 0x200)], &[("r0", "0x202")]),
            ("$d0 = FCONSTD 112, @al", &[], &[("d0", "0x3ff0000000000000")]),
        ],
    );
}

#[test]
fn addresses_and_writeback() {
    const STATE: &[(&str, u128)] = &[("r0", 0x100), ("r1", 1), ("r2", 2)];
    assert_all(
        ARM,
        &[
            ("$r0 = STRB_POST_IMM $r1, $r0, $noreg, 4100, @al", STATE, &[("r0", "0xfc"), ("0x100", "01")]),
            ("$r0 = STRB_PRE_REG $r1, $r0, $r2, 20483, @al", STATE, &[("r0", "0xf0"), ("0xf0", "01")]),
            ("STRH $r1, $r0, $r2, 256, @al", STATE, &[("0xfe", "01 00")]),
            ("$r0 = STMDA_UPD $r0, @al, $r2, $r1", STATE, &[("r0", "0xf8"), ("0xfc", "01 00 00 00 02 00 00 00")]),
            ("$r0 = STR_PRE_IMM $r1, $r0, 4, 0, $cpsr", STATE, &[("r0", "unwritten"), ("0x104", "unwritten")]),
        ],
    );
    assert_all(THUMB1, &[("tSTRHi $r1, $r0, 3, @al", STATE, &[("0x106", "01 00")])]);
}

#[test]
fn byte_order_applies_to_each_element() {
    const STATE: &[(&str, u128)] = &[("r0", 0x100), ("r2", 1), ("r3", 2), ("d0", 0x2_0000_0001)];
    assert_all(
        BIG_ENDIAN,
        &[
            ("STRD $r2, $r3, $r0, $noreg, 0, @al", STATE, &[("0x100", "00 00 00 01 00 00 00 02")]),
            ("VSTRD $d0, $r0, 0, @al", STATE, &[("0x100", "00 00 00 02 00 00 00 01")]),
            ("VST1d16 $r0, 0, $d0, @al", STATE, &[("0x100", "00 01 00 00 00 02 00 00")]),
        ],
    );
}

#[test]
fn mve_touches_only_active_lanes() {
    const STATE: &[(&str, u128)] = &[("r0", 0x100), ("q0", 0x4_0000_0003_0000_0082_0000_0001), ("vpr", 0x00f0)];
    assert_all(
        THUMB2,
        &[
            ("$r0 = MVE_VSTRB32_post $q0, $r0, -3, 1, $vpr, $noreg", STATE, &[("r0", "0xfd"), ("0x101", "82")]),
            (
                "MVE_VSTRB32 $q0, $r0, 0, 0, $noreg; $q1 = MVE_VLDRBS32 $r0, 0, 1, $vpr",
                STATE,
                &[("d2", "0xffffff8200000000"), ("d3", "0x0")],
            ),
        ],
    );
}
