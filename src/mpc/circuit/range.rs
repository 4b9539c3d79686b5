//! Intervals of integers that a residue modulo 2^64 can stand for.

/// The integers from `lo` to `hi`. All of them fit an `i64`, or all fit a `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Range {
    pub lo: i128,
    pub hi: i128,
}

impl Range {
    /// Where products saturate. Many such bounds can still be added up.
    pub(super) const FAR: i128 = 1 << 100;
    pub(crate) const BIT: Range = Range { lo: 0, hi: 1 };
    /// What is left when a result outgrows the ring: its residue, read as signed.
    pub(crate) const ANY: Range = Range::of_type(64, true);

    pub(crate) const fn of_type(width: u32, signed: bool) -> Range {
        let lo = if signed { -(1 << (width - 1)) } else { 0 };
        Range { lo, hi: lo + ((1 << width) - 1) }
    }

    pub(crate) fn exactly(value: i128) -> Range {
        Range { lo: value, hi: value }
    }

    /// The range of a result that lies from `lo` to `hi`, and within `promise` if it is used.
    pub(crate) fn settle(lo: i128, hi: i128, promise: Option<Range>) -> Range {
        let exact = Range { lo, hi };
        let range = promise.and_then(|promise| exact.intersect(promise)).unwrap_or(exact);
        if range.fits(64, true) || range.fits(64, false) { range } else { Range::ANY }
    }

    /// The integer that a residue stands for.
    pub(crate) fn pick(self, residue: i64) -> i128 {
        if self.is_signed() { residue.into() } else { residue.cast_unsigned().into() }
    }

    pub(crate) fn hull(self, other: Range) -> Range {
        Range::settle(self.lo.min(other.lo), self.hi.max(other.hi), None)
    }

    pub(crate) fn intersect(self, other: Range) -> Option<Range> {
        let (lo, hi) = (self.lo.max(other.lo), self.hi.min(other.hi));
        (lo <= hi).then_some(Range { lo, hi })
    }

    pub(crate) fn is_within(self, other: Range) -> bool {
        other.lo <= self.lo && self.hi <= other.hi
    }

    pub(crate) fn fits(self, width: u32, signed: bool) -> bool {
        self.is_within(Range::of_type(width, signed))
    }

    /// That of `width` bits from `shift` up. All values wrap alike if both ends lie in one turn of
    /// the type.
    pub(crate) fn sliced(self, shift: u32, width: u32, signed: bool) -> Range {
        let (lo, hi, whole) = (self.lo >> shift, self.hi >> shift, Range::of_type(width, signed));
        let turn = |value: i128| (value - whole.lo) >> width << width;
        if turn(lo) == turn(hi) { Range { lo: lo - turn(lo), hi: hi - turn(lo) } } else { whole }
    }

    /// How many values there are above the least.
    pub(crate) fn steps(self) -> i128 {
        self.hi - self.lo
    }

    pub(crate) fn is_signed(self) -> bool {
        self.lo < 0
    }

    /// The bits that it takes to tell the values apart, at least 1.
    pub(crate) fn width(self) -> u32 {
        let magnitude = 128 - self.hi.max(!self.lo).leading_zeros();
        (magnitude + u32::from(self.is_signed())).max(1)
    }

    /// The least and greatest product. They saturate, far outside any range.
    pub(crate) fn times(self, other: Range) -> (i128, i128) {
        let corners = [self.lo, self.hi].map(|a| {
            [other.lo, other.hi].map(|b| a.saturating_mul(b).clamp(-Range::FAR, Range::FAR))
        });
        corners
            .as_flattened()
            .iter()
            .fold((Range::FAR, -Range::FAR), |(lo, hi), &corner| (lo.min(corner), hi.max(corner)))
    }
}
