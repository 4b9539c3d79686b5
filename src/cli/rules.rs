//! `rivus rules`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::value_parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rayon::prelude::*;
use rivus::rules::{
    self, Alignment, Cycle, Entry, Options, Rule, RuleSet, Solver, Strength, Verdict,
};
use serde_json::{Value, json};

use super::{Result, examples, input, one_of, output, usage};

/// Prove rewrite rules, compose them, and find those that never end
#[derive(clap::Args)]
#[command(after_help = examples(&[
    "rivus rules verify mine.opt",
    "rivus rules cycles mine.opt --max-length 3",
    "rivus opt kernel.c --rules mine.opt",
]))]
pub struct Rules {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Verify(Verify),
    Compose(Compose),
    Cycles(Cycles),
}

/// Prove each rule at every width, or show a counterexample
#[derive(clap::Args)]
#[command(after_help = examples(&[
    "rivus rules verify mine.opt",
    "rivus rules verify mine.opt --solver z3 --max-width 16 --json",
]))]
struct Verify {
    /// A file of rules in the .opt language, or `-` for standard input
    file: PathBuf,
    /// What decides each question
    #[arg(long, default_value_t, value_parser = one_of::<Solver>())]
    solver: Solver,
    /// The work for one rule, in conflicts of the SAT solver
    #[arg(long, value_name = "N", default_value_t = Options::default().budget)]
    budget: u64,
    /// Leave typings with more than N bits undecided
    #[arg(long, value_name = "N", default_value_t = 64)]
    #[arg(value_parser = value_parser!(u32).range(1..=64))]
    max_width: u32,
    /// Print the verdicts as JSON
    #[arg(long)]
    json: bool,
}

/// Print the rules that do what two rules do in turn
#[derive(clap::Args)]
#[command(after_help = examples(&[
    "rivus rules compose pair.opt",
    "rivus rules compose mine.opt to-shift 12",
]))]
struct Compose {
    /// A file of rules in the .opt language, or `-` for standard input
    file: PathBuf,
    /// The name or number of the rule that applies first [default: the file's first]
    #[arg(requires = "second")]
    first: Option<String>,
    /// The rule that applies to its result [default: the file's last, if it has at most two]
    second: Option<String>,
    /// Print the composites as JSON
    #[arg(long)]
    json: bool,
}

/// Find sequences of rules that never end, each with a program that shows it
#[derive(clap::Args)]
#[command(after_help = examples(&["rivus rules cycles mine.opt --max-length 3"]))]
struct Cycles {
    /// A file of rules in the .opt language, or `-` for standard input
    file: PathBuf,
    /// The most rules in one cycle
    #[arg(long, value_name = "N", default_value_t = 2)]
    #[arg(value_parser = value_parser!(u16).range(1..))]
    max_length: u16,
    /// Print the cycles as JSON
    #[arg(long)]
    json: bool,
}

impl Rules {
    pub fn run(self) -> Result {
        match self.command {
            Command::Verify(verify) => verify.run(),
            Command::Compose(compose) => compose.run(),
            Command::Cycles(cycles) => cycles.run(),
        }
    }
}

impl Verify {
    fn run(self) -> Result {
        let entries = load(&self.file)?;
        let mut options = Options::default();
        (options.solver, options.budget, options.max_width) =
            (self.solver, self.budget, self.max_width);
        let progress = progress("proving", entries.len());
        let judge = |(index, entry): (usize, &Entry)| {
            let mut record = json!({ "number": index + 1, "name": entry.name, "line": entry.line });
            let (verdict, text) = match &entry.rule {
                Ok(rule) => describe(&rule.verify(&options)?, &mut record),
                Err(topic) => {
                    record["reason"] = unsupported(topic).into();
                    ("unsupported", format!(": {}", unsupported(topic)))
                }
            };
            record["verdict"] = verdict.into();
            progress.inc(1);
            std::io::Result::Ok((verdict, format!("{}: {verdict}{text}\n", entry.name), record))
        };
        let results: Vec<_> = entries
            .par_iter()
            .enumerate()
            .with_max_len(1)
            .map(judge)
            .collect::<std::io::Result<_>>()?;
        drop(progress);
        if self.json {
            output::write_json(
                Path::new("-"),
                &results.iter().map(|result| &result.2).collect::<Vec<_>>(),
            )?;
        } else {
            output::print(results.iter().map(|result| result.1.as_str()).collect::<String>())?;
        }
        let count = |verdict: &str| results.iter().filter(|result| result.0 == verdict).count();
        let mut summary = format!("{} correct", count("correct"));
        for verdict in ["wrong", "undecided", "unsupported"].into_iter().filter(|v| count(v) > 0) {
            write!(summary, ", {} {verdict}", count(verdict))?;
        }
        if count("correct") < results.len() {
            return Err(format!("not every rule is proved: {summary}").into());
        }
        output::note(format!("{summary}\n"));
        Ok(())
    }
}

impl Compose {
    fn run(self) -> Result {
        let entries = load(&self.file)?;
        let [first, second] = match (&self.first, &self.second, &entries[..]) {
            (Some(first), Some(second), _) => [pick(&entries, first)?, pick(&entries, second)?],
            (.., [only]) => [only, only],
            (.., [first, second]) => [first, second],
            _ => return Err(usage(format!("there are {} rules; name two of them", entries.len()))),
        };
        let composites = composable(first)?.compose(composable(second)?);
        if self.json {
            let record = |(alignment, rule): &(Alignment, Rule)| {
                let rule = rule.to_string();
                json!({ "alignment": alignment, "rule": rule })
            };
            return output::write_json(
                Path::new("-"),
                &composites.iter().map(record).collect::<Vec<_>>(),
            );
        }
        let show = |(alignment, rule): &(Alignment, Rule)| {
            let what = match alignment {
                Alignment::Roots => "the first one's root",
                Alignment::Above => "a user of the first one's root",
                _ => "an inner instruction of the first one's target",
            };
            format!("; The second rule rewrites {what}.\n{rule}")
        };
        if composites.is_empty() {
            output::note(format!("`{}` matches no result of `{}`\n", second.name, first.name));
        }
        output::print(composites.iter().map(show).collect::<Vec<_>>().join("\n"))
    }
}

