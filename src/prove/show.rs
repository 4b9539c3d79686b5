//! Inputs and values, as a counterexample gives them.

use std::fmt::Write;

use crate::interp::{Argument, Image, Trial};
use crate::ir::{Constant, FloatKind, Graph, Node, Type, TypeKind, Types};

/// How many bytes of a block or a text a message shows.
pub(super) const MOST_SHOWN: usize = 64;

pub(super) fn show_inputs(graph: &Graph, function: Node, trial: &Trial) -> Vec<String> {
    let values = graph.arguments(graph.body(function));
    let mut inputs = Vec::new();
    for (index, (argument, &value)) in trial.arguments.iter().zip(values).enumerate() {
        let name = graph.name(value).map_or(index.to_string(), |name| graph.text(name).to_owned());
        let shown = match argument {
            Argument::Poison => "poison".to_owned(),
            &Argument::Pointer(block, 0) => block_name(block, None),
            &Argument::Pointer(block, offset) => format!("{} + {offset}", block_name(block, None)),
            Argument::Bytes(bytes) => show(graph.types(), graph.ty(value), &known(bytes)),
        };
        inputs.push(format!("%{name} = {shown}"));
    }
    for (index, block) in trial.blocks.iter().enumerate().filter(|it| !it.1.bytes.is_empty()) {
        let mut text = format!(
            "{} holds {}",
            block_name(index, block.name.as_deref()),
            show_bytes(&known(&block.bytes))
        );
        for &(at, to) in &block.links {
            _ = write!(text, ", with {} at byte {at}", block_name(to, None));
        }
        inputs.push(text);
    }
    let answers = trial.run(graph, Some(function)).0.map(|it| it.answers).unwrap_or_default();
    inputs.extend(answers);
    inputs
}

pub(super) fn show(types: &Types, ty: Type, image: &Image) -> String {
    if types.bits(ty).is_none() || types.lanes(ty).0.is_some() {
        return show_bytes(image);
    }
    match (image.constant(types, ty), types.kind(ty)) {
        (Constant::Poison, _) => "poison".to_owned(),
        (Constant::Undef, _) => "an undefined value".to_owned(),
        (Constant::Bits(bits), TypeKind::Pointer(_)) if !bits.is_zero() => {
            format!("a pointer ({:04x})", bits.to_u64().unwrap_or(0) as u16)
        }
        (Constant::Bits(bits), TypeKind::Int(1)) => (!bits.is_zero()).to_string(),
        (Constant::Bits(_), TypeKind::Float(FloatKind::Float)) => {
            format!("{:?}", f32::from_bits(image.word(0, 4).bits as u32))
        }
        (Constant::Bits(_), TypeKind::Float(FloatKind::Double)) => {
            format!("{:?}", f64::from_bits(image.word(0, 8).bits))
        }
        (Constant::Bits(bits), kind) if !matches!(kind, TypeKind::Pointer(_)) => bits.to_string(),
        _ => "null".to_owned(),
    }
}

fn known(bytes: &[u8]) -> Image {
    Image { bytes: bytes.to_vec(), unknown: vec![0; bytes.len()] }
}

fn block_name(index: usize, name: Option<&str>) -> String {
    name.map_or_else(|| format!("block {index}"), |name| format!("@{name}"))
}

/// In hexadecimal, four bytes to a group. `pp` is poison, and `uu` undefined.
pub(super) fn show_bytes(image: &Image) -> String {
    let mut text = String::new();
    for (at, (&byte, &unknown)) in
        image.bytes.iter().zip(&image.unknown).enumerate().take(MOST_SHOWN)
    {
        text.extend((at > 0 && at % 4 == 0).then_some(' '));
        match (unknown, byte & unknown) {
            (0, _) => _ = write!(text, "{byte:02x}"),
            (_, 0) => text.push_str("uu"),
            _ => text.push_str("pp"),
        }
    }
    if image.len() > MOST_SHOWN { format!("{text} ... ({} bytes)", image.len()) } else { text }
}
