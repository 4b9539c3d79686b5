//! The passes that rest on what is known of values: their ranges, and how to compute them anew.

mod demand;
pub(super) mod narrow;
pub(super) mod remainders;
pub(super) mod remat;
pub(super) mod sccp;
