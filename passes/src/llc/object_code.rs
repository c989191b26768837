//! What an object file puts into a program.

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind};

/// Two are equal if their code and data are, with the relocations and the symbols in them. Debug information, comments
/// and notes to the linker are left out.
#[derive(Debug, PartialEq, Eq)]
pub struct ObjectCode(Vec<Section>);

#[derive(Debug, PartialEq, Eq)]
struct Section {
    name: Vec<u8>,
    bytes: Vec<u8>,
    relocations: Vec<String>,
    /// The name and the address of each function.
    functions: Vec<(Vec<u8>, u64)>,
}

impl ObjectCode {
    /// `None` for what is no ELF, Mach-O or COFF file.
    pub(crate) fn read(bytes: &[u8]) -> Option<Self> {
        let file = object::File::parse(bytes).ok()?;
        let mut sections = Vec::new();
        let mut positions = rustc_hash::FxHashMap::default();
        for section in file.sections().filter(|section| is_loaded(section.kind())) {
            let mut relocations = Vec::new();
            for (offset, relocation) in section.relocations() {
                let target = name_of(&file, relocation.target())?;
                relocations.push(format!("{offset} {:?} {target} {}", relocation.flags(), relocation.addend()));
            }
            let (name, bytes) = (section.name_bytes().ok()?.to_owned(), section.data().ok()?.to_owned());
            positions.insert(section.index(), sections.len());
            sections.push(Section { name, bytes, relocations, functions: Vec::new() });
        }
        for symbol in file.symbols().filter(|symbol| symbol.kind() == object::SymbolKind::Text) {
            if let Some(&position) = symbol.section_index().and_then(|index| positions.get(&index)) {
                sections[position].functions.push((symbol.name_bytes().ok()?.to_owned(), symbol.address()));
            }
        }
        sections.iter_mut().for_each(|section| section.functions.sort());
        Some(Self(sections))
    }
}

fn is_loaded(kind: SectionKind) -> bool {
    use SectionKind::{Data, ReadOnlyData, ReadOnlyDataWithRel, ReadOnlyString, Text, Tls};
    matches!(kind, Text | Data | ReadOnlyData | ReadOnlyDataWithRel | ReadOnlyString | Tls)
}

fn name_of(file: &object::File, target: RelocationTarget) -> Option<String> {
    let section = |index| Some(file.section_by_index(index).ok()?.name_bytes().ok()?.escape_ascii().to_string());
    match target {
        RelocationTarget::Symbol(index) => {
            let symbol = file.symbol_by_index(index).ok()?;
            match symbol.section_index().filter(|_| symbol.is_local()) {
                // The numbers in the names of local labels depend on debug information.
                Some(index) => Some(format!("{}+{}", section(index)?, symbol.address())),
                None => Some(symbol.name_bytes().ok()?.escape_ascii().to_string()),
            }
        }
        RelocationTarget::Section(index) => section(index),
        _ => Some(String::new()),
    }
}
