//! What a register holds, among any number of parties.

use super::{Fault, Outcome};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cell {
    /// A secret of the ring, as three random summands.
    Shares([u64; 3]),
    /// A number that all parties have, or a word of bits.
    Common(u64),
    /// A number that one party has, and what the others have instead.
    Private { party: u32, own: u64, others: u64 },
    /// Each party's own number.
    Party,
}

impl Cell {
    /// `op` on what each party has. A clear operand of a secret one acts on every summand.
    #[inline]
    pub(super) fn zip(self, other: Cell, op: fn(u64, u64) -> u64) -> Outcome<Cell> {
        Ok(match (self, other) {
            (Cell::Common(a), Cell::Common(b)) => Cell::Common(op(a, b)),
            (Cell::Shares(a), Cell::Shares(b)) => {
                Cell::Shares([0, 1, 2].map(|at| op(a[at], b[at])))
            }
            (Cell::Shares(a), b) => {
                let b = b.common()?;
                Cell::Shares(a.map(|a| op(a, b)))
            }
            (Cell::Private { party, .. }, _) | (_, Cell::Private { party, .. }) => {
                let ([a, other_a], [b, other_b]) = (self.around(party)?, other.around(party)?);
                Cell::Private { party, own: op(a, b), others: op(other_a, other_b) }
            }
            _ => return Err(Fault::Malformed("it computes with a party's number")),
        })
    }

    /// 1 at the parties where the two are equal, and 0 at the others.
    pub(super) fn equals(self, other: Cell) -> Outcome<Cell> {
        match (self, other) {
            (Cell::Party, Cell::Common(party)) => {
                Ok(Cell::Private { party: party as u32, own: 1, others: 0 })
            }
            _ => self.zip(other, |a, b| (a == b).into()),
        }
    }

    /// What `party` has, and what all others have.
    pub(super) fn around(self, party: u32) -> Outcome<[u64; 2]> {
        match self {
            Cell::Private { party: owner, own, others } if owner == party => Ok([own, others]),
            _ => self.common().map(|value| [value; 2]),
        }
    }

    /// The clear value that all parties must agree on.
    #[inline]
    pub(super) fn common(self) -> Outcome<u64> {
        match self {
            Cell::Common(value) => Ok(value),
            _ => Err(Fault::Malformed("it treats a private value as public")),
        }
    }

    /// The summands of a secret, or those that a common value is shared as.
    #[inline]
    pub(super) fn shares(self) -> Outcome<[u64; 3]> {
        match self {
            Cell::Shares(shares) => Ok(shares),
            _ => self.common().map(|value| [value, 0, 0]),
        }
    }
}
