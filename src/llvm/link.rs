//! Makes one module's text of several, as `llvm-link` would.
//!
//! It works on tokens, so that what the graph only carries along is linked too. Of each symbol the
//! strongest definition stays. Private symbols and types whose names are taken get others, and the
//! numbers of metadata and attribute groups are moved past those of the files before.

use std::borrow::Cow;

use hashbrown::{HashMap, HashSet};
use indexmap::IndexMap;

use super::lex::{Cursor, Fault, Id, Span, Token};
use super::outline::{Entity, Outline};
use super::quote::identifier;
use crate::ir::Linkage;

/// A fault in the file at this index.
type Result<T = ()> = std::result::Result<T, (usize, Box<Fault>)>;

type Tokens<'a> = Vec<Cow<'a, str>>;

/// The linked text.
#[derive(Default)]
pub(super) struct Linked {
    pub text: String,
    /// Where each piece of it starts, with its file and its start there.
    pieces: Vec<(usize, usize, usize)>,
}

impl Linked {
    /// The file that `span` of the text comes from, and its place there.
    pub fn origin(&self, span: Span) -> (usize, Span) {
        let index = self.pieces.partition_point(|piece| piece.0 <= span.start).saturating_sub(1);
        let (start, file, original) = self.pieces.get(index).copied().unwrap_or_default();
        let first = original + span.start.saturating_sub(start);
        (file, first..first + span.len())
    }

    fn copy(&mut self, file: &File, span: Span) {
        let (mut at, mut done) = (Cursor::new(file.text, span.clone()), span.start);
        while at.token != Token::End {
            if let Some(new) = file.respelled(&at) {
                self.piece(file, done, &file.text[done..at.start()]);
                self.piece(file, at.start(), &new);
                done = at.span().end;
            }
            at.advance();
        }
        self.piece(file, done, &file.text[done..span.end]);
    }

    fn piece(&mut self, file: &File, start: usize, text: &str) {
        self.pieces.push((self.text.len(), file.index, start));
        self.text += text;
    }

    fn line(&mut self, file: &File, span: Span) {
        self.copy(file, span);
        self.text.push('\n');
    }
}

struct File<'a> {
    index: usize,
    name: &'a str,
    text: &'a str,
    outline: Outline<'a>,
    /// The new names of its symbols, and of its types.
    symbols: HashMap<Id<'a>, String>,
    types: HashMap<Id<'a>, String>,
    /// What is added to the numbers of its metadata and its attribute groups.
    shift: u64,
}

/// Links files, given by their names and texts.
pub(super) fn link<'a>(sources: &[(&'a str, &'a str)]) -> Result<Linked> {
    let (mut files, mut shift) = (Vec::new(), 0);
    for (index, &(name, text)) in sources.iter().enumerate() {
        let outline = Outline::of(text).map_err(|fault| (index, fault))?;
        let numbers = outline.nodes.keys().chain(outline.groups.keys());
        let last = numbers.filter_map(|it| it[1..].parse::<u32>().ok()).max();
        let (symbols, types) = Default::default();
        files.push(File { index, name, text, outline, symbols, types, shift });
        shift += last.map_or(0, |last| u64::from(last) + 1);
    }
    rename_private_symbols(&mut files);
    let (types, mut linked) = (settle_types(&mut files)?, Linked::default());
    write_headers(&files, &mut linked)?;
    types.into_iter().for_each(|(file, span)| linked.line(&files[file], span));
    for definitions in resolve(&files)?.values() {
        match definitions[..] {
            [(file, entity)] => linked.line(file, entity.span.clone()),
            _ => append(definitions, &mut linked)?,
        }
    }
    write_trailers(&files, &mut linked);
    Ok(linked)
}

