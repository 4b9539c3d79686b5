//! Plain logic, as continuous assignments. Operands have equal widths, so none is widened.

use super::{Writer, range};
use crate::ir::{BinaryOp, CastOp, Condition, Constant, Node, Op};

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

impl Writer<'_> {
    pub(super) fn logic(&mut self, node: Node, op: &Op) {
        let (graph, output) = (self.graph, self.graph.output(node, 0));
        let expression = match op {
            Op::ExtractLane => self.table(node),
            &Op::Cast(cast, _) => self.cast(node, cast),
            _ => match (op, &self.inputs(node)[..]) {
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
        let amount = self.graph.input(node, 1);
        let by = match self.graph.constant_bits(self.driver(amount)) {
            Some(bits) => {
                bits.to_u64().unwrap_or(u64::MAX).min(self.width(amount).into()).to_string()
            }
            None if self.width(amount) > 32 && !b.contains('\'') => format!("{b}[31:0]"),
            None => b.to_owned(),
        };
        match op {
            BinaryOp::Add => format!("{a} + {b}"),
            BinaryOp::Sub => format!("{a} - {b}"),
            BinaryOp::Mul => format!("{a} * {b}"),
            BinaryOp::And => format!("{a} & {b}"),
            BinaryOp::Or => format!("{a} | {b}"),
            BinaryOp::Xor => format!("{a} ^ {b}"),
            BinaryOp::Shl => format!("{a} << {by}"),
            BinaryOp::LShr => format!("{a} >> {by}"),
            BinaryOp::AShr => format!("$signed({a}) >>> {by}"),
            _ => unreachable!("divisions are spelled out"),
        }
    }

    fn cast(&mut self, node: Node, cast: CastOp) -> String {
        let input = self.graph.input(node, 0);
        let (from, to) = (self.width(input), self.width(self.graph.output(node, 0)));
        let mut a = self.signal(input);
        // Verilog cannot take bits of a number.
        if self.graph.constant(self.driver(input)).is_some() {
            a = self.let_wire("constant", from, &a);
        }
        match cast {
            CastOp::Trunc => format!("{a}[{}:0]", to - 1),
            CastOp::SExt if from == 1 => format!("{{{to}{{{a}}}}}"),
            CastOp::SExt => format!("{{{{{}{{{a}[{}]}}}}, {a}}}", to - from, from - 1),
            _ => extended(&a, from, to),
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
