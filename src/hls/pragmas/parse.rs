//! Reads the words of a pragma, in the old syntax of Vitis HLS and in the new.

use super::directive::*;
use super::options::{Options, Parsed};
use crate::llvm::Pragma;

type Reader = fn(&mut Options) -> Parsed<Directive>;

/// Each pragma by its name, and whether it must name a variable.
const READERS: [(&str, bool, Reader); 14] = [
    ("interface", false, interface),
    ("pipeline", false, pipeline),
    ("unroll", false, unroll),
    ("loop_tripcount", false, tripcount),
    ("dependence", false, dependence),
    ("array_partition", true, |options| split(options).map(Directive::Partition)),
    ("array_reshape", true, |options| split(options).map(Directive::Reshape)),
    ("stream", true, stream),
    ("bind_storage", true, storage),
    ("dataflow", false, dataflow),
    ("inline", false, inline),
    ("allocation", false, allocation),
    ("bind_op", true, operator),
    ("resource", true, resource),
];

/// The other pragmas of Vitis HLS.
const OTHERS: &str = "aggregate alias array_map array_stencil cache data_pack disaggregate \
    expression_balance function_instantiate latency loop_flatten loop_merge occurrence performance \
    protocol reset shared stable top";

/// What a pragma asks for, and of which variable.
pub(super) struct Request<'a> {
    pub directive: Directive,
    pub variable: Option<&'a str>,
}

/// `pragma` in the function with this symbol. It is nothing if its condition is false there.
pub(super) fn parse<'a>(pragma: &'a Pragma, function: &'a str) -> Parsed<Option<Request<'a>>> {
    let mut options = Options::new(pragma, function);
    if options.integer("if")? == Some(0) {
        return Ok(None);
    }
    let name = options.bare().ok_or("it is empty")?;
    let (_, has_variable, read) =
        READERS.iter().find(|it| it.0 == name).ok_or_else(|| unknown(name))?;
    let variable = match has_variable {
        true => Some(options.needed("variable")?),
        false => (name == "dependence").then(|| options.text("variable")).flatten(),
    };
    let directive = read(&mut options)?;
    options.finish().map(|()| Some(Request { directive, variable }))
}

fn unknown(name: &str) -> String {
    if OTHERS.split(' ').any(|it| it == name) {
        return format!("rivus does not follow `{name}`");
    }
    let distance = |known: &&str| strsim::osa_distance(name, known);
    let nearest = READERS.iter().map(|it| it.0).min_by_key(distance);
    let hint = nearest.filter(|it| distance(it) <= name.len().div_ceil(3));
    let hint = hint.map(|it| format!("; did you mean `{it}`?")).unwrap_or_default();
    format!("there is no pragma `{name}`{hint}")
}

fn interface(options: &mut Options) -> Parsed<Directive> {
    options.ignore(&["register"]);
    let mode = options.text("mode").or_else(|| options.bare()).ok_or("it names no mode")?;
    let port = options.needed("port")?.to_owned();
    options.ignore_rest();
    Ok(Directive::Interface { mode: mode.to_lowercase(), port })
}

fn pipeline(options: &mut Options) -> Parsed<Directive> {
    // Every loop drains by itself, and takes its next start while it does.
    options.ignore(&["rewind", "enable_flush", "style"]);
    let interval = options.number("II", 1)?;
    if interval > Some(MOST_INTERVAL) {
        return Err(format!("an interval is at most {MOST_INTERVAL}"));
    }
    Ok(Directive::Pipeline(if options.flag("off")? {
        Pipelining::Off
    } else {
        Pipelining::On(interval)
    }))
}

fn unroll(options: &mut Options) -> Parsed<Directive> {
    // A test is left out wherever the count shows that it can be, and nowhere else.
    options.ignore(&["skip_exit_check", "complete", "partial"]);
    let factor = options.number("factor", 0)?.filter(|&it| it > 0);
    Ok(Directive::Unroll(if options.flag("off")? { Some(1) } else { factor }))
}

fn tripcount(options: &mut Options) -> Parsed<Directive> {
    let (least, most) = (options.number("min", 0)?, options.number("max", 0)?);
    let middle = match (least, most) {
        (Some(least), Some(most)) if least > most => return Err("`min` is above `max`".into()),
        (Some(least), Some(most)) => Some(least.midpoint(most)),
        _ => most.or(least),
    };
    let usual = options.number("avg", 0)?.or(middle).ok_or("it names no count")?;
    Ok(Directive::Tripcount(usual.into()))
}

fn dependence(options: &mut Options) -> Parsed<Directive> {
    options.choice("class", &["array", "pointer"])?;
    let is_within = options.choice("type", &["inter", "intra"])? == Some("intra");
    let direction = options.choice("direction", &["raw", "war", "waw"])?;
    let distance = options.number("distance", 1)?;
    let dependent = options.choice("dependent", &["true", "false"])?;
    let is_dependent = dependent.map_or(distance.is_some(), |it| it == "true");
    Ok(Directive::Dependence(match (is_dependent, is_within) {
        _ if direction.is_some_and(|it| it != "raw") => Promise::Nothing,
        (false, true) => Promise::Within,
        (false, false) => Promise::Across(None),
        (true, false) if distance > Some(1) => Promise::Across(distance),
        (true, _) => Promise::Nothing,
    }))
}

