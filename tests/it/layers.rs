//! No two modules of one folder name each other, however indirectly.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::common::project;

type Module = Vec<String>;

/// The code of each module, without comments and unit tests.
fn read(path: &Path, module: Module, sources: &mut BTreeMap<Module, String>) {
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
            match name.as_str() {
                "tests" => {}
                "mod" | "lib" => read(&path, module.clone(), sources),
                _ => read(&path, [&module[..], &[name]].concat(), sources),
            }
        }
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        let text = fs::read_to_string(path).unwrap();
        let lines = text.lines().take_while(|line| !line.ends_with("mod tests {"));
        sources.insert(module, lines.map(|line| line.split("//").next().unwrap()).collect());
    }
}

/// The paths in `code` that start with `crate` or `super`, from the root. Braces are spelled out.
fn named(module: &Module, code: &str) -> Vec<Module> {
    let spaced = code.replace("::", " :: ").replace('{', " { ").replace('}', " } ");
    let spaced = spaced.replace(|c: char| !c.is_alphanumeric() && !" _:{}".contains(c), " , ");
    let (mut paths, mut prefixes, mut path) = (Vec::new(), Vec::new(), None::<Module>);
    let mut last = "";
    for token in spaced.split_whitespace() {
        match (last, token) {
            (_, "::") => {}
            ("::", "{") => prefixes.push(path.clone()),
            ("::", "super") => _ = path.as_mut().map(Vec::pop),
            (_, "crate") => path = Some(Vec::new()),
            (_, "super") => path = module.split_last().map(|(_, parent)| parent.to_vec()),
            (_, "," | "}" | "{") => {
                paths.extend(path.take());
                prefixes.truncate(prefixes.len().saturating_sub((token == "}").into()));
                path = prefixes.last().cloned().flatten();
            }
            ("::", _) => path.iter_mut().for_each(|path| path.push(token.to_owned())),
            ("," | "{", _) if !prefixes.is_empty() => {
                path.iter_mut().for_each(|path| path.push(token.to_owned()));
            }
            _ => paths.extend(path.take()),
        }
        last = token;
    }
    paths
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut sources = BTreeMap::new();
    read(&project("src"), Vec::new(), &mut sources);
    let mut edges = BTreeSet::new();
    for (from, code) in &sources {
        for to in named(from, code) {
            let fork = std::iter::zip(from, &to).position(|(a, b)| a != b);
            let siblings = fork.map(|at| (from[..=at].to_vec(), to[..=at].to_vec()));
            edges.extend(siblings.filter(|(_, to)| sources.contains_key(to)));
        }
    }
    assert!(edges.contains(&(vec!["passes".to_owned()], vec!["ir".to_owned()])));
    // An edge is in no circle if nothing leads to its start, or on from its end.
    loop {
        let (starts, ends): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
        let before = edges.len();
        edges.retain(|(from, to)| ends.contains(from) && starts.contains(to));
        if edges.len() == before {
            break;
        }
    }
    let circles = edges.iter().map(|(from, to)| format!("{} -> {}", from.join("/"), to.join("/")));
    assert_eq!(circles.collect::<Vec<_>>(), [""; 0]);
}