impl<'a> File<'a> {
    fn at(&self, span: &Span) -> Cursor<'a> {
        Cursor::new(self.text, span.clone())
    }

    fn fault<T>(&self, span: Span, message: String) -> Result<T> {
        Err((self.index, Box::new(Fault { span, message, unmodelled: false })))
    }

    /// What the token is in the linked text, if not what it is here.
    fn respelled(&self, at: &Cursor<'a>) -> Option<String> {
        let (sigil, rest) = at.text.split_at_checked(1)?;
        let names = match at.token {
            Token::Node | Token::Group if self.shift > 0 => {
                return Some(format!(
                    "{sigil}{}",
                    u64::from(rest.parse::<u32>().ok()?) + self.shift
                ));
            }
            Token::Global | Token::Comdat => &self.symbols,
            Token::Local | Token::Label => &self.types,
            _ => return None,
        };
        let new = identifier(names.get(&at.id().ok().filter(|_| !names.is_empty())?)?);
        Some(if at.token == Token::Label { format!("{new}:") } else { format!("{sigil}{new}") })
    }

    /// The tokens of `span` as they are linked, for comparing.
    fn tokens(&self, span: &Span) -> Tokens<'a> {
        let mut at = self.at(span);
        let next = || {
            let new = self.respelled(&at);
            (at.token != Token::End)
                .then(|| at.advance())
                .map(|old| new.map_or(old.into(), Cow::Owned))
        };
        std::iter::from_fn(next).collect()
    }

    fn head(&self, entity: &Entity) -> Head {
        let mut at = self.at(&entity.span);
        let first = at.advance();
        at.eat("=");
        let linkage = at.text.parse().ok();
        let is_absent = first == "declare"
            || matches!(linkage, Some(Linkage::External | Linkage::ExternWeak))
                && first != "define";
        let is_function = matches!(first, "define" | "declare").then_some(true).or_else(|| {
            while !matches!(at.text, "global" | "constant" | "alias" | "ifunc" | "") {
                at.advance();
            }
            matches!(at.text, "global" | "constant").then_some(false)
        });
        Head {
            linkage: linkage.unwrap_or(Linkage::External),
            is_absent,
            is_function,
            rest: at.ahead().start(),
        }
    }
}

/// What a symbol's first words say.
struct Head {
    linkage: Linkage,
    is_absent: bool,
    /// An alias may be either.
    is_function: Option<bool>,
    /// Where a variable's type starts.
    rest: usize,
}

impl Head {
    /// The strength of a definition that no other may share its name with.
    const STRONG: u8 = 6;

    /// Of two symbols with one name, the stronger stays.
    fn strength(&self) -> u8 {
        use Linkage::*;
        match self.linkage {
            ExternWeak => 0,
            _ if self.is_absent => 1,
            AvailableExternally => 2,
            Linkonce | LinkonceOdr => 3,
            Weak | WeakOdr => 4,
            Common => 5,
            External | Internal | Private | Appending => Head::STRONG,
        }
    }
}

fn spelling(id: &Id) -> String {
    match id {
        Id::Name(name) => name.to_string(),
        Id::Number(number) => format!("anon.{number}"),
    }
}

/// `name` or, if that is among the `taken`, a name like it. It is taken from then on.
fn fresh(name: &str, taken: &mut HashSet<String>) -> String {
    let mut names = [name.to_owned()].into_iter().chain((1u64..).map(|it| format!("{name}.{it}")));
    names.find(|it| taken.insert(it.clone())).expect("the numbers do not run out")
}

fn rename_private_symbols(files: &mut [File]) {
    let is_private = |file: &File, entity: &Entity| {
        matches!(file.head(entity).linkage, Linkage::Internal | Linkage::Private)
            || matches!(entity.id, Id::Number(_))
    };
    let public = files
        .iter()
        .flat_map(|file| file.outline.symbols.iter().filter(|it| !is_private(file, it)));
    let mut taken: HashSet<String> = public.map(|entity| spelling(&entity.id)).collect();
    for file in files {
        let private = file.outline.symbols.iter().filter(|it| is_private(file, it));
        let named =
            private.map(|entity| (entity.id.clone(), fresh(&spelling(&entity.id), &mut taken)));
        file.symbols = named.filter(|(old, new)| *old != Id::Name(new.into())).collect();
    }
}

