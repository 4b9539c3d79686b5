//! Makes `main` the whole run: it calls the constructors, the old `main`, what was given to
//! `atexit`, and the destructors.

use super::{fresh_name, retire};
use crate::ir::{
    BuildError, Builder, Condition, Constant, Flags, Graph, Library, Node, NodeKind, Op, Refusal,
    SourceLine, Type, Value,
};

type Built<T = ()> = Result<T, BuildError>;

/// Changes nothing if there is no `main` or nothing to do around it, nor if it refuses.
pub(crate) fn around_main(graph: &mut Graph) -> Result<(), Refusal> {
    let is_defined = |&node: &Node| matches!(graph.kind(node), NodeKind::Lambda(_));
    let Some(main) = graph.find_symbol("main").filter(is_defined) else { return Ok(()) };
    let (before, after) = (graph.constructors()?, graph.destructors()?);
    let mut registrars = graph.symbol_nodes();
    registrars.retain(|&node| is_registrar(graph, node));
    if before.functions.is_empty() && after.functions.is_empty() && registrars.is_empty() {
        return Ok(());
    }
    graph.relink(|graph| {
        retire(graph, &[before.tables, after.tables].concat());
        let built = define_registrars(graph, &registrars)
            .and_then(|handlers| wrap(graph, main, &before.functions, handlers, &after.functions));
        built.expect("the types are checked, and the names are fresh");
    });
    Ok(())
}

fn wrap(
    graph: &mut Graph,
    main: Node,
    before: &[Node],
    handlers: Option<Value>,
    after: &[Node],
) -> Built {
    let (root, old) = (graph.root(), graph.output(main, 0));
    let exports: Vec<Value> = graph.results(root).collect();
    graph.retain_results(root, |index| exports[index] != old);
    let name = graph.intern(&fresh_name(graph, "main"));
    let symbol = graph.symbol_mut(main).expect("a function has a symbol");
    symbol.name = name;
    let ty = symbol.ty;
    let signature = graph.types().signature(ty).expect("it is a function").clone();
    let own = graph.arguments(graph.body(main)).iter();
    let is_used: Vec<bool> = own.map(|&it| !graph.users(it).is_empty()).collect();

    let line = graph.source_line(main);
    let mut builder = Builder::new(graph);
    locate(&mut builder, line.clone());
    let new = builder.function("main", &signature.params, signature.result, |b, params| {
        before.iter().try_for_each(|&constructor| call(b, constructor))?;
        let mut arguments = params.to_vec();
        for (argument, _) in arguments.iter_mut().zip(is_used).filter(|it| !it.1) {
            *argument = b.constant(b.graph().ty(*argument), Constant::Undef)?;
        }
        locate(b, line);
        let result = b.call(old, &arguments)?;
        let run_handlers =
            |b: &mut Builder| handlers.iter().try_for_each(|&it| b.call(it, &[]).map(drop));
        run_handlers(b)?;
        if !after.is_empty() {
            after.iter().try_for_each(|&destructor| call(b, destructor))?;
            run_handlers(b)?;
        }
        Ok(result)
    })?;
    builder.export(new)
}

fn call(b: &mut Builder, function: Node) -> Built {
    locate(b, b.graph().source_line(function));
    b.call(b.graph().output(function, 0), &[]).map(drop)
}

fn locate(b: &mut Builder, line: Option<SourceLine>) {
    if let Some(line) = line {
        b.locate(&line.file, line.line, line.column);
    }
}

/// Whether `node` imports `atexit(handler)` or `__cxa_atexit(handler, argument, library)`.
fn is_registrar(graph: &Graph, node: Node) -> bool {
    let signature = graph.symbol(node).and_then(|symbol| graph.types().signature(symbol.ty));
    Library::imported_by(graph, node) == Some(Library::AtExit)
        && signature.is_some_and(|it| {
            matches!(it.params[..], [Type::PTR] | [Type::PTR, Type::PTR, Type::PTR])
                && (it.result, it.variadic) == (Some(Type::I32), false)
        })
}

