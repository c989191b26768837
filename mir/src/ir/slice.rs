//! One function's IR with all that it refers to, cut from a module that LLVM has printed.
//!
//! A slice is a module that llc can read. It is the same whatever else the file holds, but for the numbers of its
//! metadata, which stay those that the function's MIR uses.

use std::collections::VecDeque;
use std::fmt::Write;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::references::{self, Reference};
use crate::parse::{offset_in, unescape};

/// A sigil and a decoded name. A number has the sigil [`NUMBERED`] in place of `@`, as `@0` is not `@"0"`.
type Key = (u8, String);

const NUMBERED: u8 = b'0';
const FUNCTIONS: u8 = b'f';
/// The order of a slice's parts. A type must be defined before its size is needed, and the address of a numbered block
/// must be taken ahead of its function.
const SECTIONS: &[u8] = b"%$@f#!";

/// A module as LLVM prints it, with the place of each thing that it defines.
#[derive(Debug, Default)]
pub struct IrIndex {
    text: String,
    /// The target, and named metadata.
    unnamed: Vec<Range<usize>>,
    named: FxHashMap<Key, Range<usize>>,
    /// The definitions that have no name, in order.
    numbered_functions: Vec<Key>,
    /// The functions of whose blocks some address is taken.
    block_owners: FxHashSet<Key>,
}

fn key_of(reference: &Reference) -> Key {
    let is_bare = reference.place.len() == 1 + reference.name.len();
    let sigil = if reference.sigil == b'@' && is_bare && reference.is_numbered() { NUMBERED } else { reference.sigil };
    (sigil, unescape(reference.name).into_owned())
}

impl IrIndex {
    pub fn new(text: String) -> Self {
        let (mut unnamed, mut named) = (Vec::new(), FxHashMap::default());
        let mut numbered_functions = Vec::new();
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            let last = if line.starts_with("define ") { lines.find(|line| *line == "}") } else { None }.unwrap_or(line);
            let place = offset_in(&text, line)..offset_in(&text, last) + last.len();
            let mut names = references::in_ir(line);
            let name = match line.split(' ').next() {
                Some("define" | "declare") => names.find(|name| name.sigil == b'@'),
                Some("attributes") => names.next(),
                _ => names.next().filter(|name| name.place.start == 0),
            };
            match name {
                Some(name) if name.sigil == b'!' && !name.is_numbered() => unnamed.push(place),
                Some(name) => {
                    let key = key_of(&name);
                    numbered_functions.extend((key.0 == NUMBERED && line.starts_with("define ")).then(|| key.clone()));
                    named.insert(key, place);
                }
                None if line.starts_with("target ") => unnamed.push(place),
                None => {}
            }
        }
        let owners = text.split("blockaddress(").skip(1).filter_map(|rest| references::in_ir(rest).next());
        let block_owners = owners.map(|name| key_of(&name)).collect();
        Self { text, unnamed, named, numbered_functions, block_owners }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    fn get(&self, key: &Key) -> Option<&str> {
        Some(&self.text[self.named.get(key)?.clone()])
    }
}

/// Where a slice is cut from.
#[derive(Clone, Copy)]
pub struct SliceSource<'m> {
    /// Has the function's definition, and the metadata that its MIR refers to.
    pub code: &'m IrIndex,
    /// Has the other functions and the global variables. It may be the same module.
    pub symbols: &'m IrIndex,
    /// As its MIR has it. That of `@0` is empty.
    pub function: &'m str,
    /// How many functions ahead of it have that name.
    pub ordinal: usize,
}

pub struct Slice {
    function: Key,
    /// Leaves out where things stand in the source, and comments.
    is_canonical: bool,
    header: String,
    sections: [String; SECTIONS.len()],
    included: FxHashSet<Key>,
    /// The new number of each attribute group, by its text.
    groups: FxHashMap<String, usize>,
}

impl Slice {
    pub fn new(source: SliceSource) -> Self {
        Self::cut(source, false)
    }

