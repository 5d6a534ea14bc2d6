//! Convolutions that filter each channel on its own, as sums of shifted images.
//!
//! XLA's CPU backend runs those about ten times as fast as a convolution with that many groups.

use super::shifts::repeat_each;
use super::window::Sliding;
use crate::hlo::{PadDim, WindowDim};
use crate::kernels::prelude::*;
use crate::kernels::tuning::{LONGEST_UNROLLED_SUM, MANY};

/// The largest window, in elements.
const MAX_AREA: i64 = 49;

/// The most outputs for each input channel.
const MAX_MULTIPLIER: i64 = 4;

/// The most products whose sum XLA's CPU backend takes in vectors, together with the shifts that they come from.
const LONGEST_FUSED_SUM: i64 = 9;

pub(super) struct Depthwise {
    /// Its input has a copy of a channel for each output.
    sliding: Sliding,
    multiplier: i64,
}

impl Depthwise {
    /// `None` unless each of the convolution's `groups` has one input, and all else is small and static.
    pub fn new(sliding: &Sliding, groups: i64, operands: &[Value<'_>]) -> Option<Self> {
        let feature = sliding.layout.feature();
        let (inputs, outputs) = (sliding.input[feature], sliding.output[feature]);
        let is_small = outputs / groups <= MAX_MULTIPLIER && sliding.unrolls(MAX_AREA, operands);
        (groups > 1 && inputs == groups && is_small).then(|| {
            let mut sliding = sliding.clone();
            sliding.input[feature] = outputs;
            Self { sliding, multiplier: outputs / groups }
        })
    }

    pub fn forward<'b>(&self, input: Value<'b>, filter: Value<'b>) -> Value<'b> {
        sum_of_shifts(&self.sliding, self.for_each_output(input), filter).convert(input.element())
    }

    pub fn input_gradient<'b>(&self, mirrored_filter: Value<'b>, gradient: Value<'b>) -> Value<'b> {
        let by_output = sum_of_shifts(&self.sliding.reversed(), gradient, mirrored_filter);
        sum_runs(by_output, self.sliding.layout.feature(), self.multiplier).convert(gradient.element())
    }

    /// A short sum, which XLA fuses with the products, and then a matrix product. A second sum is far slower.
    pub fn filter_gradient<'b>(&self, input: Value<'b>, gradient: Value<'b>) -> Value<'b> {
        let (Sliding { layout, output, .. }, area) = (&self.sliding, self.sliding.area());
        let products = taps(&self.sliding, self.for_each_output(input).widen()) * gradient.widen();
        let run = |axis: usize| longest_run(output[axis], LONGEST_UNROLLED_SUM);
        let (batch, rows) = (0, layout.spatial().start);
        let axis = if run(batch) > run(rows) { batch } else { rows };
        let partial = sum_runs(products, axis + 1, run(axis)).move_axis(layout.feature() + 1, gradient.rank());
        let channels = output[layout.feature()];
        let count = gradient.count() / channels / run(axis);
        let ones = partial.scalar(1).broadcast_to(&[area, 1, count]);
        ones.matmul(partial.reshape(&[area, count, channels])).convert(input.element())
    }

    fn for_each_output<'b>(&self, input: Value<'b>) -> Value<'b> {
        repeat_each(input, self.sliding.layout.feature(), self.multiplier, 0)
    }
}

/// What each element of the window meets, along a new first axis.
fn taps<'b>(sliding: &Sliding, images: Value<'b>) -> Value<'b> {
    let overlaps = sliding.layout.spatial().any(|axis| sliding.depth(axis) > 1);
    let must_store = overlaps && images.count() >= MANY && !images.is_stored();
    sliding.stacked_shifts(if must_store { stored_and_doubled(sliding, images) } else { sliding.pad(images, 0) })
}

/// Two copies of the padded images along a new first axis, of which XLA computes and stores one.
///
/// Fused with an activation, the shifts run up to 50 times slower, and XLA's CPU backend fuses across its own
/// barriers. But it fuses no reduction into a broadcast, so this sums each element with a zero and broadcasts that.
fn stored_and_doubled<'b>(sliding: &Sliding, images: Value<'b>) -> Value<'b> {
    let (batch, mut padding) = (sliding.input[0], sliding.padding());
    // A batch of one serves as the axis to sum over.
    let lone = if batch == 1 { images } else { images.expand(0) };
    padding.splice(..usize::from(batch == 1), [PadDim { high: 1, ..PadDim::default() }]);
    let stored = lone.pad(0, &padding).sum_over(&[0]);
    let image = &stored.dims()[stored.rank().saturating_sub(sliding.input.len() - 1)..];
    stored.broadcast_to(&[&[2, batch], image].concat())
}

/// Convolves each channel with its own part of `filter`, in `f32` or wider.
fn sum_of_shifts<'b>(sliding: &Sliding, images: Value<'b>, filter: Value<'b>) -> Value<'b> {
    let (taps, area) = (taps(sliding, images.widen()), sliding.area());
    let feature = sliding.layout.feature();
    let weights = filter.widen().reshape(&[area, sliding.input[feature]]);
    let products = taps * weights.broadcast_in_dim(taps.dims(), &[0, feature + 1]);
    if area <= LONGEST_FUSED_SUM {
        return products.sum_over(&[0]);
    }
    // A window takes the rest of the sum, since XLA would fuse a reduction with the first.
    let run = longest_run(area, LONGEST_FUSED_SUM);
    let mut window = vec![WindowDim { stride: area / run, ..WindowDim::of(area / run) }];
    window.resize(products.rank(), WindowDim::of(1));
    sum_runs(products, 0, run).reduce_window(Reducer::Sum, &window).squeeze(&[0])
}

/// The greatest divisor of `size` up to a `limit`.
fn longest_run(size: i64, limit: i64) -> i64 {
    (2..=limit).rfind(|run| size % run == 0).unwrap_or(1)
}

/// Sums each `run` of neighbours along an axis whose size it divides.
fn sum_runs(array: Value<'_>, axis: usize, run: i64) -> Value<'_> {
    let Some(&size) = array.dims().get(axis).filter(|_| run > 1) else { return array };
    let dims = [&array.dims()[..axis], &[size / run, run], &array.dims()[axis + 1..]].concat();
    array.reshape(&dims).sum_over(&[axis + 1])
}
