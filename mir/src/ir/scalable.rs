//! The types whose size depends on the vector length.

use rustc_hash::FxHashSet;

use super::tokens::{Token, tokens};

/// Attributes of a pointer that name the type of what it points to.
const POINTEE_ATTRIBUTES: [&str; 6] = ["sret", "byval", "byref", "inalloca", "preallocated", "elementtype"];

/// The names of those that a module defines.
#[derive(Default)]
pub(super) struct ScalableTypes(FxHashSet<String>);

impl ScalableTypes {
    /// `definitions` has the name and the statement of each named type.
    pub fn among(definitions: &[(String, &str)]) -> Self {
        let mut found = Self::default();
        loop {
            let more = definitions.iter().filter(|(name, text)| !found.0.contains(name) && found.occur_in(text));
            let more: Vec<String> = more.map(|(name, _)| name.clone()).collect();
            if more.is_empty() {
                return found;
            }
            found.0.extend(more);
        }
    }

    /// Whether `text` has such a type, other than behind a pointer.
    pub fn occur_in(&self, text: &str) -> bool {
        if self.0.is_empty() && !text.contains("vscale") && !text.contains("aarch64.svcount") {
            return false;
        }
        let mut is_pointee = false;
        tokens(text).iter().any(|token| {
            match token {
                Token::Word(word) if POINTEE_ATTRIBUTES.contains(word) => is_pointee = true,
                Token::Mark(')') => is_pointee = false,
                _ => {}
            }
            let is_named = matches!(token, Token::Local(name) if self.0.contains(&name.to_string()));
            !is_pointee && (is_named || matches!(token, Token::Word("vscale") | Token::Text("aarch64.svcount")))
        })
    }
}
