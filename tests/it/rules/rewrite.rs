//! The pass `rewrite`: its cost models, a user's rules, and what it must never do.

use std::fmt::Write;

use rivus::generate::{self, Program};
use rivus::passes::{CostModel, Pipeline};
use rivus::text::print;

use super::proved;
use crate::common::{parse, project, run_with, seeds, snapshot};

const MODELS: [CostModel; 3] = [CostModel::Instructions, CostModel::Hardware, CostModel::Mpc];

fn pipeline() -> Pipeline {
    "cne, dne, rewrite, dne".parse::<Pipeline>().unwrap().verify_each(true)
}

/// The function that returns `%r`, before the pass and after it.
fn rewritten(rules: &str, body: &str) -> [String; 2] {
    let mut graph = parse(&format!(
        "lambda @f(%x: i8, %y: i8, %z: i8) -> i8 {{ {body} yield %r, %mem, %io }} export @f"
    ));
    "cne, dne".parse::<Pipeline>().unwrap().run(&mut graph).unwrap();
    let before = print(&graph);
    pipeline().rules(proved(rules)).run(&mut graph).unwrap();
    [before, print(&graph)]
}

#[test]
fn each_model_picks_its_own_form() {
    let text = std::fs::read_to_string(project("fixtures/rules/models.rvsdg")).unwrap();
    for model in MODELS {
        let mut graph = parse(&text);
        pipeline().cost_model(model).run(&mut graph).unwrap();
        snapshot("rules", &model.to_string(), &print(&graph));
    }
}

#[test]
fn every_model_keeps_behaviour() {
    seeds(16, |seed| {
        let Program { graph, inputs, .. } = generate::program(seed, &generate::Options::default());
        let expected = run_with(&graph, inputs.clone());
        for model in MODELS {
            let mut graph = graph.clone();
            pipeline().cost_model(model).run(&mut graph).unwrap();
            assert_eq!(run_with(&graph, inputs.clone()), expected, "{model}");
        }
    });
}

#[test]
fn a_users_rule_applies_at_its_type_in_any_order_of_operands() {
    let rule = |ty: &str| {
        format!(
            "%a = and {ty} %p, %q\n%o = or %p, %q\n%r = sub %a, %o\n=>\n%d = xor %p, %q\n%r = sub 0, %d"
        )
    };
    let body = "%a = and %x, %y %o = or %y, %x %r = sub %a, %o";
    assert!(rewritten(&rule("i8"), body)[1].contains("xor"));
    assert!(!rewritten(&rule("i16"), body)[1].contains("xor"));
}

#[test]
fn a_refinement_is_never_taken_backwards() {
    // The source is the cheaper side, and is poison where the target is not.
    let rule = "%r = shl nsw i8 %p, 2\n=>\n%d = add %p, %p\n%r = add %d, %d";
    let body = "%s = shl nsw %x, 2 %d = add %x, %x %t = add %d, %d %c = icmp eq %y, 0 %r = select %c, %s, %t";
    assert!(!rewritten(rule, body)[1].contains("nsw"));
}

#[test]
fn poison_stays_behind_the_select_that_shields_from_it() {
    let rule = "%c = icmp eq i8 %p, %q\n%o = or %p, %q\n%r = select %c, %p, %o\n=>\n%r = %o";
    let body =
        |flag: &str| format!("%c = icmp eq %x, %y %o = or {flag} %x, %y %r = select %c, %x, %o");
    assert!(!rewritten(rule, &body(""))[1].contains("select"));
    assert!(rewritten(rule, &body("disjoint"))[1].contains("select"));
}

#[test]
fn a_new_division_stands_where_the_old_ones_stood() {
    let [_, after] = rewritten("", "%q = udiv %x, %y, %io %p = mul %q, %y %r = sub %x, %p");
    assert!(after.contains("urem %x, %y, %io"), "{after}");
}

#[test]
fn rules_that_never_end_and_a_long_chain_stay_within_the_budget() {
    let rules = "%r = xor i8 %p, C\n=>\n%t = xor %p, C + 1\n%r = xor %t, C ^ C + 1";
    let mut body = "%v0 = add %x, %y".to_owned();
    (0..1000)
        .for_each(|n| write!(body, " %w{n} = xor %v{n}, 5 %v{} = mul %w{n}, %z", n + 1).unwrap());
    let [before, after] = rewritten(rules, &format!("{body} %r = add %v1000, %x"));
    assert_eq!(before, after);
}

#[test]
fn statistics_count_how_often_each_rule_fired() {
    let rules = "Name: mine\n%a = and i8 %p, %q\n%o = or %p, %q\n%r = sub %a, %o\n=>\n\
        %d = xor %p, %q\n%r = sub 0, %d\n\nName: unused\n%r = udiv i8 %p, 1\n=>\n%r = %p";
    let mut graph = parse(
        "lambda @f(%x: i8, %y: i8) -> i8 {
            %p = add %x, 0  %q = add %y, 0  %a = and %p, %q  %o = or %p, %q  %r = sub %a, %o
            yield %r, %mem, %io
        } export @f",
    );
    let pipeline = "fold, rewrite".parse::<Pipeline>().unwrap().rules(proved(rules));
    let statistics = pipeline.run(&mut graph).unwrap();
    assert_eq!(["add-zero", "mine", "unused"].map(|rule| statistics.rules[rule]), [2, 1, 0]);
    assert_eq!(Vec::from_iter(statistics.passes[0].rules.keys()), ["add-zero"]);
}