    fn cut(source: SliceSource, is_canonical: bool) -> Self {
        let numbered = source.code.numbered_functions.get(source.ordinal).filter(|_| source.function.is_empty());
        let mut slice = Self {
            function: numbered.cloned().unwrap_or_else(|| (b'@', source.function.to_owned())),
            is_canonical,
            header: String::new(),
            sections: Default::default(),
            included: FxHashSet::default(),
            groups: FxHashMap::default(),
        };
        let mut wanted = VecDeque::from([slice.function.clone()]);
        for line in source.code.unnamed.iter().map(|place| &source.code.text[place.clone()]) {
            let section = if line.starts_with('!') { slice.section(b'!') } else { &mut slice.header };
            section.extend([line, "\n"]);
            wanted.extend(references::in_ir(line).map(|name| key_of(&name)));
        }
        slice.include(source, wanted);
        slice
    }

    /// Adds what a text of MIR refers to. Returns whether the slice has grown.
    pub fn cover(&mut self, source: SliceSource, mir: &str) -> bool {
        let mut seen = FxHashSet::default();
        let names = references::in_mir(mir).filter(|name| seen.insert((name.sigil, name.name)));
        let wanted = names.map(|name| key_of(&name)).collect();
        self.include(source, wanted)
    }

    pub fn text(&self) -> String {
        self.header.clone() + &self.sections.concat()
    }

    fn section(&mut self, sigil: u8) -> &mut String {
        &mut self.sections[SECTIONS.iter().position(|&own| own == sigil).unwrap_or_default()]
    }

    fn include(&mut self, source: SliceSource, mut wanted: VecDeque<Key>) -> bool {
        let mut has_grown = false;
        while let Some(key) = wanted.pop_front() {
            let is_own = key.0 == b'!' || key == self.function;
            let module = if is_own { source.code } else { source.symbols };
            let Some(text) = module.get(&key) else { continue };
            if !self.included.insert(key.clone()) || (self.is_canonical && is_debug_info(text)) {
                continue;
            }
            let text = match is_own {
                // Its facts are looked up under the name in its MIR.
                true if key.0 == NUMBERED => text.replacen(&format!("@{}(", key.1), "@\"\"(", 1),
                true if self.is_canonical && key == self.function => text.lines().map(without_remarks).collect(),
                true => text.to_owned(),
                false => without_metadata(&without_body(text, module.block_owners.contains(&key))),
            };
            let text = self.with_own_groups(module, &text);
            let names = references::in_ir(&text).filter(|name| name.sigil != b'#');
            wanted.extend(names.filter(|name| name.sigil != b'%' || is_type(source, name)).map(|name| key_of(&name)));
            if key.0 == b'@' {
                wanted.push_back((b'$', key.1));
            }
            let is_function = text.starts_with("define ") || text.starts_with("declare ");
            self.section(if is_function { FUNCTIONS } else { text.as_bytes()[0] }).extend([&text, "\n"]);
            has_grown = true;
        }
        has_grown
    }

    /// Two modules number their attribute groups differently, so the slice has numbers of its own.
    fn with_own_groups(&mut self, module: &IrIndex, text: &str) -> String {
        let (mut renumbered, mut copied) = (String::with_capacity(text.len()), 0);
        for name in references::in_ir(text).filter(|name| name.sigil == b'#') {
            let Some((_, attributes)) = module.get(&key_of(&name)).and_then(|it| it.split_once(" = ")) else {
                continue;
            };
            let next = self.groups.len();
            let number = *self.groups.entry(attributes.to_owned()).or_insert(next);
            if number == next {
                _ = writeln!(self.section(b'#'), "attributes #{number} = {attributes}");
            }
            _ = write!(renumbered, "{}#{number}", &text[copied..name.place.start]);
            copied = name.place.end;
        }
        renumbered + &text[copied..]
    }
}

/// Values have the same sigil, and are far more.
fn is_type(source: SliceSource, name: &Reference) -> bool {
    source.symbols.named.contains_key(&key_of(name))
}

