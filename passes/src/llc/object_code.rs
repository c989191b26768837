//! What an object file puts into a program.

use object::{
    File, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionFlags, SectionIndex, SectionKind, SymbolKind,
};
use rustc_hash::FxHashMap;

/// Two are equal if their code and data are, with the relocations and the symbols in them. Debug information, comments
/// and notes to the linker are left out.
#[derive(Debug, PartialEq, Eq)]
pub struct ObjectCode(Vec<Section>);

#[derive(Debug, PartialEq, Eq)]
struct Section {
    name: Vec<u8>,
    size: u64,
    bytes: Vec<u8>,
    relocations: Vec<String>,
    /// The name and the address of each function and variable.
    symbols: Vec<(Vec<u8>, u64)>,
}

/// The position of each section among those that are loaded. Several may have one name.
type Positions = FxHashMap<SectionIndex, usize>;

impl ObjectCode {
    /// `None` for what is no ELF, Mach-O or COFF file.
    pub(crate) fn read(bytes: &[u8]) -> Option<Self> {
        let file = File::parse(bytes).ok()?;
        let positions: Positions = file.sections().filter(is_loaded).map(|section| section.index()).zip(0..).collect();
        let mut sections = Vec::new();
        for section in file.sections().filter(is_loaded) {
            let mut relocations = Vec::new();
            for (offset, relocation) in section.relocations() {
                let target = name_of(&file, &positions, relocation.target())?;
                relocations.push(format!("{offset} {:?} {target} {}", relocation.flags(), relocation.addend()));
            }
            let (name, bytes) = (section.name_bytes().ok()?.to_owned(), section.data().ok()?.to_owned());
            sections.push(Section { name, size: section.size(), bytes, relocations, symbols: Vec::new() });
        }
        // A local label may have either kind, and no size.
        let is_object = |kind: SymbolKind| matches!(kind, SymbolKind::Text | SymbolKind::Data | SymbolKind::Tls);
        for symbol in file.symbols().filter(|it| is_object(it.kind()) && (it.is_global() || it.size() > 0)) {
            if let Some(&position) = symbol.section_index().and_then(|index| positions.get(&index)) {
                sections[position].symbols.push((symbol.name_bytes().ok()?.to_owned(), symbol.address()));
            }
        }
        sections.iter_mut().for_each(|section| section.symbols.sort());
        Some(Self(sections))
    }
}

fn is_loaded(section: &object::Section) -> bool {
    use SectionKind::{Debug, DebugString, Linker, Metadata, Note, Other, OtherString};
    match section.flags() {
        SectionFlags::Elf { sh_flags } => sh_flags & u64::from(object::elf::SHF_ALLOC) != 0,
        _ => {
            let is_dwarf = section.segment_name_bytes().is_ok_and(|name| name == Some(b"__DWARF"));
            !is_dwarf && !matches!(section.kind(), Debug | DebugString | Linker | Metadata | Note | Other | OtherString)
        }
    }
}

fn name_of(file: &File, positions: &Positions, target: RelocationTarget) -> Option<String> {
    let section = |index: SectionIndex| format!("section {:?}", positions.get(&index));
    match target {
        RelocationTarget::Symbol(index) => {
            let symbol = file.symbol_by_index(index).ok()?;
            match symbol.section_index().filter(|_| symbol.is_local()) {
                // The numbers in the names of local labels depend on debug information.
                Some(index) => Some(format!("{} + {}", section(index), symbol.address())),
                None => Some(symbol.name_bytes().ok()?.escape_ascii().to_string()),
            }
        }
        RelocationTarget::Section(index) => Some(section(index)),
        _ => Some(String::new()),
    }
}
