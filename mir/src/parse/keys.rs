//! The top-level YAML keys of a function. They are told apart by indentation, so the body never meets a YAML parser.

use std::borrow::Cow;
use std::fmt::Write;

use super::yaml::{self, Entry};
use super::{Fault, Parsed, body, offset_in};
use crate::function::PROPERTY_KEYS;
use crate::{Declaration, Frame, Function, Name, Register, StackObject, VirtualRegister, common_name};

/// A key of a block mapping.
pub(super) struct Key<'a> {
    pub name: &'a str,
    /// All that follows the colon, up to the next key.
    pub value: &'a str,
    /// All of its lines.
    pub text: &'a str,
}

pub(super) fn indent_of(line: &str) -> usize {
    line.bytes().take_while(|&byte| byte == b' ').count()
}

pub(super) fn is_blank(line: &str) -> bool {
    matches!(line.trim_ascii_start().as_bytes().first(), None | Some(b'#'))
}

/// The lines of `text`, each with its line ending.
pub(super) fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let line;
        (line, text) = text.split_at(memchr::memchr(b'\n', text.as_bytes()).map_or(text.len(), |end| end + 1));
        (!line.is_empty()).then_some(line)
    })
}

pub(super) fn split(text: &str) -> impl Iterator<Item = Parsed<'_, Key<'_>>> {
    let mut lines = lines(text).filter(|line| !is_blank(line)).peekable();
    std::iter::from_fn(move || {
        let first = lines.next()?;
        let indent = indent_of(first);
        let is_name = |name: &str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        let Some((name, rest)) = first.split_once(':').filter(|(name, _)| is_name(name.trim_ascii())) else {
            return Some(Err(Fault::new(&first[indent..], "expected a key such as `name:` or `body:`")));
        };
        let continues = |line: &&str| {
            let own = indent_of(line);
            own > indent || matches!(line.as_bytes().get(own), Some(b'-' | b']' | b'}' | b'\t' | b';'))
        };
        let last = std::iter::from_fn(|| lines.next_if(continues)).last().unwrap_or(first);
        let end = offset_in(text, last) + last.len();
        let (value, text) = (&text[offset_in(text, rest)..end], &text[offset_in(text, first)..end]);
        Some(Ok(Key { name: name.trim_ascii(), value, text }))
    })
}

impl<'a> Key<'a> {
    pub fn fault(&self, cause: impl std::fmt::Display) -> Fault<'a> {
        Fault::new(self.name, format!("in `{}`: {cause}", self.name))
    }

    pub fn string(&self) -> Parsed<'a, Cow<'a, str>> {
        let plain = self.value.trim_ascii();
        if !plain.is_empty() && plain.bytes().all(super::scanner::is_word_byte) {
            return Ok(plain.into());
        }
        yaml::scalar(&yaml::load(self)?).map(Cow::Owned).ok_or_else(|| self.fault("expected a single value"))
    }

    fn boolean(&self) -> Parsed<'a, bool> {
        yaml::boolean(&self.string()?).ok_or_else(|| self.fault("expected `true` or `false`"))
    }

    fn is_empty(&self) -> bool {
        matches!(self.value.trim_ascii(), "" | "[]" | "[  ]" | "{}" | "''")
    }

    /// Defaults are dropped, because an older llc refuses the keys that it does not know.
    fn is_default(&self) -> bool {
        match (self.name, self.value.trim_ascii()) {
            ("calleeSavedRegisters", _) => false,
            ("maxCallFrameSize", size) => size == "4294967295",
            ("alignment", "1") | ("hasFakeUses", _) | (_, "false" | "0") => true,
            _ => self.is_empty(),
        }
    }

    fn keep(&self, kept: &mut String) {
        let indent = indent_of(self.text);
        let text: &str = self.text.trim_ascii_start();
        if indent == 0 && memchr::memchr2(b'\r', b'#', text.as_bytes()).is_none() && text.ends_with('\n') {
            return kept.push_str(text);
        }
        for line in lines(text).filter(|line| !is_blank(line)) {
            kept.push_str(line[indent_of(line).min(indent)..].trim_ascii_end());
            kept.push('\n');
        }
    }
}

