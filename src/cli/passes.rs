//! `rivus passes`.

use rivus::passes::{Level, Pass, Pipeline};

use super::{Result, output};

/// Prints each pass with its summary, then each level as a list that `-p` takes.
pub fn list() -> Result {
    let width = Pass::all().iter().map(|pass| pass.name().len()).max().unwrap_or(0);
    let row = |pass: &Pass| format!("{:width$}  {}\n", pass.name(), pass.summary());
    let mut text: String = Pass::all().iter().map(row).collect();
    for level in [Level::O1, Level::O2, Level::O3] {
        let names: Vec<_> = Pipeline::new(level).passes().iter().map(Pass::name).collect();
        text += &format!("\n{level:?} = {}\n", names.join(","));
    }
    output::print(text)
}
