//! What becomes of a word that LLVM 14 to 22 do not allow as an attribute.

use std::sync::LazyLock;

use hashbrown::HashSet;
use strum::VariantNames;

use super::Reader;
use crate::diagnostic::excerpt;
use crate::ir::{Linkage, attribute_keywords};
use crate::llvm::lex::{Fault, Result, Token, invalid};

/// A word is taken for a slip if it differs in one letter, and in one more for each so many.
const LETTERS_PER_SLIP: usize = 8;
/// What may follow a variable's contents, besides its alignment and metadata.
pub(super) const VARIABLE_CLAUSES: [&str; 8] = [
    "code_model",
    "comdat",
    "no_sanitize_address",
    "no_sanitize_hwaddress",
    "partition",
    "sanitize_address_dyninit",
    "sanitize_memtag",
    "section",
];

pub(super) fn is_attribute(word: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| attribute_keywords().collect());
    SET.contains(word)
}

impl Reader<'_> {
    /// Refuses the word at the cursor unless it `is_known`. One that a compiler wrote and that
    /// looks like no slip may come from a later LLVM, and only earns a warning.
    pub(super) fn check_keyword(&mut self, is_known: impl Fn(&str) -> bool) -> Result<()> {
        let (word, span) = (self.at.text, self.at.span());
        if self.at.token != Token::Word {
            return self.at.expected("an attribute");
        }
        if is_known(word) || !self.novelties.insert(word) {
            return Ok(());
        }
        let words =
            attribute_keywords().chain(Linkage::VARIANTS.iter().copied()).chain(VARIABLE_CLAUSES);
        let words = words.chain(["align", "dso_local", "unnamed_addr", "void", "float", "double"]);
        let distance = |known: &&str| strsim::osa_distance(known, excerpt(word));
        let nearest = words
            .min_by_key(distance)
            .filter(|it| distance(it) <= 1 + word.len() / LETTERS_PER_SLIP);
        let mut lists = self.outline.named_metadata.iter();
        let is_compiled = lists.any(|it| self.text[it.clone()].starts_with("!llvm.ident"));
        match nearest {
            Some(near) if near == word => invalid(span, format_args!("`{word}` cannot stand here")),
            Some(near) => {
                invalid(span, format_args!("`{word}` is not an attribute; did you mean `{near}`?"))
            }
            None if is_compiled => {
                let message =
                    format!("rivus does not know the attribute `{word}`, and passes it on");
                self.warnings.push((Fault { span, message, unmodelled: false }, None));
                Ok(())
            }
            None => invalid(span, format_args!("`{word}` is neither an attribute nor a type")),
        }
    }
}