/// The rule with this name, or else with this number.
fn pick<'a>(entries: &'a [Entry], wanted: &str) -> Result<&'a Entry> {
    let named: Vec<_> = (1usize..).zip(entries).filter(|(_, entry)| entry.name == wanted).collect();
    let numbered =
        || entries.get(wanted.trim_start_matches('#').parse::<usize>().ok()?.checked_sub(1)?);
    match named[..] {
        [(_, entry)] => Ok(entry),
        [] => numbered().ok_or_else(|| format!("there is no rule `{wanted}`").into()),
        [(a, _), (b, _), ..] => {
            Err(format!("several rules are called `{wanted}`; say `#{a}` or `#{b}`").into())
        }
    }
}

fn composable(entry: &Entry) -> std::result::Result<&Rule, String> {
    let reason = match &entry.rule {
        Ok(rule) if rule.has_one_root() => return Ok(rule),
        Ok(_) => "the last instruction of its source must use all the others".into(),
        Err(topic) => unsupported(topic),
    };
    Err(format!("`{}` cannot be composed: {reason}", entry.name))
}

impl Cycles {
    fn run(self) -> Result {
        let (entries, mut numbers, mut list) = (load(&self.file)?, Vec::new(), Vec::new());
        for (number, entry) in (1usize..).zip(&entries) {
            match composable(entry) {
                Ok(rule) => {
                    numbers.push(number);
                    list.push(rule.clone());
                }
                Err(reason) => output::warn(format!("{reason}; it is left out")),
            }
        }
        let bar = progress("searching", list.len());
        let cycles = rules::cycles(&list, self.max_length.into(), |done, total| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
            if done == total {
                bar.set_message("replaying");
            }
        });
        drop(bar);
        let (mut records, mut text) = (Vec::new(), String::new());
        for Cycle { rules, replay, .. } in &cycles {
            let names: Vec<&str> = rules.iter().map(|&index| list[index].name()).collect();
            let numbers: Vec<usize> = rules.iter().map(|&index| numbers[index]).collect();
            let verdict = if replay.is_some() { "cycle" } else { "undecided" };
            let replay = replay.as_ref().map(ToString::to_string);
            let shown = replay
                .as_deref()
                .unwrap_or("  no program was found that loops, nor a proof that none does");
            writeln!(text, "{verdict}: {}\n{shown}\n", names.join(" ; "))?;
            records.push(
                json!({ "rules": names, "numbers": numbers, "verdict": verdict, "replay": replay }),
            );
        }
        if self.json { output::write_json(Path::new("-"), &records) } else { output::print(text) }?;
        let sure = cycles.iter().filter(|cycle| cycle.replay.is_some()).count();
        match (sure, cycles.len() - sure) {
            (0, 0) => output::note(format!("no cycle up to length {}\n", self.max_length)),
            (sure, open) => {
                return Err(format!(
                    "the rules may never end: {sure} shown to cycle, {open} undecided"
                )
                .into());
            }
        }
        Ok(())
    }
}

/// The rules in a file, if all are proved.
pub fn prove(path: &Path) -> Result<RuleSet> {
    RuleSet::prove(&load(path)?, &Options::default())
        .map_err(|refusal| format!("{}:{}: {refusal}", path.display(), refusal.line()).into())
}

/// The verdict's name and what follows it in the text. The details also go into `record`.
fn describe(verdict: &Verdict, record: &mut Value) -> (&'static str, String) {
    match verdict {
        Verdict::Correct(strength) => {
            let (key, text) = match strength {
                Strength::Equality => ("equality", "an equality"),
                Strength::EqualityWithoutPoison => {
                    ("equality-without-poison", "an equality unless an input is poison")
                }
                _ => ("refinement", "only a refinement"),
            };
            record["strength"] = key.into();
            ("correct", format!(", {text}"))
        }
        Verdict::Wrong(counterexample) => {
            record["failure"] = json!(counterexample.failure());
            record["counterexample"] = counterexample.to_string().into();
            ("wrong", format!(": {counterexample}"))
        }
        _ => {
            let width = if let Verdict::Undecided { proved_width, .. } = *verdict {
                proved_width
            } else {
                0
            };
            record["proved_width"] = width.into();
            let proved =
                if width == 0 { "at no width".into() } else { format!("at widths up to {width}") };
            ("undecided", format!(": proved {proved}"))
        }
    }
}

fn unsupported(topic: &str) -> String {
    format!("rules cannot be about {topic}")
}

fn load(path: &Path) -> Result<Vec<Entry>> {
    let name = if path == "-" { "<stdin>".into() } else { path.display().to_string() };
    let entries = rules::parse(&name, &input::read(path)?)?;
    if entries.is_empty() { Err(format!("{name} holds no rule").into()) } else { Ok(entries) }
}

/// A bar on standard error, if that is a terminal.
fn progress(doing: &'static str, length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {elapsed}");
    let bar = ProgressBar::new(length as u64).with_style(style.expect("the template is valid"));
    bar.with_message(doing).with_finish(ProgressFinish::AndClear)
}