/// The definitions of types that stay. One that differs from an earlier one of its name is renamed.
fn settle_types<'a>(files: &mut [File<'a>]) -> Result<Vec<(usize, Span)>> {
    let ids = |file: &File<'a>| {
        file.outline.types.iter().filter_map(|it| file.at(it).id().ok()).collect::<Vec<_>>()
    };
    let mut taken: HashSet<String> = files.iter().flat_map(ids).map(|it| spelling(&it)).collect();
    let mut settled: IndexMap<Cow<str>, (Tokens, usize, Span)> = IndexMap::new();
    let is_opaque = |tokens: &[Cow<str>]| tokens.last().is_some_and(|it| it == "opaque");
    for file in files {
        // A new name changes the types that hold this one, so the search starts again.
        loop {
            let differs = |span: &&Span| {
                let own = file.tokens(span);
                settled.get(&own[0]).is_some_and(|(other, ..)| {
                    own != *other && !is_opaque(&own) && !is_opaque(other)
                })
            };
            let different: Vec<Span> = file.outline.types.iter().filter(differs).cloned().collect();
            if different.is_empty() {
                break;
            }
            for span in different {
                let Ok(Id::Name(name)) = file.at(&span).id() else {
                    return file
                        .fault(span, "another file has a different type of this number".into());
                };
                file.types.insert(Id::Name(name.clone()), fresh(&name, &mut taken));
            }
        }
        for span in &file.outline.types {
            let own = file.tokens(span);
            if settled.get(&own[0]).is_none_or(|(other, ..)| is_opaque(other)) {
                settled.insert(own[0].clone(), (own, file.index, span.clone()));
            }
        }
    }
    Ok(settled.into_values().map(|(_, file, span)| (file, span)).collect())
}

fn write_headers(files: &[File], linked: &mut Linked) -> Result {
    let mut layouts = files.iter().filter_map(|file| Some((file, file.outline.layout.as_ref()?)));
    if let Some((first, span)) = layouts.next() {
        if let Some((other, span)) =
            layouts.find(|(file, own)| file.tokens(own) != first.tokens(span))
        {
            let (a, b) = (first.name, other.name);
            return other.fault(
                span.clone(),
                format!("{a} and {b} have different data layouts, so they cannot be linked"),
            );
        }
        linked.line(first, span.clone());
    }
    let mut seen = HashSet::new();
    for file in files {
        for span in &file.outline.headers {
            let first = file.tokens(span).swap_remove(0);
            if first == "module" || seen.insert(first) {
                linked.line(file, span.clone());
            }
        }
    }
    Ok(())
}

type Definition<'f, 'a> = (&'f File<'a>, &'f Entity<'a>);

/// For each name, the definition that stays, or the arrays that are appended.
fn resolve<'f, 'a>(files: &'f [File<'a>]) -> Result<IndexMap<String, Vec<Definition<'f, 'a>>>> {
    let mut chosen: IndexMap<String, Vec<Definition>> = IndexMap::new();
    for (file, entity) in
        files.iter().flat_map(|file| file.outline.symbols.iter().map(move |it| (file, it)))
    {
        let name = file.symbols.get(&entity.id).cloned().unwrap_or_else(|| spelling(&entity.id));
        let known = chosen.entry(name.clone()).or_default();
        let Some(&(earlier, other)) = known.first() else {
            known.push((file, entity));
            continue;
        };
        let (old, new, a, b) = (earlier.head(other), file.head(entity), earlier.name, file.name);
        let refuse =
            |problem: String| file.fault(entity.span.clone(), format!("`{name}` {problem}"));
        let type_of = |file: &File<'a>, entity: &Entity, head: &Head| {
            let mut at = file.at(&(head.rest..entity.span.end));
            at.skip_tree();
            file.tokens(&at.since(head.rest))
        };
        match (old.linkage, new.linkage) {
            (Linkage::Appending, Linkage::Appending) => known.push((file, entity)),
            _ if old.is_function.zip(new.is_function).is_some_and(|(old, new)| old != new) => {
                let [function, variable] =
                    if old.is_function == Some(true) { [a, b] } else { [b, a] };
                return refuse(format!(
                    "is a function in {function}, and a variable in {variable}"
                ));
            }
            _ if old.strength().min(new.strength()) == Head::STRONG => {
                return refuse(format!("is defined twice, in {a} and in {b}"));
            }
            (Linkage::Common, Linkage::Common)
                if type_of(earlier, other, &old) != type_of(file, entity, &new) =>
            {
                return refuse(format!("has one type in {a}, and another in {b}"));
            }
            _ if new.strength() > old.strength() => known[0] = (file, entity),
            _ => {}
        }
    }
    Ok(chosen)
}

