//! Combines the elements under a sliding window.
//!
//! XLA's CPU backend takes a window over several axes one element at a time, but a window over one axis in vectors.

use super::window::Sliding;
use crate::builder::Combiner;
use crate::hlo::WindowDim;
use crate::kernels::prelude::*;
use crate::kernels::tuning::LONGEST_UNROLLED_SUM;

/// From this many elements, a window for each axis saves enough time to pay for compiling more kernels.
const FEWEST_BY_AXES: i64 = 1 << 15;

impl Sliding {
    /// The sum under each position of the window.
    pub fn sums<'b>(&self, images: Value<'b>) -> Value<'b> {
        self.pooled(images, images.builder().reducer(Reducer::Sum, images.element()), images.scalar(0))
    }

    /// The greatest number under each position of the window, passing over NaNs.
    ///
    /// In 2D, TensorFlow starts from the lowest finite number. In 3D it has no rule for NaNs, and keeps an infinity.
    pub fn maxima<'b>(&self, images: Value<'b>) -> Value<'b> {
        let (builder, element) = (images.builder(), images.element());
        let (role, lowest) = match images.rank() {
            4 => ("greater_finite", images.scalar(element.min_finite())),
            _ => ("greater_number", images.scalar(element.lowest())),
        };
        if !element.is_float() {
            return self.pooled(images, builder.reducer(Reducer::Max, element), lowest);
        }
        let is_short = self.window.iter().all(|dim| dim.size <= LONGEST_UNROLLED_SUM);
        if is_short && self.area() > 1 && !self.is_global() {
            // XLA fuses nothing into a window, so removing the NaNs first would take a pass of its own.
            let combiner = builder.pairwise(role, element, |old, new| lowest.or_greater(old).or_greater(new));
            return self.pooled(images, combiner, lowest);
        }
        self.pooled(lowest.or_greater(images), builder.greater(element), lowest)
    }

    /// Combines `terms`, starting from `fill`, which also stands for the padding.
    fn pooled<'b>(&self, terms: Value<'b>, combiner: Combiner, fill: Value<'b>) -> Value<'b> {
        let (builder, is_plain) = (terms.builder(), self.is_plain(&[terms]));
        // IREE fails on a lone window that stops short of the end.
        let stops_short =
            |&axis: &usize| self.output[axis] == 1 && (1 - self.input[axis]..0).contains(&self.overhang(axis));
        if is_plain && let Some(axis) = self.layout.spatial().find(stops_short) {
            let mut met = self.clone();
            met.input[axis] += self.overhang(axis);
            return met.pooled(terms.slice_axis(axis, 0..met.input[axis]), combiner, fill);
        }
        let by_window = |terms, window: &[WindowDim]| builder.reduce_window(&[terms], &[fill], window, combiner)[0];
        if is_plain && self.is_global() {
            terms.combined_over(combiner, fill, &self.pooled_axes()).reshape(&self.output)
        } else if is_plain && terms.count() >= FEWEST_BY_AXES {
            self.pooled_axes().iter().fold(terms, |terms, &axis| by_window(terms, &self.along(axis)))
        } else {
            by_window(terms, &self.window)
        }
    }

    fn pooled_axes(&self) -> Axes {
        (0..self.window.len()).filter(|&axis| self.window[axis] != WindowDim::of(1)).collect()
    }

    /// Whether the window covers just the whole of each axis that it lies along.
    fn is_global(&self) -> bool {
        !self.is_padded() && self.pooled_axes().iter().all(|&axis| self.window[axis].size == self.input[axis])
    }
}
