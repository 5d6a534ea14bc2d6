//! Combines the elements under a sliding window.
//!
//! XLA's CPU backend takes a window of several axes one element at a time, but a short reduction in vectors.

use super::window::Sliding;
use crate::hlo::WindowDim;
use crate::kernels::prelude::*;
use crate::kernels::tuning::{LANES, MANY};

/// The largest window, in elements, that is taken in one step.
const MAX_AREA: i64 = 9;

/// The longest side of a window that is taken axis by axis. XLA would split a longer reduction.
const MAX_SIDE: i64 = 32;

/// The ways to spell one step.
#[derive(Clone, Copy)]
enum Spelling {
    /// A `reduce-window`, into which XLA fuses nothing.
    Window,
    /// A reduction of the shifted images, into which XLA fuses what made them.
    Stack,
    /// An instruction for each shifted image.
    Chain,
}

impl Sliding {
    /// The sum under each position of the window.
    pub fn sums<'b>(&self, images: Value<'b>) -> Value<'b> {
        self.pooled(images, images, Reducer::Sum, images.scalar(0))
    }

    /// The greatest of the scalar `lowest` and the numbers under each position of the window. NaNs are passed over.
    pub fn maxima<'b>(&self, images: Value<'b>, lowest: Value<'b>) -> Value<'b> {
        let numbers = if images.element().is_float() { images.gt(lowest).select(images, lowest) } else { images };
        self.pooled(images, numbers, Reducer::Max, lowest)
    }

    /// Combines `terms`, which cost next to nothing beyond the `images` that they come from. `fill` changes none.
    fn pooled<'b>(&self, images: Value<'b>, terms: Value<'b>, reducer: Reducer, fill: Value<'b>) -> Value<'b> {
        let (builder, axes) = (images.builder(), self.moving_axes());
        let is_global = !self.is_padded() && axes.iter().all(|&axis| self.window[axis].size == self.input[axis]);
        if is_global && self.is_plain(&[images]) {
            return terms.reduce_over(reducer, &axes).reshape(&self.output);
        }
        let combiner = builder.reducer(reducer, images.element());
        let reduce = |stack| builder.reduce(&[stack], &[fill], &[0], combiner)[0];
        self.steps(images).into_iter().fold(terms, |terms, (step, spelling)| match spelling {
            Spelling::Window => builder.reduce_window(&[terms], &[fill], &step.window, combiner)[0],
            Spelling::Stack if step.recomputes(images) => reduce(step.stacked_shifts_of_stored(terms, fill, reducer)),
            Spelling::Stack => reduce(step.stacked_shifts(terms, fill)),
            Spelling::Chain => step.shifts(terms, fill).reduce(|old, new| reducer.combine(old, new)).unwrap_or(terms),
        })
    }

    /// Windows that amount to this one when they are taken in turn.
    fn steps(&self, images: Value<'_>) -> Vec<(Self, Spelling)> {
        let is_spatial = self.window[self.layout.feature()] == WindowDim::of(1);
        let is_short = self.window.iter().all(|dim| dim.size <= MAX_SIDE);
        // What is fused into a step runs in vectors only if they lie along the channels.
        let fuses_well =
            images.is_stored() || self.has_wide_channels() || !self.has_channels_last() && self.recomputes(images);
        if !(is_spatial && is_short && fuses_well && images.count() >= MANY && self.is_plain(&[images])) {
            return vec![(self.clone(), Spelling::Window)];
        }
        if self.area() <= MAX_AREA && !self.pads_vectors() {
            return vec![(self.clone(), Spelling::Stack)];
        }
        let mut steps: Vec<(Self, Spelling)> = Vec::new();
        for axis in self.moving_axes() {
            let step = self.along(axis, steps.last().map_or(&self.input, |(last, _)| &last.output));
            let spelling = match steps.is_empty() {
                _ if step.pads_vectors() && self.has_channels_last() => Spelling::Chain,
                true if !step.pads_vectors() => Spelling::Stack,
                // XLA would make a reduction of a lone window, and merge it with the first into one that is too long.
                false if step.output[axis] == 1 => Spelling::Chain,
                _ => Spelling::Window,
            };
            steps.push((step, spelling));
        }
        steps
    }

    fn moving_axes(&self) -> Axes {
        (0..self.window.len()).filter(|&axis| self.window[axis] != WindowDim::of(1)).collect()
    }

    /// Whether there is padding within a vector's reach, which keeps XLA from using any.
    fn pads_vectors(&self) -> bool {
        let WindowDim { low, high, .. } = self.window[self.layout.spatial().end - 1];
        (low > 0 || high > 0) && !self.has_wide_channels()
    }

    fn has_wide_channels(&self) -> bool {
        self.has_channels_last() && self.input[self.layout.feature()] >= LANES
    }

    fn has_channels_last(&self) -> bool {
        self.layout.feature() + 1 == self.input.len()
    }
}
