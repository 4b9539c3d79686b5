//! Defines the library functions that a back end can compute, so that none need know them.
//!
//! Those that loop are written out in `library.rvsdg`, and those on floats in `reals.rvsdg`. The
//! others become operations where they are called.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use super::calls::{calls_of, operands, settle};
use super::fresh_name;
use crate::ir::{
    BinaryOp, Condition, Graph, Intrinsic, Library, Logic, Node, NodeKind, Op, Value, Words,
};
use crate::text;

static DEFINITIONS: LazyLock<String> = LazyLock::new(|| {
    let types = [["float", "f", "i32", "23", "126"], ["double", "", "i64", "52", "1022"]];
    let reals = types.map(|words| {
        let fillings = ["REAL", "SUFFIX", "WORD", "FRACTION", "HALF"].into_iter().zip(words);
        fillings.fold(include_str!("reals.rvsdg").to_owned(), |text, (a, b)| text.replace(a, b))
    });
    include_str!("library.rvsdg").to_owned() + &reals.concat()
});

/// Whether a text may be taken to end where its object does. A secret one has no other bound.
#[derive(Clone, Copy)]
pub(crate) enum Objects {
    AreKnown,
    AreUnknown,
}

pub(super) fn define(graph: &mut Graph, objects: Objects) {
    for (call, formula) in calls_of(graph, Formula::named) {
        let (arguments, states) = operands(graph, call);
        if let Some(result) = formula.apply(graph, call, &arguments) {
            settle(graph, call, Some(result), states);
        }
    }
    let is_used = |&node: &Node| {
        matches!(graph.kind(node), NodeKind::Import(_))
            && !graph.users(graph.output(node, 0)).is_empty()
    };
    let imports = graph.symbol_nodes().into_iter().filter(is_used);
    let wanted: Vec<_> =
        imports.filter_map(|import| Some((import, defined_as(graph, import)?))).collect();
    if !wanted.is_empty() {
        link_in(graph, &wanted, objects);
    }
}

/// The name under which the function `import` is among the definitions.
fn defined_as(graph: &Graph, import: Node) -> Option<String> {
    let name = match graph.symbol_name(import) {
        "bcmp" => "memcmp",
        "strcoll" => "strcmp",
        "atol" if graph.types().layout().pointer_bits(0) == 64 => "atoll",
        "atol" => "atoi",
        name => name,
    };
    let stems = ["str", "stp", "mem", "ato", "bsearch", "fdim", "modf", "frexp", "sincos"];
    let is_standard = stems.iter().any(|stem| name.starts_with(stem));
    (is_standard && DEFINITIONS.contains(&format!("lambda @LIB.{name}("))).then(|| name.to_owned())
}

fn link_in(graph: &mut Graph, wanted: &[(Node, String)], objects: Objects) {
    let outside = fresh_name(graph, Library::OUTSIDE);
    let head = match objects {
        Objects::AreKnown => "rvsdg 1 import @LIB.outside: fn(ptr) -> i1 no_read no_write no_io",
        Objects::AreUnknown => {
            "rvsdg 1 lambda @LIB.outside(%at: ptr) -> i1 { yield false, %mem, %io }"
        }
    };
    let source = DEFINITIONS
        .replace("rvsdg 1", head)
        .replace("LIB.outside", &outside)
        .replace("LIB.", &format!("{outside}."))
        .replace("SIZE", &format!("i{}", graph.types().layout().pointer_bits(0)));
    let added = text::append(graph, &source);
    for (import, name) in wanted {
        let is_it = |&node: &Node| {
            graph.symbol_name(node).strip_prefix(&outside) == Some(&format!(".{name}"))
        };
        let ty = |node: Node| graph.symbol(node).map(|symbol| symbol.ty);
        if let Some(own) = added.iter().copied().find(is_it).filter(|&own| ty(own) == ty(*import)) {
            graph.divert(graph.output(*import, 0), graph.output(own, 0));
        }
    }
    for &node in added.iter().rev() {
        if graph.users(graph.output(node, 0)).is_empty() {
            graph.remove_node(node);
        }
    }
}