pub(super) fn function(text: &str) -> Parsed<'_, Function> {
    let mut function = Function::default();
    let (mut name, mut body, mut metadata) = (None, None, None);
    for key in split(text) {
        let key = key?;
        match key.name {
            "name" if name.is_some() => return Err(Fault::new(key.name, "a second `name`: is a line `---` missing?")),
            "name" => name = Some(key.string()?),
            _ if key.is_default() && !matches!(key.name, "noPhis" | "isSSA" | "noVRegs") => {}
            "body" if body.is_some() => return Err(Fault::new(key.name, "a second `body`: is a line `---` missing?")),
            "body" => body = Some(key),
            "tracksRegLiveness" => function.tracks_liveness = key.boolean()?,
            "registers" => registers(&key, &mut function)?,
            "liveins" => function.live_ins = yaml::entries(&key, &yaml::load(&key)?, live_in)?,
            "frameInfo" => frame_info(&key, &mut function.frame)?,
            "stack" | "fixedStack" => {
                let fixed = key.name == "fixedStack";
                let objects = yaml::entries(&key, &yaml::load(&key)?, |entry| stack_object(entry, fixed))?;
                function.frame.objects.extend(objects);
            }
            "constants" => constants(&key, &mut function)?,
            "jumpTable" => jump_tables(&key, &mut function)?,
            "machineMetadataNodes" => {
                metadata = Some(Name::from(&yaml::strings(&yaml::load(&key)?).join("\n")));
                key.keep(&mut function.other_keys);
            }
            _ => match PROPERTY_KEYS.iter().find(|(name, _)| *name == key.name) {
                Some(&(_, property)) => function.denied.set(property, !key.boolean()?),
                None => key.keep(&mut function.other_keys),
            },
        }
    }
    let start = text.trim_ascii_start();
    function.name = name.ok_or_else(|| Fault::new(start, "the function has no `name:`"))?.into_owned();
    function.frame.objects.sort_by_key(|object| !object.fixed);
    let lines = match body {
        Some(key) => {
            let block = key.value.trim_ascii_start().strip_prefix('|');
            let block = block.ok_or_else(|| key.fault("expected `|`, and the blocks on the lines that follow"))?;
            &block[block.find('\n').unwrap_or(block.len())..]
        }
        None => &start[..0],
    };
    body::parse(lines, &mut function)?;
    if metadata.is_some() {
        let operands = function.instructions_mut().flat_map(|instruction| &mut instruction.memory);
        for memory in operands.filter(|memory| memory.alias_scope.or(memory.noalias).is_some()) {
            memory.machine_metadata = metadata;
        }
    }
    for (_, property) in PROPERTY_KEYS {
        function.denied.set(property, function.denied.has(property) && function.implies(property));
    }
    Ok(function)
}

fn registers<'a>(key: &Key<'a>, function: &mut Function) -> Parsed<'a, ()> {
    let declarations: Vec<(Declaration, Name)> = match mostly_as_printed(key) {
        Some(declarations) => declarations,
        None => declarations_in_yaml(key)?,
    };
    function.classes.reserve(declarations.len());
    for (declaration, class) in declarations {
        if function.classes.insert(VirtualRegister::Numbered(declaration.number), class).is_some() {
            return Err(key.fault(format_args!("%{} is declared twice", declaration.number)));
        }
        function.declarations.push(declaration);
    }
    Ok(())
}

fn declarations_in_yaml<'a>(key: &Key<'a>) -> Parsed<'a, Vec<(Declaration, Name)>> {
    yaml::entries(key, &yaml::load(key)?, |entry| {
        let (number, class) = (entry.required("id")?, entry.required::<String>("class")?);
        if !class.bytes().all(super::scanner::is_word_byte) {
            return Err(format!("`{}` is not a register class", class.escape_debug()));
        }
        let preferred = entry.register("preferred-register")?;
        Ok((Declaration { number, preferred, other_keys: entry.rest() }, Name::from(&class)))
    })
}

/// llc prints a line for every register, which is too many for the YAML library, so that reads only the unusual ones.
fn mostly_as_printed(key: &Key) -> Option<Vec<(Declaration, Name)>> {
    let (mut usual, mut text): (Vec<Option<(Declaration, Name)>>, String) = Default::default();
    for line in lines(key.value).filter(|line| !is_blank(line)) {
        let declaration: Option<(Declaration, Name)> = printed_declaration(line);
        text.push_str(if declaration.is_none() { line } else { "" });
        usual.extend(line.trim_ascii_start().starts_with("- ").then_some(declaration));
    }
    let unusual: Key = Key { name: key.name, value: "", text: &format!("registers:\n{text}") };
    let mut others = if text.is_empty() { Vec::new() } else { declarations_in_yaml(&unusual).ok()? }.into_iter();
    let all: Option<Vec<(Declaration, Name)>> = usual.into_iter().map(|each| each.or_else(|| others.next())).collect();
    if others.next().is_some() { None } else { all }
}