fn split(options: &mut Options) -> Parsed<Split> {
    let style = options.choice("type", &["cyclic", "block", "complete"])?;
    let factor = options.number("factor", 1)?.ok_or("it names no factor");
    let style = match style {
        _ if options.flag("off")? => Style::Cyclic(1),
        Some("cyclic") => Style::Cyclic(factor?),
        Some("block") => Style::Block(factor?),
        _ => Style::Complete,
    };
    Ok(Split { style, dimension: options.number("dim", 0)?.unwrap_or(1) })
}

fn stream(options: &mut Options) -> Parsed<Directive> {
    options.ignore(&["dim"]);
    let style = options.choice("type", &["fifo", "pipo"])?;
    let is_queue = !options.flag("off")? && style != Some("pipo");
    Ok(Directive::Stream(Stream { is_queue, depth: options.number("depth", 1)? }))
}

fn storage(options: &mut Options) -> Parsed<Directive> {
    let [kind, medium] = ["type", "impl"].map(|key| options.text(key).map(str::to_lowercase));
    stored(options, kind.as_deref(), medium.as_deref())
}

fn stored(options: &mut Options, kind: Option<&str>, medium: Option<&str>) -> Parsed<Directive> {
    if options.integer("latency")?.is_some_and(|it| it != 1 && it != -1) {
        return Err("a memory on the chip answers in 1 cycle".into());
    }
    let ports = match kind {
        Some("ram_1p" | "rom_1p") => Some(Ports::One),
        Some("ram_s2p") => Some(Ports::Simple),
        Some("ram_2p" | "ram_t2p" | "rom_2p") => Some(Ports::Two),
        None | Some("ram" | "rom" | "fifo") => None,
        Some(other) => return Err(format!("rivus has no storage of the type `{other}`")),
    };
    let medium = match medium {
        Some("bram") => Some(Medium::Blocks),
        Some("lutram" | "srl") => Some(Medium::Luts),
        Some("register" | "registers") => Some(Medium::Registers),
        None | Some("auto" | "memory") => None,
        Some(other) => return Err(format!("rivus builds no memory of `{other}`")),
    };
    Ok(Directive::Storage(Storage { medium, ports }))
}

fn dataflow(options: &mut Options) -> Parsed<Directive> {
    options.ignore(&["disable_start_propagation"]);
    Ok(Directive::Dataflow)
}

fn inline(options: &mut Options) -> Parsed<Directive> {
    options.ignore(&["self", "on"]);
    Ok(Directive::Inline(match (options.flag("off")?, options.flag("recursive")?) {
        (true, _) => Inlining::Off,
        (false, true) => Inlining::Recursive,
        (false, false) => Inlining::On,
    }))
}

fn allocation(options: &mut Options) -> Parsed<Directive> {
    let is_function =
        options.choice("type", &["function", "operation", "core"])? == Some("function");
    let names = options.needed("instances")?.trim_matches('"');
    // The commas in the arguments of a template part no names.
    let names =
        names.split('<').next().unwrap_or(names).split([',', ' ']).filter(|it| !it.is_empty());
    let resources = names.map(|name| match is_function {
        true => Resource::Function(name.rsplit(':').next().unwrap_or(name).to_owned()),
        false => Resource::Operation(name.to_lowercase()),
    });
    let limit = options.number("limit", 1)?.ok_or("it names no limit")?;
    Ok(Directive::Allocation(resources.collect(), limit))
}

fn operator(options: &mut Options) -> Parsed<Directive> {
    let operation = options.needed("op")?.to_lowercase();
    let media = ["auto", "fabric", "dsp", "meddsp", "fulldsp", "maxdsp", "primitivedsp"];
    let is_dsp =
        options.choice("impl", &media)?.filter(|&it| it != "auto").map(|it| it != "fabric");
    operated(options, operation, is_dsp)
}

fn operated(options: &mut Options, operation: String, is_dsp: Option<bool>) -> Parsed<Directive> {
    // -1 leaves it to the tool.
    let latency = options.integer("latency")?.filter(|&it| it >= 0);
    let latency = latency.map(|it| u32::try_from(it).unwrap_or(u32::MAX));
    Ok(Directive::Operator(Operator { operation, is_dsp, latency }))
}

/// What Vivado HLS had in the place of `bind_storage` and `bind_op`.
fn resource(options: &mut Options) -> Parsed<Directive> {
    let core = options.needed("core")?.to_lowercase();
    match (&*core, core.match_indices('_').nth(1)) {
        ("mul" | "mulns", _) => operated(options, "mul".into(), None),
        ("mul_lut", _) => operated(options, "mul".into(), Some(false)),
        ("dsp48", _) => operated(options, "mul".into(), Some(true)),
        _ if !core.starts_with("ram") && !core.starts_with("rom") => {
            Err(format!("rivus has no core `{core}`"))
        }
        (_, Some((at, _))) => stored(options, Some(&core[..at]), Some(&core[at + 1..])),
        (_, None) => stored(options, Some(&core), None),
    }
}
