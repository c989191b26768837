//! The functions on which the rules of the merging pass, and the scheduler's, are proved.

use passproof_mir::Function;
use passproof_semantics::Target;
use passproof_semantics::targets::aarch64::{Addressing, Operation, Transfer};

use super::MERGING;
use crate::reference::{SCHEDULER, sketch, spell};
use crate::{Family, Rule, Suite};

pub(crate) static SUITES: &[Suite] = &[
    Suite {
        pass: "aarch64-ldst-opt",
        reference: &MERGING,
        families: &[
            Family { rules: &[Rule::new("load-pair", "LDP"), Rule::new("store-pair", "")], sketches: pairs },
            Family { rules: &[Rule::new("pre-indexed-pair", "")], sketches: pre_indexed_pairs },
            Family { rules: &[Rule::new("zero-pair", "STP"), Rule::new("wider-zero-store", "")], sketches: zeros },
            Family { rules: &[Rule::new("forward-field", "BFM"), Rule::new("forward-whole", "")], sketches: reloads },
            Family { rules: &[Rule::new("post-index", "ost"), Rule::new("pre-index", "")], sketches: updates },
            Family { rules: &[Rule::new("far-offset", "")], sketches: far_offsets },
            Family { rules: &[Rule::new("merge-across", "")], sketches: obstacles },
        ],
        subtargets: &[
            ["aarch64-linux-gnu", "generic", "+mte"],
            ["aarch64_be-linux-gnu", "generic", ""],
            ["aarch64-linux-gnu", "generic", "+strict-align"],
        ],
        landmarks: |_, _| Vec::new(),
        encodes: |_, _, _, _| None,
    },
    scheduling("machine-scheduler"),
    scheduling("postmisched"),
];

const fn scheduling(pass: &'static str) -> Suite {
    const FAMILIES: &[Family] = &[Family { rules: &[Rule::new("reorder", "")], sketches: orders }];
    let subtargets = &[["aarch64-linux-gnu", "cortex-a57", ""]];
    Suite {
        pass,
        reference: &SCHEDULER,
        families: FAMILIES,
        subtargets,
        landmarks: |_, _| Vec::new(),
        encodes: |_, _, _, _| None,
    }
}

fn transfers(target: &Target, wanted: impl Fn(&Transfer) -> bool) -> Vec<Transfer> {
    target.table.rows().filter_map(|row| row.get().copied()).filter(wanted).collect()
}

/// Those that move one register at a constant offset.
fn singles(target: &Target) -> Vec<Transfer> {
    transfers(target, |it| {
        !it.is_pair
            && it.operation != Operation::Tag
            && matches!(it.addressing, Addressing::Scaled | Addressing::Unscaled)
    })
}

/// An access from `$x0`, of the register with the number `data` and the next one.
fn access(transfer: Transfer, data: u32, offset: &str) -> String {
    let [first, second] = [data, data + 1].map(|number| transfer.element.view.register(number).to_string());
    let base = [("wback", "$x0"), ("Rn", "$x0"), ("Rm", "killed $x8"), ("imm", offset)];
    let text = transfer.row().map(|row| spell(row, &[&base[..], &[("Rt", &first), ("Rt2", &second)]].concat()));
    let verb = if transfer.operation == Operation::Load { "load" } else { "store" };
    format!("{} :: ({verb} (s{}), align 1)", text.unwrap_or_default(), 8 * transfer.bytes())
}

/// Each of `firsts` with each single access that `suits` it.
fn couples(
    target: &Target,
    firsts: Vec<Transfer>,
    suits: fn(Transfer, Transfer) -> bool,
    [data, other_data]: [u32; 2],
) -> Vec<Function> {
    let seconds = singles(target);
    let all = firsts.into_iter().flat_map(|first| seconds.iter().map(move |&second| (first, second)));
    let suited = all.filter(|&(first, second)| suits(first, second));
    suited.map(|(first, second)| sketch(&[&access(first, data, "@a"), &access(second, other_data, "@b")])).collect()
}

fn are_alike(first: Transfer, second: Transfer) -> bool {
    (first.operation, first.element) == (second.operation, second.element)
}

fn are_words(first: Transfer, second: Transfer) -> bool {
    are_alike(first, second) && first.element.name == "W" && second.addressing == Addressing::Scaled
}

fn pairs(target: &Target) -> Vec<Function> {
    let coinciding = [[1, 1], [0, 1], [1, 0]].map(|data| couples(target, singles(target), are_words, data));
    [couples(target, singles(target), are_alike, [1, 2]), coinciding.concat()].concat()
}

fn pre_indexed_pairs(target: &Target) -> Vec<Function> {
    let firsts = || transfers(target, |it| !it.is_pair && it.addressing == Addressing::PreIndex);
    let coinciding = [[1, 1], [1, 0]].map(|data| couples(target, firsts(), are_words, data));
    [couples(target, firsts(), are_alike, [1, 2]), coinciding.concat()].concat()
}

