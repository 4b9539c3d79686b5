//! No pass on loops changes what random nests over two shared arrays compute.
//!
//! The subscripts often collide, so each pass meets nests that it may reshape and nests that it must
//! not. The loops count in many ways, to a constant or to a parameter.

use std::cell::RefCell;
use std::collections::BTreeMap;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rivus::ir::Graph;
use rivus::passes::{CostModel, Pipeline};
use rivus::text::print;

use crate::common::{parse, run, seeds};

const PASSES: [&str; 7] = [
    "carry",
    "distribute",
    "fuse",
    "interchange",
    "strip-mine",
    "unroll-and-jam",
    "unroll-partial",
];
const MODELS: [CostModel; 3] = [CostModel::Instructions, CostModel::Hardware, CostModel::Mpc];

/// The type, start, step, flag of the step and test of a loop. The last but one wraps around.
const COUNTERS: [(&str, i64, i64, &str, &str); 7] = [
    ("i64", 0, 1, "nsw", "slt"),
    ("i32", 0, 1, "nsw", "slt"),
    ("i32", -3, 3, "nsw", "sle"),
    ("i32", 40, -2, "nsw", "sgt"),
    ("i32", 2, 1, "nuw", "ult"),
    ("i8", 125, 1, "", "ne"),
    ("i64", 7, -1, "nsw", "ne"),
];

/// How a loop counts. Its bound is `%bound<name>`, or else a constant.
#[derive(Clone, Copy)]
struct Header {
    name: char,
    counter: usize,
    count: i64,
    is_constant: bool,
}

impl Header {
    fn bound(&self) -> i64 {
        let (_, start, step, _, test) = COUNTERS[self.counter];
        let end = start + step * self.count;
        match test {
            "sle" => end - 1,
            "sgt" => end + 1,
            "ne" => (end as i8).into(),
            _ => end,
        }
    }

    /// A loop around `body`, in which `%<index>` is how far it has come.
    fn around(&self, index: char, carried: &str, body: &str) -> String {
        let (ty, start, step, flag, test) = COUNTERS[self.counter];
        let (name, id) = (self.name, format!("%id_{index}"));
        let bound =
            if self.is_constant { self.bound().to_string() } else { format!("%bound{name}") };
        let promise = if flag.is_empty() { "" } else { "nsw" };
        let (widen, sign) = (if ty == "i64" { "" } else { "%t = sext %t to i64" }, step.signum());
        let theta = format!(
            "_, {carried} = theta [{id} = {ty} {start}, {carried}] {{
               %t = sub {promise} {id}, {start}  {widen}  %{index} = mul nsw %t, {sign}
               {body}
               {id} = add {flag} {id}, {step}  %more = icmp {test} {id}, {bound}  repeat %more
             }}\n"
        );
        match self.is_constant || index == 'i' {
            true => theta,
            false => format!(
                "{carried} = gamma %runs{name} case 0 {{ yield {carried} }}
                 case 1 {{ {theta} yield {carried} }}\n"
            ),
        }
    }
}

struct Writer {
    random: ChaCha8Rng,
    /// The factors of `%i` and `%j` in most subscripts.
    usual: [i64; 2],
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    fn header(&mut self, name: char, counts: &[i64]) -> Header {
        let (counter, count) = (self.random.random_range(0..COUNTERS.len()), self.pick(counts));
        Header { name, counter, count, is_constant: self.random.random() }
    }

    fn address(&mut self) -> String {
        let [i, j] = self.usual;
        let [x, y] = self.pick(&[[i, j], [i, j], [i, j], [i, j], [i, j], [0, j], [i, 0], [-1, j]]);
        let offset = 128 + self.pick(&[0, 0, 0, 0, 1, -1, i, -i, i - j, j - i, i + j]);
        let array = self.pick(&["a", "b"]);
        format!(
            "%x = mul nsw %i, {x}  %y = mul nsw %j, {y}  %x = add nsw %x, %y  %x = add nsw %x, {offset}
             %p = gep i64, @{array}, %x\n"
        )
    }

    fn statement(&mut self, has_io: bool) -> String {
        let load = self.address() + "%v, %mem = load i64, %p, %mem, %io  %v = add %v, %i\n";
        let statement = load
            + &match self.random.random_range(0..12) {
                0 => "%s = add %s, %v\n".to_owned(),
                1 => "%s = mul %s, 3  %s = add %s, %v\n".to_owned(),
                2 => {
                    "%s = add %s, %v\n".to_owned()
                        + &self.address()
                        + "%mem = store %p, %s, %mem, %io\n"
                }
                3 => "%mem, _ = call @bump(%v), %mem, %io\n".to_owned(),
                4 | 5 if has_io => "%mem, %io = call @rv_output(%v), %mem, %io\n".to_owned(),
                _ => {
                    self.address()
                        + "%v = mul %v, 3  %v = add %v, %j  %mem = store %p, %v, %mem, %io\n"
                }
            };
        let carried = if has_io { "%s, %mem, %io" } else { "%s, %mem" };
        match self.random.random_ratio(1, 8) {
            true => format!(
                "%odd = trunc %i to i1
                 {carried} = gamma %odd case 0 {{ yield {carried} }}
                 case 1 {{ {statement} yield {carried} }}\n"
            ),
            false => statement,
        }
    }

