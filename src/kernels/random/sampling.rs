//! Distributions that have tensors for parameters.

use std::f64::consts::SQRT_2;

use super::source::Source;
use crate::hlo::ElementType::{F64, S64};
use crate::kernels::checks::scalar;
use crate::kernels::prelude::*;
use crate::kernels::special::error_function::{erfc, ndtri};

/// For each row of logits, the classes that some uniform numbers fall in.
pub(super) fn multinomial<'b>(
    cx: &OpContext<'b>,
    source: Source<'b>,
    logits: Value<'b>,
    samples: Value<'b>,
) -> Result<Value<'b>> {
    let ([batch, classes], samples) = (logits.dims_exactly()?, scalar(samples, "num_samples")?.to_int()?);
    ensure!(classes > 0 && samples >= 0, "cannot draw {samples} samples from {classes} classes");
    // TensorFlow's own draws are matched only in its own precision.
    let is_narrow = matches!(source, Source::Ambient(_)) && logits.element().is_float();
    let logits = if is_narrow { logits.widen() } else { logits.convert(F64) };
    let logits = logits.is_finite().select(logits, f64::NEG_INFINITY);
    let weights = (logits - logits.peak_over(&[1]).spread(&[1], logits)).exp();
    // Rounding in the sums must not give a chance to a class without weight.
    let ends = weights.gt(0).select(weights.cumulative(Reducer::Sum, 1), 0);
    let targets = source.uniform(ends.element(), &[batch, samples])? * ends.peak_over(&[1]).expand(1);
    let is_past = ends.expand(1).gt(targets.expand(2));
    Ok(is_past.select(is_past.positions(2), classes).min_over(&[2]).convert(cx.attr("output_dtype")?))
}

/// Permutes the first axis.
pub(super) fn shuffle<'b>(source: Source<'b>, value: Value<'b>) -> Result<Value<'b>> {
    let Some(&rows @ 2..) = value.dims().first() else { return Ok(value) };
    // Keys of 64 bits make ties, which would favour the present order, too rare to matter.
    let keys = source.full_range(S64, &[rows])?;
    Ok(value.take(0, keys.sort_with(&[keys.positions(0)], 0, Direction::Lt)[1]))
}

/// Shapes a parameter that has one entry, or one for each row of a result of this rank, for broadcasting.
pub(super) fn per_row(parameter: Value<'_>, rank: usize) -> Result<Value<'_>> {
    let fits = parameter.rank() <= 1 && rank > 0;
    ensure!(fits, "cannot give the parameter {} to the rows of a result of rank {rank}", parameter.shape());
    let mut dims = Dims::from_elem(1, rank);
    dims[0] = parameter.count();
    Ok(parameter.reshape(&dims))
}

/// Normal numbers between two limits, by inverting the distribution function.
pub(super) fn normal_between<'b>(source: Source<'b>, parameters: [Value<'b>; 4], dims: &[i64]) -> Result<Value<'b>> {
    /// Below this many deviations the distribution function nears the least `f32`.
    const FAR: f64 = -10.0;
    let [mean, deviation, least, most] = parameters.map(Value::widen);
    let (low, high) = ((least - mean) / deviation, (most - mean) / deviation);
    // The function is precise only below the mean, so an interval that lies mostly above it is mirrored.
    let is_mirrored = (low + high).gt(0);
    let (low, high) = (is_mirrored.select(-high, low), is_mirrored.select(-low, high));
    let element = low.element();
    let uniform = source.uniform(element, dims)? + element.epsilon() / 2.0;

    let [start, end] = [low, high].map(|limit| 0.5 * erfc(limit / -SQRT_2));
    let near = ndtri((start + uniform * (end - start)).min(1.0 - element.epsilon() / 2.0));
    // Far out, the tail is Rayleigh's.
    let far = -(high.square() - 2 * (uniform * ((high.square() - low.square()) / 2).expm1()).log1p()).sqrt();
    let standard = high.lt(FAR).select(far, near);
    let numbers = (mean + deviation * is_mirrored.select(-standard, standard)).clamp(least, most);
    Ok(numbers.broadcast_to(dims).convert(parameters[0].element()))
}

/// Rounds up with the probability of the fractional part.
pub(super) fn round_stochastically<'b>(source: Source<'b>, input: Value<'b>) -> Result<Value<'b>> {
    let (input, floor) = (input.widen(), input.widen().floor());
    Ok(source.uniform(input.element(), input.dims())?.lt(input - floor).select(floor + 1, floor))
}