/// The pointers in an entry of the list of exit handlers. One of the two functions is null.
#[derive(Clone, Copy)]
enum Field {
    Next,
    Plain,
    WithArgument,
    Argument,
}

const FIELDS: [Field; 4] = [Field::Next, Field::Plain, Field::WithArgument, Field::Argument];

/// Replaces the imports by functions that add to a list. Returns the function that runs the list.
fn define_registrars(graph: &mut Graph, imports: &[Node]) -> Built<Option<Value>> {
    if imports.is_empty() {
        return Ok(None);
    }
    let [list, run] = ["atexit.list", "atexit.run"].map(|stem| fresh_name(graph, stem));
    let size = graph.types().size(Type::PTR) * FIELDS.len() as u64;
    let mut b = Builder::new(graph);
    let list = b.global(&list, Type::PTR, |b| b.constant(Type::PTR, Constant::Zero))?;
    let run = b.function(&run, &[], None, |b, _| run_handlers(b, list).map(|()| None))?;
    let ty = b.function_type(&[Type::I64], Some(Type::PTR))?;
    let known = b.graph().find_symbol(Library::EXIT_ENTRY).map(|it| b.graph().output(it, 0));
    let allocate = known.map_or_else(|| b.import(Library::EXIT_ENTRY, ty), Ok)?;
    for &import in imports {
        let name = fresh_name(graph, graph.symbol_name(import));
        let signature = graph.symbol(import).and_then(|it| graph.types().signature(it.ty));
        let params = signature.expect("it is a function").params.clone();
        let first_use = graph.line_of(import);
        let mut b = Builder::new(graph);
        locate(&mut b, first_use);
        let registrar = b.function(&name, &params, Some(Type::I32), |b, params| {
            let size = b.int(Type::I64, size.into())?;
            let entry = b.value(Op::Call(ty), &[allocate, size])?;
            let (next, null) = (b.load(Type::PTR, list)?, b.constant(Type::PTR, Constant::Zero)?);
            let values = match *params {
                [handler, argument, _] => [next, null, handler, argument],
                _ => [next, params[0], null, null],
            };
            for (which, value) in FIELDS.into_iter().zip(values) {
                field(b, entry, which).and_then(|address| b.store(address, value))?;
            }
            b.store(list, entry)?;
            b.int(Type::I32, 0).map(Some)
        })?;
        graph.divert(graph.output(import, 0), registrar);
        graph.remove_node(import);
    }
    Ok(Some(run))
}

/// Takes each entry off the list and calls its function, which may add more.
fn run_handlers(b: &mut Builder, list: Value) -> Built {
    let is_set = |b: &mut Builder, pointer: Value| {
        let null = b.constant(Type::PTR, Constant::Zero)?;
        b.compare(Condition::Ne, pointer, null)
    };
    let run_entry = |b: &mut Builder, entry: Value| {
        let mut load = |which| field(b, entry, which).and_then(|it| b.load(Type::PTR, it));
        let (next, plain) = (load(Field::Next)?, load(Field::Plain)?);
        let with_argument = [load(Field::WithArgument)?, load(Field::Argument)?];
        b.store(list, next)?;
        let is_plain = is_set(b, plain)?;
        b.gamma(is_plain, |b, arm| {
            let operands = if arm == 1 { &[plain][..] } else { &with_argument };
            let ty = b.function_type(&[Type::PTR][..operands.len() - 1], None)?;
            b.op(Op::Call(ty), Flags::empty(), operands)
        })
    };
    let repeated = b.theta(&[], |b, _| {
        let entry = b.load(Type::PTR, list)?;
        let goes_on = is_set(b, entry)?;
        b.gamma(goes_on, |b, arm| if arm == 1 { run_entry(b, entry) } else { Ok(Vec::new()) })?;
        Ok((goes_on, Vec::new()))
    });
    repeated.map(drop)
}

fn field(b: &mut Builder, entry: Value, which: Field) -> Built<Value> {
    let index = b.int(Type::I64, which as i128)?;
    b.value(Op::Gep(Type::PTR), &[entry, index])
}
