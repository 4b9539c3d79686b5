//! `rivus check`, and what `--validate` says.

use std::path::Path;

use rivus::passes::Statistics;
use rivus::prove::{self, Finding, Verdict};

use super::input::Input;
use super::{Result, examples, output, usage};

const AFTER: &str = "The program that is to stand for it, then any files to link with both";

/// Check that each function of one program refines that of another
///
/// A function is `proved`, `wrong` on inputs that the interpreter confirms, or only `tested`. The
/// exit status is 1 if one is wrong.
#[derive(clap::Args)]
#[command(after_help = examples(&[
    "rivus check kernel.c by_hand.c",
    "rivus check before.ll after.ll --json",
]))]
#[command(mut_arg("path", |it| it.value_name("BEFORE")))]
#[command(mut_arg("more", |it| it.value_name("AFTER").required(true).help(AFTER)))]
pub struct Check {
    #[command(flatten)]
    before: Input,
    /// Print the verdicts as JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn run(mut self) -> Result {
        let path = self.before.more.remove(0);
        let mut other = self.before.clone();
        other.path = path;
        if self.before.path == Path::new("-") && other.path == Path::new("-") {
            return Err(usage("only one of the programs can come from standard input"));
        }
        let (before, after) = (self.before.load_to_compare()?, other.load_to_compare()?);
        let findings = prove::check(&before, &after).map_err(|mismatch| {
            format!(
                "cannot compare {} with {}: {mismatch}",
                self.before.path.display(),
                other.path.display()
            )
        })?;
        if findings.is_empty() {
            output::warn("the programs define no function, and export the same variables");
        }
        if self.json {
            output::write_json(Path::new("-"), &findings)?;
        } else {
            output::print(String::from_iter(
                findings.iter().map(|finding| format!("{finding}\n")),
            ))?;
        }
        let [proved, tested, wrong] = tally(findings.iter());
        let summary = format!("{proved} proved, {tested} tested, {wrong} wrong");
        if wrong > 0 {
            return Err(summary.into());
        }
        output::note(if self.json { String::new() } else { summary + "\n" });
        Ok(())
    }
}

fn tally<'a>(findings: impl Iterator<Item = &'a Finding>) -> [usize; 3] {
    findings.fold([0; 3], |[proved, tested, wrong], finding| match finding.verdict {
        Verdict::Proved => [proved + 1, tested, wrong],
        Verdict::Tested(_) => [proved, tested + 1, wrong],
        Verdict::Wrong(_) => [proved, tested, wrong + 1],
    })
}

/// Lists the changes that are not proved, and counts them.
pub fn report_validation(statistics: &Statistics) {
    for pass in &statistics.passes {
        for Finding { function, verdict, .. } in &pass.findings {
            if let Verdict::Tested(tests) = verdict {
                output::note(format_args!(
                    "{}: `{function}` is only tested: {}\n",
                    pass.name, tests.reason
                ));
            }
        }
    }
    let [proved, tested, _] = tally(statistics.passes.iter().flat_map(|pass| &pass.findings));
    output::note(format_args!("changes to functions: {proved} proved, {tested} only tested\n"));
}
