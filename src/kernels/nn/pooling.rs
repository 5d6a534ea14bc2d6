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
    /// Combines the elements under each position of the window. Padding is `initial`, which must change none of them.
    pub fn pooled<'b>(&self, images: Value<'b>, reducer: Reducer, initial: Value<'b>) -> Value<'b> {
        let (builder, axes) = (images.builder(), self.moving_axes());
        let is_global = !self.is_padded() && axes.iter().all(|&axis| self.window[axis].size == self.input[axis]);
        if is_global && self.is_plain(&[images]) {
            return images.reduce_over(reducer, &axes).reshape(&self.output);
        }
        let combiner = builder.reducer(reducer, images.element());
        self.steps(images).into_iter().fold(images, |images, (step, spelling)| match spelling {
            Spelling::Window => builder.reduce_window(&[images], &[initial], &step.window, combiner)[0],
            Spelling::Stack => builder.reduce(&[step.stacked_shifts(images, initial)], &[initial], &[0], combiner)[0],
            Spelling::Chain => {
                step.shifts(images, initial).reduce(|old, new| reducer.combine(old, new)).unwrap_or(images)
            }
        })
    }

    /// Windows that amount to this one when they are taken in turn.
    fn steps(&self, images: Value<'_>) -> Vec<(Self, Spelling)> {
        let is_spatial = self.window[self.layout.feature()] == WindowDim::of(1);
        let is_short = self.window.iter().all(|dim| dim.size <= MAX_SIDE);
        if !(is_spatial && is_short && images.count() >= MANY && self.is_plain(&[images])) {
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
        (low > 0 || high > 0) && !(self.has_channels_last() && self.input[self.layout.feature()] >= LANES)
    }

    fn has_channels_last(&self) -> bool {
        self.layout.feature() + 1 == self.input.len()
    }
}
