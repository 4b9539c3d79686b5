//! `printf`, `puts` and `putchar`, of public values.

use super::value::Val;
use super::{Flow, Stop, Unfolder};
use crate::ir::{Int, Type};
use crate::mpc::circuit::{Op, Word};

impl Unfolder<'_> {
    pub(super) fn print_call(&mut self, name: &str, arguments: &[Val]) -> Flow<()> {
        if self.lanes.are_open() {
            return Err(Stop::Scalar("it prints text"));
        }
        self.refuse_secret_condition(name, "make the condition public with `rv_reveal`")?;
        if self
            .graph
            .outputs(self.node)
            .iter()
            .any(|&it| !self.graph.ty(it).is_state() && !self.graph.users(it).is_empty())
        {
            return Err(self.unsupported(&format!("using the result of `{name}`")));
        }
        match (name, arguments) {
            ("puts", _) => self.print_format(b"%s\n", arguments),
            ("putchar", _) => self.print_format(b"%c", arguments),
            (_, [format, values @ ..]) => {
                self.text(format).and_then(|it| self.print_format(&it, values))
            }
            _ => Err(self.trap(format!("`{name}` has no format"))),
        }
    }

    fn print_format(&mut self, mut format: &[u8], values: &[Val]) -> Flow<()> {
        let mut values = values.iter();
        while let Some(at) = format.iter().position(|&byte| byte == b'%') {
            self.print_text(&format[..at]);
            let is_letter = |byte: &u8| b"%diouxXcspnaAeEfFgG".contains(byte);
            let length =
                format[at + 1..].iter().position(is_letter).map_or(format.len() - at, |it| it + 2);
            let (conversion, rest) = format[at..].split_at(length);
            format = rest;
            match conversion {
                b"%%" => self.print_text(b"%"),
                _ => {
                    let value =
                        values.next().ok_or_else(|| self.trap("`printf` lacks an argument"))?;
                    self.print_value(conversion, value)?;
                }
            }
        }
        self.print_text(format);
        Ok(())
    }

    fn print_value(&mut self, conversion: &[u8], value: &Val) -> Flow<()> {
        let width =
            match (&conversion[1..conversion.len().max(2) - 1], conversion[conversion.len() - 1]) {
                (b"", b's') => return self.text(value).map(|text| self.print_text(&text)),
                (b"", b'c') if let Some(code) = value.known().and_then(Int::to_i64) => {
                    self.print_text(&[code as u8]);
                    return Ok(());
                }
                (b"hh", b'd' | b'i' | b'u') => 8,
                (b"h", b'd' | b'i' | b'u') => 16,
                (b"", b'd' | b'i' | b'u') => 32,
                (b"l" | b"z" | b"t", b'd' | b'i' | b'u') => {
                    self.graph.types().layout().pointer_bits(0)
                }
                (b"ll" | b"j", b'd' | b'i' | b'u') => 64,
                _ => {
                    return Err(self.refuse(
                    format!("the parties cannot print `{}` here", conversion.escape_ascii()),
                    "they print `%d` and `%u` of any size with no width, and text that is known at \
                     compile time; `rv_output_real` prints a real",
                ));
                }
            };
        let word = self.exact(value, width, !conversion.ends_with(b"u"))?;
        if !self.circuit[word].public {
            return Err(
                self.refuse("`printf` is given a secret", "make it public with `rv_reveal`")
            );
        }
        self.print_number(word);
        Ok(())
    }

    /// The machine prints signed numbers, so the last digit of a greater one goes by itself.
    fn print_number(&mut self, mut word: Word) {
        let circuit = &mut self.circuit;
        if !circuit[word].range.fits(64, true) {
            let (half, five) = (circuit.slice(word, 1, 63, false), circuit.constant(5));
            let (tens, _) = circuit.divide(half, five);
            let is_long = circuit.less(Word::ZERO, tens);
            [Op::If(is_long, None), Op::Digits(tens), Op::EndIf]
                .into_iter()
                .for_each(|op| circuit.statement(op));
            word = circuit.linear(0, &[(1, word), (-10, tens)], None);
        }
        circuit.statement(Op::Digits(word));
    }

    fn print_text(&mut self, text: &[u8]) {
        if !text.is_empty() {
            self.circuit.statement(Op::Text(text.into()));
        }
    }

    /// The string at `address`, which must be known at compile time.
    pub(super) fn text(&mut self, address: &Val) -> Flow<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            let at = self.displace(address, text.len() as i64)?;
            match self.load(&at, Type::I8)?.known().and_then(Int::to_u64) {
                Some(0) => return Ok(text),
                Some(byte) => text.push(byte as u8),
                None => return Err(self.unsupported("text that is not known at compile time")),
            }
        }
    }
}
