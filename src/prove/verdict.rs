//! What a check finds.

use std::fmt;

use serde::Serialize;

/// The verdict on one function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its name.
    pub function: String,
    /// Whether it refines the function of that name in the first program.
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// Whether a function refines another: wherever that has no undefined behaviour, it does the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "verdict", rename_all = "lowercase")]
pub enum Verdict {
    /// It does. For a function that only its own program calls, that may be shown for those calls.
    Proved,
    /// There is neither a proof nor a counterexample.
    Tested(Tests),
    /// It does not.
    Wrong(Counterexample),
}

/// What was tried in place of a proof.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tests {
    /// Where the proof ended.
    pub reason: String,
    /// How many inputs were tried.
    pub tried: usize,
    /// On how many both functions ran to the end and agreed. The others show nothing.
    pub agreed: usize,
}

/// A run of the interpreter in which two functions differ.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counterexample {
    /// The arguments, what they point to, and what unknown functions gave.
    pub inputs: Vec<String>,
    /// What the first function does, such as `returns 3`.
    pub before: String,
    /// What the second does instead.
    pub after: String,
}

/// Why two programs cannot be compared.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Mismatch {
    /// The exported functions differ in their names.
    #[error("the programs do not have the same functions: {}", only(.before, .after))]
    #[non_exhaustive]
    Names {
        /// Those that only the first program defines.
        before: Vec<String>,
        /// Those that only the second defines.
        after: Vec<String>,
    },
    /// The second program keeps to itself, or lacks, what the first one exports.
    #[error("only the first program exports `{symbol}`")]
    #[non_exhaustive]
    Export {
        /// Its name.
        symbol: String,
    },
    /// An exported function has another type.
    #[error("`{function}` has the type {before} in the first program, but {after} in the second")]
    #[non_exhaustive]
    Type {
        /// Its name.
        function: String,
        /// Its type in the first program.
        before: String,
        /// Its type in the second.
        after: String,
    },
    /// The targets lay data out in different ways.
    #[error("the programs are for targets with different data layouts")]
    Layout,
    /// One of them is a circuit.
    #[error("a circuit cannot be checked; `rivus hls --cosim` compares one with its program")]
    Circuit,
}

fn only(before: &[String], after: &[String]) -> String {
    /// The most names that a message lists.
    const MOST: usize = 8;
    let list = |(which, names): (&str, &[String])| {
        let shown =
            Vec::from_iter(names.iter().take(MOST).map(|name| format!("`{name}`"))).join(", ");
        let more = if names.len() > MOST {
            format!(" and {} more", names.len() - MOST)
        } else {
            String::new()
        };
        (!names.is_empty()).then(|| format!("only the {which} defines {shown}{more}"))
    };
    Vec::from_iter([("first", before), ("second", after)].into_iter().filter_map(list))
        .join(", and ")
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.function, self.verdict)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Proved => f.write_str("proved"),
            Verdict::Tested(Tests { reason, tried, agreed }) => {
                write!(f, "tested, not proved\n  no proof: {reason}\n  ")?;
                match (tried, agreed) {
                    (0, _) => f.write_str("it was run only by its callers"),
                    (_, 0) => write!(f, "none of {tried} runs could be compared"),
                    _ => write!(f, "{agreed} of {tried} runs could be compared, and agree"),
                }
            }
            Verdict::Wrong(Counterexample { inputs, before, after }) => {
                f.write_str("wrong")?;
                inputs.iter().try_for_each(|input| write!(f, "\n  {input}"))?;
                write!(f, "\n  before: {before}\n  after:  {after}")
            }
        }
    }
}