fn is_debug_info(node: &str) -> bool {
    let body = node.split_once(" = ").map_or("", |(_, body)| body.trim_start_matches("distinct "));
    node.starts_with('!') && body.starts_with("!DI")
}

fn without_body(text: &str, keeps_labels: bool) -> String {
    let Some((header, body)) = text.split_once('\n') else { return text.to_owned() };
    // The entry block has no address.
    let labels = body.lines().skip(1).filter(|line| keeps_labels && !line.starts_with([' ', '}']));
    let blocks = labels.filter_map(|line| line.split("  ").next()).filter(|label| label.ends_with(':'));
    format!("{header} unreachable{} }}", blocks.map(|label| format!(" {label} unreachable")).collect::<String>())
}

/// Drops attachments such as `, !dbg !7`.
fn without_metadata(line: &str) -> String {
    let (mut kept, mut copied) = (String::new(), 0);
    for name in references::in_ir(line).filter(|name| name.sigil == b'!') {
        kept.push_str(line[copied..name.place.start].trim_end_matches([' ', ',']));
        copied = name.place.end;
    }
    kept + &line[copied..]
}

/// A line with its end, but with no list of predecessors, whose order depends on how the module was read, and with no
/// offset of inline assembly in its source.
fn without_remarks(line: &str) -> String {
    let offset = if line.contains(" INLINEASM") { ", !" } else { ", !srcloc !" };
    let (start, rest) = line.rsplit_once(offset).filter(|(_, rest)| !rest.contains('"')).unwrap_or((line, ""));
    let start = if line.starts_with(' ') { start } else { start.split_once("  ; preds = ").map_or(start, |it| it.0) };
    format!("{start}{}\n", rest.trim_start_matches(|c: char| c.is_ascii_digit()))
}

