//! Finds a function by what the source calls it, and blames the user's line for a library's code.

use super::demangle::{is_library_file, source_name, source_signature, without_templates};
use super::{Graph, Location, Node, NodeKind};

/// The most functions that an error lists.
const LISTED: usize = 20;

/// A name that fits no function, or several.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{problem}\n  help: {help}")]
pub struct LookupError {
    pub(crate) problem: String,
    pub(crate) help: String,
}

impl Graph {
    /// The one function that the graph defines as `name`.
    ///
    /// That is its symbol, or its name in C++ or Rust: `scale`, `dsp::scale`, `dsp::scale<8>` or
    /// `dsp::scale(int, short)`. What is left out must not be needed to tell it from another.
    pub fn find_function(&self, name: &str) -> Result<Node, LookupError> {
        let mut functions = self.symbol_nodes();
        functions
            .retain(|&it| self.is_function(it) && !matches!(self.kind(it), NodeKind::Import(_)));
        if let Some(&exact) = functions.iter().find(|&&it| self.symbol_name(it) == name) {
            return Ok(exact);
        }
        functions.retain(|&it| !self.location(it).is_some_and(|at| self.is_in_library(at)));
        let misfit = |node: Node| misfit(self.symbol_name(node), name);
        let best = functions.iter().filter_map(|&it| misfit(it)).min();
        functions.retain(|&it| misfit(it) == best);
        if best.is_none() {
            // Such names are the compiler's own.
            functions.retain(|&it| !source_name(self.symbol_name(it)).starts_with('_'));
        }
        let listed =
            functions.iter().take(LISTED).map(|&it| source_signature(self.symbol_name(it)));
        let listed = listed.map(|it| format!("`{it}`")).collect::<Vec<_>>().join(", ");
        let none = || format!("the program defines no function `{name}`");
        let (problem, help) = match (best, &functions[..]) {
            (Some(_), &[only]) => return Ok(only),
            (Some(_), all) => (
                format!("`{name}` may be any of {} functions", all.len()),
                format!("name one of {listed}"),
            ),
            (None, []) => (
                none(),
                "a template, or a `static` function, that nothing calls is left out".into(),
            ),
            (None, _) => (none(), format!("it has {listed}")),
        };
        Err(LookupError { problem, help })
    }

    /// Whether `location` is in a header of the system's, or the like.
    pub(crate) fn is_in_library(&self, location: Location) -> bool {
        is_library_file(self.text(location.file))
    }

    /// Gives the line of `call` to those of `nodes`, and all in them, that come from a library.
    pub(crate) fn blame_caller(&mut self, nodes: &[Node], call: Node) {
        let Some(line) = self.location(call).filter(|&it| !self.is_in_library(it)) else { return };
        let (mut pending, mut last) = (nodes.to_vec(), (line.file, false));
        while let Some(node) = pending.pop() {
            pending.extend(self.regions(node).iter().flat_map(|&region| self.nodes(region)));
            let Some(own) = self.location(node) else { continue };
            if own.file != last.0 {
                last = (own.file, self.is_in_library(own));
            }
            if last.1 {
                self.set_location(node, Some(line));
            }
        }
    }
}

/// How much of the function `symbol` the `wanted` name leaves out, if it fits at all.
fn misfit(symbol: &str, wanted: &str) -> Option<(bool, usize)> {
    let (name, signature) = (source_name(symbol), source_signature(symbol));
    let (bare_name, bare_signature) = (without_templates(&name), without_templates(&signature));
    // C++ lets `const` stand on either side of a type.
    let loose = |text: &str| text.replace("const", "");
    let forms = [
        (&*signature, wanted),
        (&loose(&signature), &loose(wanted)),
        (&loose(&bare_signature), &loose(wanted)),
        (&name, wanted),
        (&bare_name, wanted),
    ];
    let fit = |(index, (own, wanted)): (usize, (&str, &str))| {
        let [own, wanted] = [own, wanted].map(|text| text.replace(' ', ""));
        let scopes = format!("::{own}").strip_suffix(&wanted)?.to_owned();
        let is_whole = matches!(&*scopes, "" | "::");
        (is_whole || scopes.ends_with("::")).then_some((!is_whole, index))
    };
    let first = if wanted.contains('(') { 0 } else { 3 };
    forms.into_iter().enumerate().skip(first).filter_map(fit).min()
}

#[cfg(test)]
mod tests {
    use super::misfit;

    #[test]
    fn a_name_fits_as_far_as_it_goes() {
        let scale = "_ZN3dsp5scaleILi8EEEiPKi";
        let names =
            ["dsp::scale<8>(int const*)", "dsp::scale(const int *)", "::dsp::scale", "scale"];
        let misfits = names.map(|name| misfit(scale, name).expect(name));
        assert!(misfits.is_sorted());
        assert_eq!(
            ["cale", "::scale()", "sp::scale", "scale<9>"].map(|it| misfit(scale, it)),
            [None; 4]
        );
        assert!(misfit("_ZNK3AccclEi", "operator()").is_some());
    }
}
