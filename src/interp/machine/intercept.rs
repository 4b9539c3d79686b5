//! Hands an intercepted call to its hook.

use super::Machine;
use crate::interp::code::CallSite;
use crate::interp::error::{Error, ErrorKind, Result, fail};
use crate::interp::image::Image;
use crate::interp::intercept::Intercepted;
use crate::ir::Constant;

impl Machine<'_, '_> {
    pub(super) fn call_hook(&mut self, site: &CallSite, hook: usize) -> Result<(), Error> {
        let types = self.graph.types();
        let argument = |value| match types.bits(self.graph.ty(value)).map(|_| self.constant(value))
        {
            Some(Constant::Bits(bits)) => Ok(bits),
            Some(Constant::Poison | Constant::Undef) => {
                fail(ErrorKind::Poison, "an intercepted call is given poison or an undefined value")
            }
            _ => fail(ErrorKind::Unsupported, "an intercepted call can take only scalars"),
        };
        let arguments = self.arguments(site).map(argument).collect::<Result<_, Error>>()?;
        let result = self.hooks[hook](&mut Intercepted { arguments, memory: &mut self.memory })?;
        match (self.signature(site.ty).result, result) {
            (None, _) => {}
            (Some(ty), Some(bits)) if types.bits(ty) == Some(bits.width().into()) => {
                self.set_image(site.node, 0, &Image::of(types, ty, &Constant::Bits(bits)));
            }
            (Some(ty), _) => {
                return fail(ErrorKind::Trap, format!("the hook must give {}", types.display(ty)));
            }
        }
        Ok(())
    }
}
