//! Whole files, with the IR section that llc needs.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use super::Identifier;
use crate::{Function, Module, Name, Operand, Pointer, SymbolKind, SymbolOperand};

/// The scope `!0` and the variable `!1`, for functions that have debug locations and no IR.
pub const DEBUG_METADATA: [&str; 3] = [
    "!debugging = !{!0, !1}",
    r#"!0 = !DISubprogram(name: "f", spFlags: 0)"#,
    r#"!1 = !DILocalVariable(name: "v", scope: !0)"#,
];

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        module_text(self.ir.as_deref(), &self.functions).fmt(f)
    }
}

/// Shows borrowed functions as a [`Module`] shows its own. With no `ir`, it writes what their globals need.
pub fn module_text<'a, I>(ir: Option<&'a str>, functions: I) -> impl Display
where
    I: IntoIterator<Item = &'a Function> + Clone,
{
    ModuleText(ir, functions)
}

struct ModuleText<'a, I>(Option<&'a str>, I);

impl<'a, I: IntoIterator<Item = &'a Function> + Clone> Display for ModuleText<'a, I> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let functions = || self.1.clone().into_iter();
        match self.0 {
            Some(ir) => {
                f.write_str("--- |\n")?;
                for line in ir.trim_start().lines() {
                    if line.is_empty() { f.write_str("\n") } else { writeln!(f, "  {line}") }?;
                }
                f.write_str("...\n")?;
            }
            None => {
                let mut needs = Needs::default();
                functions().for_each(|function| needs.add(function));
                let has_attributes = functions().any(|function| function.ir_attributes.is_some());
                if has_attributes
                    || functions().any(|function| allocas(function).next().is_some())
                    || needs.debug_metadata
                    || !needs.globals.is_empty()
                    || !needs.block_addresses.is_empty()
                {
                    needs.write(f, functions())?;
                }
            }
        }
        functions().try_for_each(|function| function.fmt(f))
    }
}

/// What MIR can name only if the IR has it.
#[derive(Default)]
struct Needs {
    globals: BTreeSet<&'static str>,
    /// Function and block, as written in `blockaddress(@f, %ir-block.b)`.
    block_addresses: BTreeSet<(&'static str, &'static str)>,
    debug_metadata: bool,
}

impl Needs {
    fn add(&mut self, function: &Function) {
        let in_constants = function.constants.iter().flat_map(|(_, value)| value.split('@').skip(1));
        let names = in_constants.filter_map(|rest| rest.split([',', ')', ' ']).next());
        self.globals.extend(names.map(|name| Name::from(name.trim_matches('"')).as_str()));
        for instruction in function.instructions() {
            self.debug_metadata |= instruction.trailer.is_some_and(|trailer| trailer.contains("scope: !0)"));
            for operand in &instruction.operands {
                match operand {
                    Operand::Symbol(SymbolOperand { kind: SymbolKind::Global(name), .. }) => {
                        self.globals.insert(name.as_str());
                    }
                    Operand::Symbol(SymbolOperand { kind: SymbolKind::Label(text), .. }) => {
                        self.block_addresses.extend(block_address(*text));
                    }
                    _ => {}
                }
            }
            for memory in &instruction.memory {
                if let Pointer::Global(name) = memory.pointer {
                    self.globals.insert(name.as_str());
                }
            }
        }
    }

    fn write<'a>(mut self, f: &mut Formatter, functions: impl Iterator<Item = &'a Function>) -> fmt::Result {
        f.write_str("--- |\n")?;
        let mut owners: BTreeSet<_> = self.block_addresses.iter().map(|&(owner, _)| owner).collect();
        let define = |f: &mut Formatter, linkage: &str, name: &str, code: Option<&Function>| {
            let attributes = code.and_then(|it| it.ir_attributes).map(|words| format!(" {words}")).unwrap_or_default();
            let allocas: String = code.into_iter().flat_map(allocas).collect();
            // But for those, the same body that llc makes up for a file with no IR.
            write!(f, "  define {linkage}void @{name}(){attributes} {{ entry:{allocas} unreachable")?;
            for (_, block) in self.block_addresses.iter().filter(|&&(owner, block)| owner == name && block != "entry") {
                write!(f, " {block}: unreachable")?;
            }
            f.write_str(" }\n")
        };
        for function in functions {
            let is_number = function.name.bytes().all(|byte| byte.is_ascii_digit());
            let name =
                if is_number { format!("\"{}\"", function.name) } else { Identifier(&function.name).to_string() };
            self.globals.remove(function.name.as_str());
            owners.remove(name.as_str());
            define(f, "", &name, Some(function))?;
        }
        for owner in owners {
            self.globals.remove(owner);
            // It has no machine code, and LLVM runs no machine pass on a function with this linkage.
            define(f, "available_externally ", owner, None)?;
        }
        for name in &self.globals {
            writeln!(f, "  @{} = external global [1024 x i8], align 16", Identifier(name))?;
        }
        if self.debug_metadata {
            for line in DEBUG_METADATA {
                writeln!(f, "  {line}")?;
            }
        }
        f.write_str("...\n")
    }
}

fn block_address(label: Name) -> Option<(&'static str, &'static str)> {
    label.as_str().strip_prefix("blockaddress(@")?.strip_suffix(')')?.split_once(", %ir-block.")
}

/// One for each stack object that has a name.
fn allocas(function: &Function) -> impl Iterator<Item = String> {
    let space =
        if function.alloca_space == 0 { String::new() } else { format!(", addrspace({})", function.alloca_space) };
    function.frame.objects.iter().filter_map(move |object| {
        let (name, size) = (Identifier(object.name?.as_str()), object.size.unwrap_or(1));
        Some(format!(" %{name} = alloca [{size} x i8], align {}{space}", object.alignment.max(1)))
    })
}