    fn statements(&mut self, counts: &[usize], has_io: bool) -> String {
        (0..self.pick(counts)).map(|_| self.statement(has_io)).collect()
    }

    /// One loop or a nest of two, with a sum of its own that ends up in `%total`.
    fn nest(&mut self, outer: Header, inner: Option<Header>) -> String {
        let has_io = self.random.random_ratio(1, 8);
        let carried = if has_io { "%s, %mem, %io" } else { "%s, %mem" };
        let mut body =
            self.statements(if inner.is_some() { &[1, 1, 2] } else { &[1, 1, 2, 3] }, has_io);
        if let Some(inner) = inner {
            let [ahead, behind] = [(); 2].map(|()| self.statements(&[0, 0, 0, 1], has_io));
            body = ahead + &inner.around('j', carried, &body) + &behind;
        }
        let start = self.pick(&["add %j, 1", "add %j, 2", "add %j, 3", "add %total, 1"]);
        let theta = outer.around('i', carried, &body);
        format!("%s = {start}  {theta}  %total = mul %total, 5  %total = add %total, %s\n")
    }
}

fn program(seed: u64) -> Graph {
    let mut writer = Writer { random: ChaCha8Rng::seed_from_u64(seed), usual: [0, 0] };
    let is_deep = writer.random.random_ratio(2, 3);
    writer.usual =
        writer.pick(if is_deep { &[[1, 16], [1, 16], [16, 1], [1, 1]] } else { &[[1, 0]] });
    let counts: &[i64] = if is_deep { &[1, 3, 4, 5, 5] } else { &[1, 5, 16, 17, 20, 32] };
    let headers = ['0', '1', '2'].map(|name| writer.header(name, counts));
    let nests = (0..3).map(|_| {
        let outer = headers[writer.pick(&[0, 0, 0, 0, 2])];
        writer.nest(outer, is_deep.then_some(headers[1]))
    });
    let nests: String = nests.collect();
    let list = |item: &dyn Fn(&Header, &str) -> String| {
        headers.each_ref().map(|it| item(it, COUNTERS[it.counter].0)).join(", ")
    };
    let parameters = list(&|it, ty| format!("%bound{0}: {ty}, %runs{0}: i1", it.name));
    let arguments = list(&|it, _| format!("{}, {}", it.bound(), !seed.is_multiple_of(16)));
    parse(&format!(
        "import @rv_output: fn(i64)
         delta @a: [360 x i64] = zero
         delta @b: [360 x i64] = zero
         lambda @bump(%v: i64) {{
           %p = gep i64, @a, i64 130  %x, %mem = load i64, %p, %mem
           %x = mul %x, 7  %x = add %x, %v  %mem = store %p, %x, %mem
           yield %mem, %io
         }}
         lambda @kernel({parameters}) -> i64 {{
           %total = const i64 0  %j = const i64 0
           {nests}
           yield %total, %mem, %io
         }}
         lambda @main() -> i64 {{
           _, %mem = theta [%i = i64 0, %mem] !loop \"pragma\" {{
             %x = mul %i, %i  %p = gep i64, @a, %i  %mem = store %p, %x, %mem
             %x = mul %x, %i  %p = gep i64, @b, %i  %mem = store %p, %x, %mem
             %i = add %i, 1  %more = icmp ult %i, 360  repeat %more
           }}
           %h, %mem, %io = call @kernel({arguments}), %mem, %io
           _, %h, %mem = theta [%i = i64 0, %h, %mem] !loop \"pragma\" {{
             %p = gep i64, @a, %i  %x, %mem = load i64, %p, %mem  %h = mul %h, 31  %h = add %h, %x
             %p = gep i64, @b, %i  %x, %mem = load i64, %p, %mem  %h = mul %h, 31  %h = add %h, %x
             %i = add %i, 1  %more = icmp ult %i, 360  repeat %more
           }}
           yield %h, %mem, %io
         }}
         export @main, @kernel, @a, @b"
    ))
}

/// What `passes` make of a graph, if they change its text.
fn reshaped((graph, text): (&Graph, &str), passes: &str, model: CostModel) -> Option<Graph> {
    let (mut after, pipeline) = (graph.clone(), passes.parse::<Pipeline>().unwrap());
    pipeline.cost_model(model).verify_each(true).run(&mut after).unwrap();
    (print(&after) != text).then_some(after)
}

#[test]
#[ignore = "slow"]
fn slow_reshaped_nests_compute_the_same() {
    let changes = RefCell::new(BTreeMap::<&str, u32>::new());
    seeds(100, |seed| {
        let mut graph = program(seed);
        super::optimize(&mut graph, "invariant, dne");
        let (text, expected) = (print(&graph), run(&graph));
        assert!(!expected.contains("error"), "{expected}");
        let all = PASSES.join(", cne, invariant, dne, ");
        for passes in PASSES.into_iter().chain([all.as_str()]) {
            let model = MODELS[[0, 0, 1, 1, 2][(seed % 5) as usize]];
            let Some(after) = reshaped((&graph, &text), passes, model) else { continue };
            assert_eq!(run(&after), expected, "{passes} for {model} on\n{text}");
            if let Some(name) = PASSES.into_iter().find(|&name| name == passes) {
                *changes.borrow_mut().entry(name).or_default() += 1;
            }
        }
    });
    let changes = changes.into_inner();
    assert!(PASSES.iter().all(|name| changes.get(name) >= Some(&4)), "too few: {changes:?}");
}
