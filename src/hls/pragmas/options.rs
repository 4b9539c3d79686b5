//! The options of one pragma. Each is taken once, so those that are left are unknown.

use crate::llvm::{Pragma, Word};

/// A value, or why the pragma is left out.
pub(super) type Parsed<T> = Result<T, String>;

pub(super) struct Options<'a> {
    pragma: &'a Pragma,
    /// The symbol of the function that it is read for.
    function: &'a str,
    left: Vec<&'a Word>,
}

impl<'a> Options<'a> {
    pub fn new(pragma: &'a Pragma, function: &'a str) -> Self {
        Options { pragma, function, left: pragma.words.iter().collect() }
    }

    fn take(&mut self, test: impl Fn(&Word) -> bool) -> Option<&'a Word> {
        self.left.iter().position(|it| test(it)).map(|at| self.left.remove(at))
    }

    /// The first word that has no value.
    pub fn bare(&mut self) -> Option<&'a str> {
        self.take(|it| it.value.is_none()).map(|it| &*it.key)
    }

    pub fn text(&mut self, key: &str) -> Option<&'a str> {
        self.take(|it| it.key.eq_ignore_ascii_case(key) && it.value.is_some())?.value.as_deref()
    }

    pub fn needed(&mut self, key: &str) -> Parsed<&'a str> {
        self.text(key).filter(|it| !it.is_empty()).ok_or(format!("it names no {key}"))
    }

    /// `key` alone, or as `key=true`.
    pub fn flag(&mut self, key: &str) -> Parsed<bool> {
        let Some(word) = self.take(|it| it.key.eq_ignore_ascii_case(key)) else { return Ok(false) };
        match word.value.as_deref().map(str::to_lowercase).as_deref() {
            None | Some("true" | "1") => Ok(true),
            Some("false" | "0") => Ok(false),
            Some(other) => Err(format!("`{key}` is `true` or `false`, not `{other}`")),
        }
    }

    /// One of `choices`, alone or as the value of `key`.
    pub fn choice(&mut self, key: &str, choices: &[&'static str]) -> Parsed<Option<&'static str>> {
        let is_bare = |it: &Word| it.value.is_none() && choices.contains(&&*it.key);
        let Some(text) = self.text(key).or_else(|| self.take(is_bare).map(|it| &*it.key)) else {
            return Ok(None);
        };
        let found = choices.iter().copied().find(|it| it.eq_ignore_ascii_case(text));
        found.map(Some).ok_or_else(|| format!("`{key}={text}` is none of {}", choices.join(", ")))
    }

    pub fn integer(&mut self, key: &str) -> Parsed<Option<i64>> {
        let value = |text| {
            let number = self.pragma.number(text, self.function);
            number.ok_or_else(|| format!("`{text}` is no constant"))
        };
        let text =
            self.left.iter().position(|it| it.key.eq_ignore_ascii_case(key) && it.value.is_some());
        text.and_then(|at| self.left.remove(at).value.as_deref()).map(value).transpose()
    }

    pub fn number(&mut self, key: &str, least: u32) -> Parsed<Option<u32>> {
        let fit = |number: i64| match u32::try_from(number) {
            Ok(number) if number >= least => Ok(number),
            _ if number < least.into() => {
                Err(format!("`{key}` is {number}, and must be {least} or more"))
            }
            _ => Err(format!("`{key}` is {number}, which is too large")),
        };
        self.integer(key)?.map(fit).transpose()
    }

    /// Takes options that change nothing here.
    pub fn ignore(&mut self, keys: &[&str]) {
        self.left.retain(|it| !keys.contains(&&*it.key));
    }

    pub fn ignore_rest(&mut self) {
        self.left.clear();
    }

    pub fn finish(self) -> Parsed<()> {
        self.left
            .first()
            .map_or(Ok(()), |it| Err(format!("rivus knows no option `{}` of it", it.key)))
    }
}
