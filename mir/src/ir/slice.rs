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

/// A sigil and a decoded name.
type Key = (u8, String);

/// The order of a slice's parts. A type must be defined before its size is needed.
const SECTIONS: &[u8] = b"%$@#!";

/// A module as LLVM prints it, with the place of each thing that it defines.
#[derive(Debug, Default)]
pub struct IrIndex {
    text: String,
    /// The target, and named metadata.
    unnamed: Vec<Range<usize>>,
    named: FxHashMap<Key, Range<usize>>,
}

fn key_of(reference: &Reference) -> Key {
    (reference.sigil, unescape(reference.name).into_owned())
}

impl IrIndex {
    pub fn new(text: String) -> Self {
        let (mut unnamed, mut named) = (Vec::new(), FxHashMap::default());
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
                Some(name) => _ = named.insert(key_of(&name), place),
                None if line.starts_with("target ") => unnamed.push(place),
                None => {}
            }
        }
        Self { text, unnamed, named }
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
}

pub struct Slice {
    function: Key,
    follows_debug_info: bool,
    header: String,
    sections: [String; SECTIONS.len()],
    included: FxHashSet<Key>,
    /// The new number of each attribute group, by its text.
    groups: FxHashMap<String, usize>,
}

impl Slice {
    pub fn new(source: SliceSource, function: &str) -> Self {
        Self::cut(source, function, true)
    }

    fn cut(source: SliceSource, function: &str, follows_debug_info: bool) -> Self {
        let mut slice = Self {
            function: (b'@', function.to_owned()),
            follows_debug_info,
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
            if !self.included.insert(key.clone()) || (!self.follows_debug_info && is_debug_info(text)) {
                continue;
            }
            let text = if is_own { text.to_owned() } else { without_metadata(&without_body(text)) };
            let text = self.with_own_groups(module, &text);
            let names = references::in_ir(&text).filter(|name| name.sigil != b'#');
            wanted.extend(names.filter(|name| name.sigil != b'%' || is_type(source, name)).map(|name| key_of(&name)));
            if key.0 == b'@' {
                wanted.push_back((b'$', key.1));
            }
            self.section(key.0).extend([&text, "\n"]);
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

fn without_body(text: &str) -> String {
    match text.split_once('\n') {
        Some((header, _)) => format!("{header} unreachable }}"),
        None => text.to_owned(),
    }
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

/// A function's MIR and IR, in a form that does not change when another function of the file does. Metadata is numbered
/// in the order of its uses, and debug information is left out but for where it is attached.
pub fn canonical_text(source: SliceSource, function: &str, mir: &str) -> String {
    let mut slice = Slice::cut(source, function, false);
    slice.cover(source, mir);
    let text = mir.to_owned() + &slice.text();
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
        let source = SliceSource { code: &index, symbols: &index };
        let mut slice = Slice::new(source, "f");
        assert!(slice.cover(source, "ADRP @text") && !slice.cover(source, "ADRP @table :: (load, !tbaa !5)"));
        let expected = r#"target triple = "aarch64"
%pair = type { i32, i32 }
define void @f(ptr %p) #0 {
  store %pair zeroinitializer, ptr @table, !tbaa !5, !dbg !7
  ret void
}
@table = constant [1 x ptr] [ptr @"call ee"], align 8
define void @"call ee"() #1 { unreachable }
@text = constant [7 x i8] c"@unused"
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
    fn the_canonical_text_changes_with_the_function_alone() {
        let canonical =
            |index: IrIndex, mir: &str| canonical_text(SliceSource { code: &index, symbols: &index }, "f", mir);
        let first = canonical(module("ret void", 5, "int"), "STR :: (!tbaa !5)");
        assert_eq!(first, canonical(module("unreachable", 20, "int"), "STR :: (!tbaa !20)"));
        assert_ne!(first, canonical(module("ret void", 5, "float"), "STR :: (!tbaa !5)"));
        assert_ne!(first, canonical(module("ret void", 5, "int"), "STR :: (!tbaa !6)"));
        assert_ne!(canonical(module("", 5, ""), r#"ASM &"!1""#), canonical(module("", 5, ""), r#"ASM &"!2""#));
    }
}
