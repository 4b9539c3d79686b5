//! What the source calls a symbol of C++ or Rust, and which files are a library's.

use std::borrow::Cow;

use cpp_demangle::DemangleOptions;

/// A name in a message loses its template arguments if it is longer than this.
const LONGEST: usize = 60;

/// Parts of the paths under which compilers and systems keep their headers and libraries.
#[rustfmt::skip]
const FOLDERS: [&str; 8] = [
    "/usr/include/", "/include/c++/", "/lib/clang/", "/lib/gcc/", ".sdk/", "/rustc/", "/rustlib/",
    "/rivus-include",
];

/// How the headers of the HLS types start, wherever they are.
const HEADERS: [&str; 5] = ["ap_int", "ap_fixed", "ap_private", "ap_common", "hls_stream"];

/// The name with its namespaces and classes, as in `dsp::scale`.
pub(crate) fn source_name(symbol: &str) -> Cow<'_, str> {
    match demangle(symbol, DemangleOptions::new().no_params()) {
        // A local's name has the parameters of its function in it.
        Cow::Owned(name) if name.contains(")::") => without(&name, ['(', ')']).into(),
        name => name,
    }
}

/// The same with the types of the parameters, which tell overloads apart.
pub(crate) fn source_signature(symbol: &str) -> Cow<'_, str> {
    demangle(symbol, DemangleOptions::new())
}

fn demangle(symbol: &str, options: DemangleOptions) -> Cow<'_, str> {
    if let Ok(path) = rustc_demangle::try_demangle(symbol) {
        // C++ has such names too, but without the hash at their end.
        let short = format!("{path:#}");
        if symbol.starts_with("_R") || short != path.to_string() {
            return short.into();
        }
    }
    // A dot starts what a linker or a pass has added.
    let mangled = symbol.split('.').next().filter(|it| it.starts_with("_Z"));
    let parsed = mangled.and_then(|it| cpp_demangle::Symbol::new(it).ok());
    let name = parsed.and_then(|it| {
        it.demangle_with_options(&options.no_return_type().hide_expression_literal_types()).ok()
    });
    name.map_or(symbol.into(), |name| name.replace("(anonymous namespace)::", "").into())
}

/// `name` without all that stands in angle brackets.
pub(crate) fn without_templates(name: &str) -> String {
    without(name, ['<', '>'])
}

fn without(name: &str, [open, close]: [char; 2]) -> String {
    let (scopes, operator) = name.split_at(name.rfind("operator").unwrap_or(name.len()));
    let mut depth = 0u32;
    let is_outside = |&c: &char| {
        depth += u32::from(c == open);
        let is_outside = depth == 0;
        depth = depth.saturating_sub((c == close).into());
        is_outside
    };
    scopes.chars().filter(is_outside).chain(operator.chars()).collect()
}

/// `message`, with the source's name for each symbol that stands in backticks.
pub(crate) fn with_source_names(message: String) -> String {
    if !message.contains("`_") {
        return message;
    }
    let part = |(index, text): (usize, _)| match source_name(text) {
        Cow::Owned(name) if index % 2 == 1 && name.len() > LONGEST => without_templates(&name),
        Cow::Owned(name) if index % 2 == 1 => name,
        _ => text.to_owned(),
    };
    message.split('`').enumerate().map(part).collect::<Vec<_>>().join("`")
}

/// Whether `path` is a file of the language's libraries or of the HLS types, and not the user's
/// own.
pub(crate) fn is_library_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    FOLDERS.iter().any(|part| path.contains(part))
        || name.ends_with(".h") && HEADERS.iter().any(|start| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_get_their_source_names() {
        let symbols =
            ["fir", "_Z5scalei", "_ZN3dsp5scaleEi.1", "_ZN1a1b17h0123456789abcdefE", "_Z"];
        assert_eq!(symbols.map(source_name), ["fir", "scale", "dsp::scale", "a::b", "_Z"]);
        assert_eq!(source_name("_ZZ6kerneliE5total"), "kernel::total");
        assert_eq!(source_signature("_Z1fIiET_PKS0_"), "f<int>(int const*)");
        assert_eq!(without_templates("a<b<c>, d>::operator<"), "a::operator<");
        assert_eq!(with_source_names("`_Z1fv` or _Z1fv".into()), "`f` or _Z1fv");
    }
}
