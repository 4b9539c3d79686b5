//! Checkers that share no logic with the steps whose work they check.

mod allocation;
mod leak;
mod openings;
mod order;
mod scope;

pub(super) use self::allocation::check_allocation;
pub(super) use self::leak::check_masks;
pub(super) use self::openings::{check_owners, check_verification};
pub(super) use self::order::check_orders;
pub(super) use self::scope::check_scopes;