/// A function that needs no loop.
#[derive(Clone, Copy)]
enum Formula {
    Identity,
    Abs,
    /// -1, 0 or 1, as the first operand is less than the second by this condition, the same or
    /// greater.
    Order(Condition),
    /// Whether a character is in one of these ranges.
    Class(&'static [RangeInclusive<char>]),
    /// The other case of the letters from this one on.
    Flip(char),
}

impl Formula {
    fn named(name: &str) -> Option<Formula> {
        use Formula::*;
        Some(match name.split('.').collect::<Vec<_>>()[..] {
            ["llvm", "expect" | "threadlocal" | "launder" | "strip" | "annotation", ..]
            | ["llvm", "ptr", "annotation", ..] => Identity,
            ["llvm", "scmp", ..] => Order(Condition::Slt),
            ["llvm", "ucmp", ..] => Order(Condition::Ult),
            ["abs" | "labs" | "llabs"] => Abs,
            ["toupper"] => Flip('a'),
            ["tolower"] => Flip('A'),
            ["isupper"] => Class(&['A'..='Z']),
            ["islower"] => Class(&['a'..='z']),
            ["isalpha"] => Class(&['A'..='Z', 'a'..='z']),
            ["isdigit"] => Class(&['0'..='9']),
            ["isalnum"] => Class(&['0'..='9', 'A'..='Z', 'a'..='z']),
            ["isxdigit"] => Class(&['0'..='9', 'A'..='F', 'a'..='f']),
            ["isspace"] => Class(&['\t'..='\r', ' '..=' ']),
            ["isblank"] => Class(&['\t'..='\t', ' '..=' ']),
            ["isprint"] => Class(&[' '..='~']),
            ["isgraph"] => Class(&['!'..='~']),
            ["iscntrl"] => Class(&['\0'..='\x1f', '\x7f'..='\x7f']),
            ["ispunct"] => Class(&['!'..='/', ':'..='@', '['..='`', '{'..='~']),
            _ => return None,
        })
    }

    /// The result of `call`, unless its types are not the function's.
    fn apply(self, graph: &mut Graph, call: Node, arguments: &[Value]) -> Option<Value> {
        let (&first, ty) = (arguments.first()?, graph.ty(graph.output(call, 0)));
        let (width, is_alike) = (graph.types().width(ty), graph.ty(first) == ty);
        let is_pair = arguments.len() == 2
            && graph.types().width(graph.ty(first)).is_some()
            && graph.ty(arguments[1]) == graph.ty(first);
        let mut logic = Logic::new(graph, graph.parent(call));
        logic.location = logic.graph.location(call);
        let is_within = |logic: &mut Logic, range: RangeInclusive<u32>| {
            let offset = logic.with(BinaryOp::Sub, first, *range.start());
            let last = logic.int(logic.width(first), range.end() - range.start());
            logic.compare(Condition::Ule, &offset, &last)
        };
        Some(match (self, width) {
            (Formula::Identity, _) if is_alike => first,
            (Formula::Abs, Some(_)) if is_alike => {
                logic.value(Op::Intrinsic(Intrinsic::Abs), &[first])
            }
            (Formula::Order(less), Some(width)) if is_pair => {
                let [above, below] =
                    [less.swapped(), less].map(|it| logic.compare(it, &first, &arguments[1]));
                let [above, below] = [above, below].map(|bit| logic.fit(bit, width));
                logic.op(BinaryOp::Sub, above, below)
            }
            (Formula::Class(ranges), Some(width)) if is_alike => {
                let test = |it: &RangeInclusive<char>| {
                    is_within(&mut logic, (*it.start()).into()..=(*it.end()).into())
                };
                let tests: Vec<Value> = ranges.iter().map(test).collect();
                let any = logic.tree(BinaryOp::Or, &tests)?;
                logic.fit(any, width)
            }
            (Formula::Flip(a), Some(_)) if is_alike => {
                let is_letter = is_within(&mut logic, a.into()..=u32::from(a) + 25);
                let flipped = logic.with(BinaryOp::Xor, first, b'a' ^ b'A');
                logic.choose(is_letter, flipped, first)
            }
            _ => return None,
        })
    }
}