/// A function's MIR and IR, in a form that does not change when another function of the file does. Metadata is numbered
/// in the order of its uses, and debug information is left out but for where it is attached.
pub fn canonical_text(source: SliceSource, mir: &str) -> String {
    let mut slice = Slice::cut(source, true);
    let mir = if mir.contains(" INLINEASM") { mir.lines().map(without_remarks).collect() } else { mir.to_owned() };
    slice.cover(source, &mir);
    let text = mir + &slice.text();
    let mut numbers: FxHashMap<&str, usize> = FxHashMap::default();
    let (mut canonical, mut copied) = (String::with_capacity(text.len()), 0);
    for name in references::in_mir(&text).filter(|name| name.sigil == b'!') {
        if name.is_numbered() {
            let next = numbers.len();
            _ = write!(canonical, "{}!{}", &text[copied..name.place.start], numbers.entry(name.name).or_insert(next));
            copied = name.place.end;
        } else if let Some(rest) = text[name.place.start..].strip_prefix("!DILocation(line: ") {
            canonical.push_str(&text[copied..name.place.end]);
            copied = text.len() - rest.trim_start_matches(|c: char| c.is_ascii_digit()).len();
        }
    }
    canonical + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::IrModule;

    fn source<'m>(index: &'m IrIndex, function: &'m str) -> SliceSource<'m> {
        SliceSource { code: index, symbols: index, function, ordinal: 0 }
    }

    /// `first` is the number of the first node that `@f` uses.
    fn module(other: &str, first: u32, tag: &str) -> IrIndex {
        let [tbaa, scalar, place] = [first, first + 1, first + 2];
        IrIndex::new(format!(
            r#"target triple = "aarch64"
%pair = type {{ i32, i32 }}
%unused = type {{ i8 }}
@table = constant [1 x ptr] [ptr @"call ee"], align 8, !dbg !90
@text = constant [7 x i8] c"@unused"
@unused = global i8 0
define void @"call ee"() #1 !dbg !91 {{
  {other}
}}
define void @f(ptr %p) #2 {{
  store %pair zeroinitializer, ptr @table, !tbaa !{tbaa}, !dbg !{place}
  ret void
}}
attributes #1 = {{ cold }}
attributes #2 = {{ nounwind }}
!{tbaa} = !{{!{scalar}, !{scalar}, i64 0}}
!{scalar} = !{{!"{tag}"}}
!{place} = !DILocation(line: {first}, scope: !91)
!91 = distinct !DISubprogram(name: "f")
"#
        ))
    }

    #[test]
    fn a_slice_has_what_the_function_reaches_and_no_other_body() {
        let index = module("ret void", 5, "int");
        let source = source(&index, "f");
        let mut slice = Slice::new(source);
        assert!(slice.cover(source, "ADRP @text") && !slice.cover(source, "ADRP @table :: (load, !tbaa !5)"));
        let expected = r#"target triple = "aarch64"
%pair = type { i32, i32 }
@table = constant [1 x ptr] [ptr @"call ee"], align 8
@text = constant [7 x i8] c"@unused"
define void @f(ptr %p) #0 {
  store %pair zeroinitializer, ptr @table, !tbaa !5, !dbg !7
  ret void
}
define void @"call ee"() #1 { unreachable }
attributes #0 = { nounwind }
attributes #1 = { cold }
!5 = !{!6, !6, i64 0}
!7 = !DILocation(line: 5, scope: !91)
!6 = !{!"int"}
!91 = distinct !DISubprogram(name: "f")
"#;
        assert_eq!(slice.text(), expected);
    }

    #[test]
    fn a_number_is_no_name() {
        let text =
            "@0 = global i8 0\n@\"0\" = constant i8 0\ndefine void @1(ptr noalias %p) cold {\n  load i8, ptr @0\n}\n";
        let index = IrIndex::new(text.to_owned());
        let mut slice = Slice::new(source(&index, ""));
        let facts = IrModule::parse(&slice.text());
        assert!(
            facts.global("0").is_some_and(|it| !it.is_constant)
                && facts.function("").unwrap().attribute("cold").is_some()
        );
        slice.cover(source(&index, ""), "ADRP @\"0\"");
        assert_eq!(IrModule::parse(&slice.text()).global("0"), None);
    }

    #[test]
    fn a_block_whose_address_is_taken_stays() {
        let text = "@t = global ptr blockaddress(@g, %b)\ndefine void @g() {\na:\n  br label %b\n\nb:    ; preds = %a\n  ret void\n}\n";
        let index = IrIndex::new(text.to_owned());
        let mut slice = Slice::new(source(&index, "f"));
        slice.cover(source(&index, "f"), "ADRP @t");
        assert!(slice.text().ends_with("define void @g() { unreachable b: unreachable }\n"), "{}", slice.text());
    }

    #[test]
    fn the_canonical_text_has_no_source_offset_and_no_order_of_predecessors() {
        let canonical = |predecessors: &str, offset: u32, assembly: &str| {
            let index = IrIndex::new(format!(
                "define void @f() {{\nb:    ; preds = {predecessors}\n  call void asm \"\", \"\"(), !srcloc !7\n}}\n\
                 !7 = !{{i64 {offset}}}\n"
            ));
            canonical_text(source(&index, "f"), &format!("    INLINEASM &\"{assembly}\", 1, !7\n"))
        };
        assert_eq!(canonical("%a, %b", 100, "nop"), canonical("%b, %a", 104, "nop"));
        assert_ne!(canonical("%a", 100, "x, !1"), canonical("%a", 100, "x, !2"));
    }

    #[test]
    fn the_canonical_text_changes_with_the_function_alone() {
        let canonical = |index: IrIndex, mir: &str| canonical_text(source(&index, "f"), mir);
        let first = canonical(module("ret void", 5, "int"), "STR :: (!tbaa !5)");
        assert_eq!(first, canonical(module("unreachable", 20, "int"), "STR :: (!tbaa !20)"));
        assert_ne!(first, canonical(module("ret void", 5, "float"), "STR :: (!tbaa !5)"));
        assert_ne!(first, canonical(module("ret void", 5, "int"), "STR :: (!tbaa !6)"));
        assert_ne!(canonical(module("", 5, ""), r#"ASM &"!1""#), canonical(module("", 5, ""), r#"ASM &"!2""#));
    }
}