fn zeros(_: &Target) -> Vec<Function> {
    let sizes = [("BB", 8), ("HH", 16), ("W", 32)].map(|(name, bits)| {
        let forms = |offset: &str| {
            [format!("STR{name}ui"), format!("STUR{name}i")]
                .map(|opcode| format!("{opcode} $wzr, $x0, {offset} :: (store (s{bits}), align 1)"))
        };
        forms("@a").map(|first| forms("@b").map(|second| sketch(&[&first, &second]))).concat()
    });
    sizes.concat()
}

fn reloads(target: &Target) -> Vec<Function> {
    let is_reload = |store: Transfer, load: Transfer| {
        (store.operation, load.operation) == (Operation::Store, Operation::Load)
            && store.element.view.is_general()
            && load.element.view.is_general()
    };
    couples(target, singles(target), is_reload, [1, 2])
}

fn updates(target: &Target) -> Vec<Function> {
    let mut all = Vec::new();
    for transfer in transfers(target, |it| !it.addressing.writes_back() && !it.addressing.has_index_register()) {
        let numbers: &[u32] = if transfer.element.name == "X" { &[1, 0] } else { &[1] };
        for access in numbers.iter().map(|&data| access(transfer, data, "@a")) {
            for update in ["$x0 = ADDXri $x0, @b, 0", "$x0 = SUBXri $x0, @b, 0"] {
                all.extend([sketch(&[&access, update]), sketch(&[update, &access])]);
            }
        }
    }
    all
}

fn far_offsets(target: &Target) -> Vec<Function> {
    let index = "$w8 = MOVZWi @a, 0\n$w8 = MOVKWi $w8, @b, 16";
    let loads = transfers(target, |it| it.addressing == Addressing::RegisterX && it.operation == Operation::Load);
    let live = sketch(&[index, "$x1 = LDRXroX $x0, $x8, 0, 0 :: (load (s64), align 1)"]);
    loads.into_iter().map(|load| sketch(&[index, &access(load, 1, "")])).chain([live]).collect()
}

/// What may stand between two instructions that are to meet.
const BETWEEN: &[&str] = &[
    "STRWui $w3, $x0, @c :: (store (s32), align 1)",
    "$w3 = LDRBBui $x0, @c :: (load (s8))",
    "STRHHui $w3, $x4, 0 :: (store (s16), align 1)",
    "$w1 = ADDWrs $w1, $w2, 0",
    "$w1 = MOVZWi 7, 0\n$w2 = MOVZWi 9, 0",
    "$x3 = ADDXri $x0, 1, 0",
    "$x0 = ADDXrs $x0, $x4, 0",
];

fn obstacles(_: &Target) -> Vec<Function> {
    let load = "$w1 = LDRWui $x0, 2 :: (load (s32), align 1)";
    let store = "STRWui $w1, $x0, 2 :: (store (s32), align 1)";
    let ends = [
        [load, "$w2 = LDRWui $x0, 3 :: (load (s32), align 1)"],
        [store, "STRWui $w2, $x0, 3 :: (store (s32), align 1)"],
        [store, "$w2 = LDRWui $x0, 2 :: (load (s32), align 1)"],
        [load, "$x0 = ADDXri $x0, 8, 0"],
    ];
    let mut all = Vec::new();
    for [first, last] in ends {
        all.extend(BETWEEN.iter().map(|between| sketch(&[first, between, last])));
        all.push(sketch(&[first, &last.replace(":: (", ":: (volatile ")]));
    }
    let renamed = |source: &str, offset: &str| {
        format!(
            "renamable $w1 = ADDWri {source}, 1, 0\nSTRWui killed renamable $w1, $x0, {offset} :: (store (s32), align 1)"
        )
    };
    all.push(sketch(&[&renamed("$w2", "@a"), &renamed("$w3", "@b")]));
    all
}

/// A load with a user heads the longest path, so it goes first wherever it may.
fn orders(_: &Target) -> Vec<Function> {
    let earlier = [
        "STRXui $x3, $x0, @a :: (store (s64))",
        "STURBBi $w3, $x0, @a :: (store (s8))",
        "STPXi $x3, $x4, $x0, @a :: (store (s128), align 1)",
        "STRXui $x3, $x4, @a :: (store (s64))",
        "$x3 = LDRXui $x4, @a :: (volatile load (s64))",
        "$w3 = ADDWri $w1, @a, 0",
        "$x3 = ADDXri $x1, @a, 0",
        "$w1 = MOVZWi @a, 0",
        "$x0 = ADDXri $x0, @a, 0",
        "BL &f, csr_aarch64_aapcs, implicit-def $lr, implicit $sp",
    ];
    let user = "$w2 = ADDWri $w1, 1, 0";
    let loads = ["", "volatile "].map(|kind| format!("$w1 = LDURWi $x0, @b :: ({kind}load (s32), align 1)"));
    let flags = "$w3 = SUBSWri $w4, @a, 0, implicit-def $nzcv\n$w1 = CSELWr $w5, $w6, 0, implicit $nzcv";
    let each = earlier.iter().flat_map(|earlier| loads.iter().map(move |load| sketch(&[earlier, load, user])));
    each.chain([sketch(&[flags, user])]).collect()
}