/// Writes one array with the elements of all, as for the list of constructors.
fn append(arrays: &[Definition], linked: &mut Linked) -> Result {
    let mut parts = Vec::new();
    for &(file, entity) in arrays {
        let mut at = file.at(&(file.head(entity).rest..entity.span.end));
        let (mut count, is_array) = (at.ahead(), at.text == "[");
        let length = count.eat_parsed::<u64>().filter(|_| is_array);
        at.skip_tree();
        let (element, start) = (count.start()..at.previous_end, at.start());
        let is_list = at.text == "[";
        at.skip_tree();
        match length.filter(|&length| is_list || length == 0) {
            Some(0) => {}
            Some(length) => {
                parts.push((file, entity, length, element, start + 1..at.previous_end - 1))
            }
            None => {
                return file
                    .fault(entity.span.clone(), "only a list of elements can be appended".into());
            }
        }
    }
    let Some((file, entity, _, element, elements)) = parts.first().cloned() else {
        linked.line(arrays[0].0, arrays[0].1.span.clone());
        return Ok(());
    };
    linked.copy(file, entity.span.start..file.head(entity).rest);
    linked.text += &format!("[{} ", parts.iter().fold(0u64, |sum, it| sum.saturating_add(it.2)));
    linked.copy(file, element);
    for (index, (file, .., elements)) in parts.iter().enumerate() {
        linked.text += if index == 0 { " [" } else { ", " };
        linked.copy(file, elements.clone());
    }
    linked.line(file, elements.end..entity.span.end);
    Ok(())
}

fn write_trailers(files: &[File], linked: &mut Linked) {
    let mut flags = HashSet::new();
    for file in files {
        let mut groups: Vec<&Span> = file.outline.groups.values().collect();
        groups.sort_by_key(|span| span.start);
        groups.into_iter().for_each(|span| linked.line(file, span.clone()));
        for span in &file.outline.named_metadata {
            match file.at(span).text {
                "!llvm.module.flags" => write_flags(file, span, &mut flags, linked),
                _ => linked.line(file, span.clone()),
            }
        }
        let mut nodes: Vec<(&&str, &Span)> = file.outline.nodes.iter().collect();
        nodes.sort_by_key(|(_, span)| span.start);
        for (name, span) in nodes {
            linked.text += &file.respelled(&Cursor::over(name)).unwrap_or((*name).to_owned());
            linked.text += " =";
            linked.line(file, span.clone());
        }
    }
}

/// LLVM takes each flag of a module only once. The first file that has one decides it.
fn write_flags<'a>(
    file: &File<'a>,
    span: &Span,
    seen: &mut HashSet<Cow<'a, str>>,
    linked: &mut Linked,
) {
    let (mut at, mut kept) = (file.at(span), Vec::new());
    while at.token != Token::End {
        let tokens = file.outline.nodes.get(at.text).map(|node| file.tokens(node));
        let key = tokens.and_then(|tokens| tokens.into_iter().find(|it| it.starts_with('"')));
        if key.is_some_and(|key| seen.insert(key)) {
            kept.push(file.respelled(&at).unwrap_or(at.text.to_owned()));
        }
        at.advance();
    }
    if !kept.is_empty() {
        linked.text += &format!("!llvm.module.flags = !{{{}}}\n", kept.join(", "));
    }
}
