//! The functions of `rivus.h`, in the clear.

use super::Call;
use super::format::show_real;
use crate::interp::code::CallSite;
use crate::interp::error::{Error, ErrorKind, Result, fail};
use crate::interp::machine::Machine;
use crate::ir::{Builtin, Notation};

impl Machine<'_, '_> {
    pub(in crate::interp::machine) fn call_builtin(
        &mut self,
        site: &CallSite,
        name: &str,
        builtin: Builtin,
    ) -> Result {
        let mut call = Call { machine: self, site, name, added: 0..0 };
        match builtin {
            Builtin::Input { width, signed, notation } => {
                let (party, inputs) = (party(&call)?, &mut call.machine.inputs);
                let value = inputs.read_bits(party, width, signed, notation);
                call.give(value.map_err(|error| Error::new(ErrorKind::Input, error.to_string()))?)
            }
            Builtin::Reveal => call.give(call.arg(0)?),
            Builtin::Output(Notation::Integer) => output(&mut call, 0),
            Builtin::Output(notation) => {
                let value = match (call.arg(0)?, notation) {
                    (bits, Notation::Fixed(point)) => {
                        bits.cast_signed() as f64 / (1u64 << point) as f64
                    }
                    (bits, _) => f64::from_bits(bits),
                };
                Ok(writeln!(call.machine.out, "{}", show_real(value)).map_err(Error::output)?)
            }
            Builtin::OutputTo => party(&call).and_then(|_| output(&mut call, 1)),
            Builtin::LoopBound => check_bound(&call),
        }
    }
}

fn party(call: &Call) -> Result<u32> {
    let party = call.signed(0)?;
    party.try_into().or_else(|_| fail(ErrorKind::Input, format!("there is no party {party}")))
}

fn output(call: &mut Call, index: usize) -> Result {
    let value = call.signed(index)?;
    Ok(writeln!(call.machine.out, "{value}").map_err(Error::output)?)
}

fn check_bound(call: &Call) -> Result {
    let (bound, machine) = (call.signed(0)?, &call.machine);
    match call.site.iteration.map(|slot| machine.stack[machine.frame().base + slot as usize].bits) {
        Some(iteration) if iteration as i64 > bound => {
            fail(ErrorKind::LoopBound, format!("the loop runs past its `rv_loop_bound({bound})`"))
        }
        _ => Ok(()),
    }
}
