//! Has clang work out the constant expressions of pragmas, with all that is in scope there.
//!
//! The source is compiled again, with a call in the place of each pragma. The IR then shows the
//! value in each function, and so in each instance of a template.

use std::collections::BTreeMap;
use std::fmt::Write;

const FUNCTION: &str = "__rivus_probe";
/// What clang is told that the calls stand in, each on the line of its number.
const FILE: &str = "<probe>";

/// One expression of a pragma.
pub(super) struct Probe<'a> {
    /// The number of the pragma, and that of its line in the preprocessor's output.
    pub owner: usize,
    pub row: usize,
    pub expression: String,
    pub macros: BTreeMap<&'a str, &'a str>,
    pub is_in_function: bool,
    /// Whether one more statement there would become the body of a loop or branch.
    pub is_ahead_of_body: bool,
}

/// Each value that is a constant, with the symbol of its function, if it is in one.
pub(super) fn evaluate<'p, 'a>(
    preprocessed: &str,
    probes: &'p [Probe<'a>],
    compile: impl Fn(&str) -> Result<String, String>,
) -> Vec<(&'p Probe<'a>, String, i64)> {
    let mut left: Vec<(&Probe, usize)> = probes.iter().zip(1..).collect();
    while !left.is_empty() {
        let errors = match compile(&with_calls(preprocessed, &left)) {
            Ok(ir) => return values(&ir, probes),
            Err(errors) => errors,
        };
        let before = left.len();
        left.retain(|(_, number)| !errors.contains(&format!("{FILE}:{number}:")));
        if left.len() == before {
            break;
        }
    }
    Vec::new()
}

fn with_calls(preprocessed: &str, probes: &[(&Probe, usize)]) -> String {
    let mut text =
        format!("#ifdef __cplusplus\nextern \"C\"\n#endif\nvoid {FUNCTION}(int, long long);\n");
    let mut probes = probes.iter().peekable();
    for (row, line) in preprocessed.lines().enumerate() {
        while let Some((probe, number)) = probes.next_if(|it| it.0.row == row) {
            probe.write(&mut text, *number).expect("a string takes any text");
        }
        if !line.starts_with("#define ") && !line.starts_with("#undef ") {
            text.extend([line, "\n"]);
        }
    }
    text
}

impl Probe<'_> {
    fn write(&self, text: &mut String, number: usize) -> std::fmt::Result {
        self.macros.values().try_for_each(|definition| writeln!(text, "#define {definition}"))?;
        let call = format!("{FUNCTION}({number}, (long long)({}))", self.expression);
        writeln!(text, "#line {number} \"{FILE}\"")?;
        match (self.is_in_function, self.is_ahead_of_body) {
            (false, _) => writeln!(text, "void {FUNCTION}{number}(void) {{ {call}; }}"),
            (true, false) => writeln!(text, "{call};"),
            (true, true) => writeln!(text, "if ({call}, 0) {{}} else"),
        }?;
        writeln!(text, "#line 1 \"<source>\"")?;
        self.macros.keys().try_for_each(|name| writeln!(text, "#undef {name}"))
    }
}

fn values<'p, 'a>(ir: &str, probes: &'p [Probe<'a>]) -> Vec<(&'p Probe<'a>, String, i64)> {
    let (mut function, call) = ("", format!("@{FUNCTION}("));
    let value = |line| {
        if let Some((_, name)) =
            str::strip_prefix(line, "define ").and_then(|it| it.split_once('@'))
        {
            function = name.split('(').next()?.trim_matches('"');
        }
        let (number, value) = line.split_once(&call)?.1.split_once(')')?.0.split_once(',')?;
        let [number, value] = [number, value].map(|it| it.rsplit(' ').next().unwrap_or(it));
        let probe = probes.get(number.parse::<usize>().ok()?.checked_sub(1)?)?;
        Some((
            probe,
            if probe.is_in_function { function } else { "" }.to_owned(),
            value.parse().ok()?,
        ))
    };
    ir.lines().filter_map(value).collect()
}
