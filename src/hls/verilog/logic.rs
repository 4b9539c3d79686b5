//! Plain logic, as continuous assignments. Operands have equal widths, so none is widened.

use super::{Writer, range};
use crate::hls::timing::is_shift;
use crate::ir::{BinaryOp, CastOp, Condition, Constant, Node, Op, Value};

/// Poison and undefined values are 0.
pub(super) fn literal(width: u32, constant: &Constant) -> String {
    match constant {
        Constant::Bits(bits) if bits.to_u64().is_some_and(|small| small < 1024) => {
            format!("{width}'d{}", bits.to_big(false))
        }
        Constant::Bits(bits) => format!("{width}'h{:x}", bits.to_big(false)),
        _ => format!("{width}'d0"),
    }
}

/// A wire of `from` bits as `to` bits, with zeros above.
pub(super) fn extended(wire: &str, from: u32, to: u32) -> String {
    if from == to { wire.to_owned() } else { format!("{{{}'d0, {wire}}}", to - from) }
}

pub(super) fn product(a: &str, b: &str) -> String {
    format!("$signed({a}) * $signed({b})")
}

/// `amount` has so many bits.
pub(super) fn shift(op: BinaryOp, a: &str, amount: &str, bits: u32) -> String {
    let by = if bits > 32 { format!("{amount}[31:0]") } else { amount.to_owned() };
    match op {
        BinaryOp::Shl => format!("{a} << {by}"),
        BinaryOp::LShr => format!("{a} >> {by}"),
        _ => format!("$signed({a}) >>> {by}"),
    }
}

impl Writer<'_> {
    pub(super) fn product(&mut self, node: Node) {
        let [a, b] = [0, 1].map(|index| self.signal(self.graph.input(node, index)));
        emit!(self, "assign {} = {};", self.signal(self.graph.output(node, 0)), product(&a, &b));
    }

    pub(super) fn logic(&mut self, node: Node, op: &Op) {
        let (graph, output) = (self.graph, self.graph.output(node, 0));
        let expression = match op {
            Op::ExtractLane => self.table(node),
            &Op::Cast(cast, _) => {
                self.resized(graph.input(node, 0), self.width(output), cast == CastOp::SExt)
            }
            _ => match (op, &Vec::from_iter(graph.inputs(node).map(|it| self.signal(it)))[..]) {
                (&Op::Binary(op), [a, b]) => self.binary(node, op, a, b),
                (&Op::Compare(condition), [a, b]) => compare(condition, a, b),
                (Op::Select, [condition, yes, no]) => format!("{condition} ? {yes} : {no}"),
                (Op::Freeze, [a]) => a.clone(),
                (Op::Match(table), [key]) => {
                    let bits = self.width(output);
                    let case = |(case, arm): &(crate::ir::Int, u32)| {
                        format!(
                            "{key} == {}'d{} ? {bits}'d{arm} : ",
                            case.width(),
                            case.to_big(false)
                        )
                    };
                    format!(
                        "{}{bits}'d{}",
                        table.cases.iter().map(case).collect::<String>(),
                        table.default
                    )
                }
                _ => unreachable!(
                    "lowering leaves no {} at {:?}",
                    op.name(),
                    graph.source_line(node)
                ),
            },
        };
        emit!(self, "assign {} = {expression};", self.signal(output));
    }

    fn binary(&self, node: Node, op: BinaryOp, a: &str, b: &str) -> String {
        let (amount, bits) =
            (self.driver(self.graph.input(node, 1)), self.width(self.graph.input(node, 1)));
        match op {
            BinaryOp::Add => format!("{a} + {b}"),
            BinaryOp::Sub => format!("{a} - {b}"),
            BinaryOp::And => format!("{a} & {b}"),
            BinaryOp::Or => format!("{a} | {b}"),
            BinaryOp::Xor => format!("{a} ^ {b}"),
            _ if !is_shift(op) => unreachable!("products and quotients are spelled out"),
            _ if self.graph.constant(amount).is_none() => shift(op, a, b, bits),
            _ => {
                let by = self.graph.constant_bits(amount).map_or(Some(0), |it| it.to_u64());
                shift(op, a, &by.unwrap_or(u64::MAX).min(bits.into()).to_string(), 1)
            }
        }
    }

    /// `value` as so many bits.
    pub(super) fn resized(&mut self, value: Value, to: u32, is_signed: bool) -> String {
        let (from, mut a) = (self.width(value), self.signal(value));
        // Verilog cannot take bits of a number.
        if from != to && self.graph.constant(self.driver(value)).is_some() {
            a = self.let_wire("constant", from, &a);
        }
        match from {
            _ if to < from => format!("{a}[{}:0]", to - 1),
            _ if to == from || !is_signed => extended(&a, from, to),
            1 => format!("{{{to}{{{a}}}}}"),
            _ => format!("{{{{{}{{{a}[{}]}}}}, {a}}}", to - from, from - 1),
        }
    }

    /// A look-up in a constant table is a function of its index.
    fn table(&mut self, node: Node) -> String {
        let (graph, table, index) =
            (self.graph, self.driver(self.graph.input(node, 0)), self.graph.input(node, 1));
        let (bits, index_bits) = (self.width(graph.output(node, 0)), self.width(index));
        let name = self.names.numbered("table");
        emit!(self, "function {}{name}(input {}index);", range(bits), range(index_bits));
        emit!(self, "  case (index)");
        let lanes = graph
            .constant(table)
            .expect("a table is a constant")
            .elements(graph.types(), graph.ty(table));
        for (at, (_, lane)) in lanes.enumerate().take(1 << index_bits.min(31)) {
            emit!(self, "    {index_bits}'d{at}: {name} = {};", literal(bits, &lane));
        }
        emit!(self, "    default: {name} = {bits}'d0;");
        emit!(self, "  endcase");
        emit!(self, "endfunction");
        format!("{name}({})", self.signal(index))
    }
}

fn compare(condition: Condition, a: &str, b: &str) -> String {
    use Condition::*;
    let operator = match condition {
        Eq => "==",
        Ne => "!=",
        Ult | Slt => "<",
        Ule | Sle => "<=",
        Ugt | Sgt => ">",
        Uge | Sge => ">=",
    };
    match condition {
        Slt | Sle | Sgt | Sge => format!("$signed({a}) {operator} $signed({b})"),
        _ => format!("{a} {operator} {b}"),
    }
}
