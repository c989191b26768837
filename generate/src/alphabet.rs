//! The instructions that the functions of a bounded proof are made of.

use passproof_semantics::Target;

use crate::targets;

/// A pass, and its alphabet on a subtarget.
pub(crate) type Entry = (&'static str, fn(&Target) -> Alphabet);

/// All its instructions are lines of MIR.
#[derive(Clone, Default)]
pub struct Alphabet {
    /// What each function begins with, which the bound does not count.
    pub opening: String,
    /// `{a|b}` stands for either, and `{1}` for what the first such choice was. `%new` is a fresh register, and
    /// `%last` the latest of them with 32 bits. The opcode's own implicit operands are left out.
    pub patterns: String,
    /// The return, which the bound does not count either. It also takes each `%new`.
    pub closing: String,
    /// Sets of registers that may change places. Of the functions that differ only so, one is taken.
    pub interchangeable: &'static [&'static str],
    /// What the pass handles and the alphabet has not.
    pub left_out: &'static str,
    pub(crate) ignores_liveness: bool,
}

pub fn alphabet(pass: &str, target: &Target) -> Option<Alphabet> {
    targets::ALPHABETS.iter().copied().flatten().find(|(own, _)| *own == pass).map(|(_, make)| make(target))
}

/// The passes that have an alphabet.
pub fn enumerated_passes() -> impl Iterator<Item = &'static str> {
    targets::ALPHABETS.iter().copied().flatten().map(|&(pass, _)| pass)
}

/// The instructions that a pattern stands for.
pub(crate) fn expand(pattern: &str) -> Vec<String> {
    fn rest(pattern: &str, chosen: &[&str]) -> Vec<String> {
        let parts = pattern.split_once('{').and_then(|(front, back)| Some((front, back.split_once('}')?)));
        let Some((front, (group, back))) = parts else { return vec![pattern.to_owned()] };
        let repeated = group.parse::<usize>().ok().and_then(|number| chosen.get(number.checked_sub(1)?).copied());
        let choices = repeated.unwrap_or(group).split('|');
        let ends = |choice| {
            rest(back, &[chosen, &[choice]].concat()).into_iter().map(move |end| [front, choice, &end].concat())
        };
        choices.flat_map(ends).collect()
    }
    rest(pattern, &[])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choices_multiply_and_can_be_repeated() {
        assert_eq!(expand("{a|b} = {0|4}, {1}"), ["a = 0, a", "a = 4, a", "b = 0, b", "b = 4, b"]);
    }
}
