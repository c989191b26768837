//! Damaged text is read or refused, and never causes a panic.

use passproof_mir::ir::IrModule;
use passproof_mir::{MemoryFlag, MemoryOperand, Module, Pointer};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const NUMBERS: [&str; 6] = ["0", "-1", "64", "4294967295", "9223372036854775807", "-9223372036854775808"];
const MARKS: &str = "\"'`(){}[]<>,:;.%$@&!#-+*/\\=| \t\r\né\u{feff}\0";

fn damaged(text: &str, random: &mut ChaCha8Rng) -> String {
    let (mut chars, marks): (Vec<char>, Vec<char>) = (text.chars().collect(), MARKS.chars().collect());
    for _ in 0..random.random_range(1..4) {
        let [at, from] = [0; 2].map(|_| random.random_range(0..=chars.len()));
        let [end, to] = [at, from].map(|start| chars.len().min(start + random.random_range(0..12)));
        match random.random_range(0..9) {
            0 => chars.truncate(at),
            1 | 2 => drop(chars.drain(at..end)),
            3 | 4 => chars.insert(at, *marks.choose(random).unwrap()),
            5 | 6 => drop(chars.splice(at..end, chars[from..to].to_vec())),
            _ => {
                let digit = (at..chars.len()).find(|&index| chars[index].is_ascii_digit());
                chars.splice(digit.map_or(at..at, |digit| digit..digit + 1), NUMBERS.choose(random).unwrap().chars());
            }
        }
    }
    chars.into_iter().collect()
}

#[test]
fn damaged_mir_is_located_or_prints_and_reads_back() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut read = 0;
    for _ in 0..5_000 {
        let text = damaged(crate::reading::SAMPLE, &mut random);
        match Module::parse(&text, "a.mir") {
            Err(error) => assert!(error.line <= text.split('\n').count() && !error.cause.contains('\n'), "{error}"),
            Ok(module) => {
                read += 1;
                for function in &module.functions {
                    assert!(function.renumbered().same_code(function), "{text}");
                    let again = Module::parse(&function.to_string(), "printed")
                        .unwrap_or_else(|error| panic!("{error}\n{text}"));
                    assert!(again.functions[0].same_code(function), "{text}");
                }
            }
        }
    }
    assert!((500..4_500).contains(&read), "{read}");
}

#[test]
fn damaged_ir_never_separates_an_access_from_itself() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let store = |name: &str| MemoryOperand {
        pointer: Pointer::Value(name.into()),
        ..MemoryOperand::new(MemoryFlag::Store, 4, 4)
    };
    let mut stores = ["slot", "field", "tight", "pi1", "pn1", "peven", "either", "next", "d8"].map(store);
    stores[1].tbaa = Some("!15".into());
    stores[2].tbaa = Some("!13".into());
    for _ in 0..1_500 {
        let text = damaged(crate::alias::IR, &mut random);
        let module = IrModule::parse(&text);
        for a in &stores {
            assert_eq!(module.disjoint("f", a, a), None, "{text}");
            let b = stores.choose(&mut random).unwrap();
            assert_eq!(module.disjoint("f", a, b), module.disjoint("f", b, a), "{text}");
            assert_eq!(module.may_know_more("f", a, b), module.may_know_more("f", b, a), "{text}");
            module.dereferenceable("f", a.pointer);
        }
    }
}

#[test]
fn deep_and_cyclic_ir_yields_no_fact() {
    let deep = format!("@g = global {}i8{} zeroinitializer", "[1 x ".repeat(100_000), "]".repeat(100_000));
    assert_eq!(IrModule::parse(&deep).global("g"), None);
    let cyclic =
        IrModule::parse("%a = type { %a }\n@g = global %a undef\ndefine void @f() {\n%p = bitcast ptr %p to ptr\n}");
    assert_eq!(cyclic.global("g").unwrap().size, None);
    assert_eq!(cyclic.dereferenceable("f", Pointer::Value("p".into())), None);
}
