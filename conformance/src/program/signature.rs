//! What a driver must know of a module: how to call its function, and what that needs from outside.

/// A type that the generators write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Type<'a> {
    pub text: &'a str,
    pub element: &'a str,
    /// Of an element. 0 for `void` and `ptr`.
    pub bits: u32,
    pub lanes: Option<u32>,
}

impl<'a> Type<'a> {
    /// The type that `text` begins with, and the rest.
    pub fn split(text: &'a str) -> Option<(Self, &'a str)> {
        let end = if text.starts_with('<') { text.find('>')? + 1 } else { text.find([' ', ',']).unwrap_or(text.len()) };
        let (text, rest) = text.split_at(end);
        let (lanes, element) = match text.trim_matches(['<', '>']).split_once(" x ") {
            Some((lanes, element)) => (Some(lanes.parse().ok()?), element),
            None => (None, text),
        };
        let bits = match element {
            "void" | "ptr" => 0,
            "half" => 16,
            "float" => 32,
            "double" => 64,
            _ => element.strip_prefix('i')?.parse().ok().filter(|bits| (1..=1 << 16).contains(bits))?,
        };
        Some((Self { text, element, bits, lanes }, rest.trim_start()))
    }

    pub fn is_float(self) -> bool {
        self.bits > 0 && !self.element.starts_with('i')
    }

    pub fn width(self) -> u32 {
        self.bits.saturating_mul(self.lanes.unwrap_or(1))
    }

    /// As many lanes of another element.
    pub fn of(self, element: &str) -> String {
        self.lanes.map_or(element.to_owned(), |lanes| format!("<{lanes} x {element}>"))
    }

    /// A constant, with what `lane` gives for each element.
    pub fn constant(self, mut lane: impl FnMut() -> String) -> String {
        let Some(lanes) = self.lanes else { return lane() };
        format!("<{}>", Vec::from_iter((0..lanes).map(|_| format!("{} {}", self.element, lane()))).join(", "))
    }
}

/// The items of a list, whose own commas stand in brackets.
pub(super) fn items(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let ends_item = |c: char| {
        depth += i32::from("<({[".contains(c)) - i32::from(">)}]".contains(c));
        c == ',' && depth == 0
    };
    list.split(ends_item).map(str::trim).filter(|item| !item.is_empty()).collect()
}

pub(super) struct Parameter<'a> {
    pub r#type: Type<'a>,
    /// `zeroext` or `signext`, with a space behind it.
    pub extension: &'static str,
    pub is_noalias: bool,
}

pub(super) struct Signature<'a> {
    /// The calling convention and the attributes of the result, with a space behind them.
    pub head: &'a str,
    pub result: Type<'a>,
    pub name: &'a str,
    pub parameters: Vec<Parameter<'a>>,
}

impl<'a> Signature<'a> {
    const MOST_BITS: u32 = 128;

    fn parse(line: &'a str) -> Option<Self> {
        let (front, rest) = line.split_once(" @")?;
        let (name, rest) = rest.split_once('(')?;
        let start = front.rfind('<').unwrap_or(front.rfind(' ').map_or(0, |space| space + 1));
        let parameter = |text: &'a str| {
            let (r#type, rest) = Type::split(text)?;
            let extension = ["zeroext ", "signext "].into_iter().find(|word| rest.contains(word.trim()));
            Some(Parameter { r#type, extension: extension.unwrap_or(""), is_noalias: rest.contains("noalias") })
        };
        let listed = items(rest.split_once(')')?.0).into_iter().filter(|&item| item != "...");
        let parameters: Vec<Parameter> = listed.map(parameter).collect::<Option<_>>()?;
        let result = Type::split(&front[start..])?.0;
        let fits = parameters.iter().map(|it| it.r#type).chain([result]).all(|it| it.width() <= Self::MOST_BITS);
        (fits && result.text != "ptr").then_some(Self { head: &front[..start], result, name, parameters })
    }
}

pub(super) struct Module<'a> {
    pub function: Signature<'a>,
    pub callees: Vec<Signature<'a>>,
    /// The external arrays of bytes, each with its size.
    pub globals: Vec<(&'a str, u32)>,
    /// How far from a pointer argument the function may get.
    pub reach: u32,
    pub needs_memory_routines: bool,
    pub needs_poison_flag: bool,
}

impl<'a> Module<'a> {
    pub fn parse(ir: &'a str) -> Result<Self, &'static str> {
        const UNKNOWN: &str = "a driver cannot be written for its types";
        const REACH: [u32; 2] = [1 << 14, 1 << 22];
        let starting = |word: &'static str| ir.lines().filter_map(move |line| line.strip_prefix(word));
        let [defined] = starting("define ").collect::<Vec<_>>()[..] else {
            return Err("the IR does not have just one function");
        };
        let callees = starting("declare ").filter(|line| !line.contains("@llvm.")).map(Signature::parse);
        let global = |line: &'a str| {
            let size = line.split_once('[')?.1.split_once(" x i8]")?.0.parse().ok()?;
            Some((line.split_once(' ')?.0, size)).filter(|_| size <= REACH[1] && size % 4 == 0)
        };
        let offsets = ir.lines().filter(|line| line.contains("getelementptr"));
        let furthest = offsets.filter_map(|line| line.rsplit(' ').next()?.parse::<i32>().ok()).map(i32::unsigned_abs);
        let reach = furthest.fold(REACH[0], |reach, offset| reach.saturating_add(offset.saturating_mul(2)));
        if reach > REACH[1] {
            return Err("it reaches too far from its pointers");
        }
        Ok(Self {
            function: Signature::parse(defined).ok_or(UNKNOWN)?,
            callees: callees.collect::<Option<_>>().ok_or(UNKNOWN)?,
            globals: starting("@")
                .filter(|it| it.contains("external"))
                .map(global)
                .collect::<Option<_>>()
                .ok_or(UNKNOWN)?,
            reach: reach.next_power_of_two(),
            needs_memory_routines: ir.contains("@llvm.mem"),
            needs_poison_flag: false,
        })
    }

    /// Whether every convention has a register for each of its arguments.
    pub fn has_plain_signature(&self, register_bits: u32) -> bool {
        let Signature { parameters, result, .. } = &self.function;
        let fits = |r#type: Type| r#type.width() <= register_bits;
        self.callees.is_empty() && parameters.len() <= 4 && fits(*result) && parameters.iter().all(|it| fits(it.r#type))
    }

    /// A `noalias` argument has an object of its own, and the others share the first.
    pub fn objects(&self) -> usize {
        let pointers = || self.function.parameters.iter().filter(|it| it.r#type.text == "ptr");
        usize::from(pointers().next().is_some()) + pointers().filter(|it| it.is_noalias).count()
    }
}
