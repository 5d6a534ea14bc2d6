//! Combines the elements under a sliding window.
//!
//! XLA's CPU backend takes a window over several axes one element at a time, but a window over one axis in vectors.

use super::window::Sliding;
use crate::hlo::WindowDim;
use crate::kernels::prelude::*;
use crate::kernels::tuning::MANY;

/// The longest side of a window whose shifts are stacked. XLA would split a longer reduction.
const MAX_STACKED_SIDE: i64 = 32;

impl Sliding {
    /// The sum under each position of the window.
    pub fn sums<'b>(&self, images: Value<'b>) -> Value<'b> {
        self.pooled(images, Reducer::Sum, images.scalar(0), false)
    }

    /// The greatest of the scalar `lowest` and the numbers under each position of the window. NaNs are passed over.
    pub fn maxima<'b>(&self, images: Value<'b>, lowest: Value<'b>) -> Value<'b> {
        if !images.element().is_float() {
            return self.pooled(images, Reducer::Max, lowest, false);
        }
        // XLA fuses nothing into a window, so removing the NaNs of stored images would take a pass of its own.
        self.pooled(images.gt(lowest).select(images, lowest), Reducer::Max, lowest, images.is_stored())
    }

    /// Combines `terms`, none of which `fill` changes. With `fuses`, XLA computes them within the first step.
    fn pooled<'b>(&self, terms: Value<'b>, reducer: Reducer, fill: Value<'b>, fuses: bool) -> Value<'b> {
        let (builder, is_plain) = (terms.builder(), self.is_plain(&[terms]));
        let axes: Axes = (0..self.window.len()).filter(|&axis| self.window[axis] != WindowDim::of(1)).collect();
        if is_plain && !self.is_padded() && axes.iter().all(|&axis| self.window[axis].size == self.input[axis]) {
            return terms.reduce_over(reducer, &axes).reshape(&self.output);
        }
        let combiner = builder.reducer(reducer, terms.element());
        let by_window = |part: &Self, terms| builder.reduce_window(&[terms], &[fill], &part.window, combiner)[0];
        if !is_plain || terms.count() < MANY {
            return by_window(self, terms);
        }
        let may_stack = |axis| self.layout.spatial().contains(&axis) && self.window[axis].size <= MAX_STACKED_SIDE;
        let stacked = axes.first().copied().filter(|&axis| fuses && axis + 1 < terms.rank() && may_stack(axis));
        axes.iter().fold(terms, |terms, &axis| match self.along(axis) {
            part if stacked == Some(axis) => {
                builder.reduce(&[part.stacked_shifts(part.pad(terms, fill))], &[fill], &[0], combiner)[0]
            }
            part => by_window(&part, terms),
        })
    }
}