fn printed_declaration(line: &str) -> Option<(Declaration, Name)> {
    let line = line.trim_ascii().strip_prefix("- { id: ")?;
    let (number, line) = line.split_at(line.bytes().take_while(u8::is_ascii_digit).count());
    let line = line.strip_prefix(", class: ")?;
    let (class, rest) = line.split_at(line.bytes().take_while(|&byte| super::scanner::is_word_byte(byte)).count());
    let usual = matches!(rest, " }" | ", preferred-register: '' }" | ", preferred-register: '', flags: [  ] }");
    if !usual || class.is_empty() {
        return None;
    }
    let number = number.parse().ok()?;
    Some((Declaration { number, ..Declaration::default() }, common_name(class)))
}

fn live_in(entry: &mut Entry) -> Result<(Name, Option<VirtualRegister>), String> {
    match (entry.register("reg")?, entry.register("virtual-reg")?) {
        (Some(Register::Physical(name)), None) => Ok((name, None)),
        (Some(Register::Physical(name)), Some(Register::Virtual(copy))) => Ok((name, Some(copy))),
        _ => Err("expected a physical `reg`, and a virtual `virtual-reg` or none".into()),
    }
}

fn frame_info<'a>(key: &Key<'a>, frame: &mut Frame) -> Parsed<'a, ()> {
    if key.value.trim_ascii_start().starts_with('{') {
        let mut lines = String::new();
        for (name, value) in yaml::load(key)?.as_hash().into_iter().flatten() {
            let _ = writeln!(lines, "{}: {}", yaml::scalar(name).unwrap_or_default(), yaml::flow(value));
        }
        return frame_keys(&lines, frame).map_err(|fault| key.fault(fault.cause));
    }
    frame_keys(key.value, frame)
}

fn frame_keys<'a>(text: &'a str, frame: &mut Frame) -> Parsed<'a, ()> {
    for key in split(text) {
        let key = key?;
        match key.name {
            _ if key.is_default() => {}
            "stackSize" => frame.stack_size = key.string()?.parse().map_err(|error| key.fault(error))?,
            "isCalleeSavedInfoValid" => frame.callee_saves_valid = key.boolean()?,
            _ => key.keep(&mut frame.other_keys),
        }
    }
    Ok(())
}

fn stack_object(entry: &mut Entry, fixed: bool) -> Result<StackObject, String> {
    let kind = entry.optional::<String>("type")?.unwrap_or_default();
    let size = entry.optional("size")?.unwrap_or(0);
    Ok(StackObject {
        id: entry.required("id")?,
        fixed,
        name: entry.optional::<String>("name")?.as_deref().map(Name::from),
        offset: entry.optional("offset")?.unwrap_or(0),
        size: (kind != "variable-sized").then_some(size),
        alignment: entry.optional("alignment")?.unwrap_or(1).max(1),
        is_spill_slot: kind == "spill-slot",
        is_immutable: entry.optional("isImmutable")?.unwrap_or(false),
        is_aliased: entry.optional("isAliased")?.unwrap_or(false),
        saved_register: match entry.register("callee-saved-register")? {
            Some(Register::Physical(name)) => Some(name),
            _ => None,
        },
        not_restored: entry.optional("callee-saved-restored")? == Some(false),
        other_keys: entry.rest(),
    })
}

fn constants<'a>(key: &Key<'a>, function: &mut Function) -> Parsed<'a, ()> {
    function.constants = yaml::entries(key, &yaml::load(key)?, |entry| {
        let (id, value) = (entry.required("id")?, entry.optional("value")?.unwrap_or_default());
        function.constant_keys.extend(entry.rest().map(|keys| (id, keys)));
        Ok((id, value))
    })?;
    Ok(())
}

fn jump_tables<'a>(key: &Key<'a>, function: &mut Function) -> Parsed<'a, ()> {
    let tables = yaml::load(key)?;
    function.jump_table_kind = tables["kind"].as_str().filter(|&kind| kind != "block-address").map(Name::from);
    function.jump_tables = yaml::entries(key, &tables["entries"], |entry| {
        let number = |block: &String| {
            let digits = block.strip_prefix("%bb.").and_then(|rest| rest.split('.').next());
            digits.and_then(|digits| digits.parse().ok()).ok_or(format!("`{block}` is not a block"))
        };
        Ok((entry.required("id")?, entry.strings("blocks").iter().map(number).collect::<Result<_, _>>()?))
    })?;
    Ok(())
}
