//! The greatest and the least of floats, by comparisons.
//!
//! XLA's CPU backend takes up to 25 times as long to reduce with a `maximum` that passes NaNs on.

use super::{Builder, Combiner, IntoValue, Reducer, Value};
use crate::hlo::ElementType;

/// From this many elements, comparisons save enough time to pay for their instructions.
const FEWEST_COMPARED: i64 = 1 << 12;

impl Builder {
    /// The combiner for the greater of two numbers. If one is NaN, it gives either.
    pub(crate) fn greater(&self, element: ElementType) -> Combiner {
        self.pairwise("greater", element, Value::or_greater)
    }

    fn lesser(&self, element: ElementType) -> Combiner {
        self.pairwise("lesser", element, Value::or_lesser)
    }
}

impl<'b> Value<'b> {
    /// Each element, or the `other` where that is greater. A NaN stays, but never wins.
    pub(crate) fn or_greater(self, other: impl IntoValue<'b>) -> Self {
        let other = other.beside(self);
        other.gt(self).select(other, self)
    }

    /// Like [`or_greater`](Self::or_greater), where the `other` is less.
    pub(crate) fn or_lesser(self, other: impl IntoValue<'b>) -> Self {
        let other = other.beside(self);
        other.lt(self).select(other, self)
    }

    /// Like [`max_over`](Self::max_over), but with no promise about a result whose terms hold a NaN.
    pub(crate) fn peak_over(self, axes: &[usize]) -> Self {
        if self.repays_comparing(axes) { self.compared_over(Reducer::Max, axes) } else { self.max_over(axes) }
    }

    /// Whether this holds enough floats, along `axes` and in all, for comparisons to be worth their instructions.
    pub(crate) fn repays_comparing(self, axes: &[usize]) -> bool {
        self.element().is_float()
            && self.count() >= FEWEST_COMPARED
            && self.long_run(axes).is_some()
            && !self.is_constant()
    }

    /// The `Max` or the `Min` along `axes`. A second reduction finds the NaNs: one combiner for both is slow too.
    pub(super) fn extreme_over(self, reducer: Reducer, axes: &[usize]) -> Self {
        let any_nan = self.builder.pairwise("any_nan", self.element(), |old, new| new.is_nan().select(new, old));
        let nans = self.combined_over(any_nan, self.scalar(0), axes);
        nans.is_nan().select(nans, self.compared_over(reducer, axes))
    }

    fn compared_over(self, reducer: Reducer, axes: &[usize]) -> Self {
        let (builder, element) = (self.builder, self.element());
        let combiner = if reducer == Reducer::Max { builder.greater(element) } else { builder.lesser(element) };
        self.combined_over(combiner, self.scalar(reducer.identity(element)), axes)
    }
}
