//! Where the greatest floats of each row are.
//!
//! XLA's `topk` takes one element at a time. For a small `k`, reductions do most of that work on whole vectors.

use super::prelude::*;
use super::tuning::MANY;
use crate::hlo::ElementType::{F32, S32};

/// The number of neighbours that their greatest stands for.
const BLOCK: i64 = 8;

/// The positions on the last axis of the `k` greatest, or least, elements in order. Of equals, the first comes first.
pub(super) fn top_positions(x: Value<'_>, k: i64, largest: bool) -> Result<Value<'_>> {
    let (leading, [size]) = x.trailing_dims()?;
    if !(largest && x.element() == F32 && x.is_static() && !x.is_constant() && (1..=size).contains(&k)) {
        return Ok(directly(x, k, largest));
    }
    let count = x.count() / size;
    // Each way was measured to be the fastest within its limits.
    let find = if size / k >= 200 && x.count() >= MANY {
        by_blocks
    } else if count >= 64 && size.saturating_mul(k) <= 1 << 14 {
        by_rounds
    } else {
        return Ok(directly(x, k, largest));
    };
    Ok(find(x.reshape(&[count, size]), k)?.reshape(&[leading, &[k]].concat()))
}

fn directly(x: Value<'_>, k: i64, largest: bool) -> Value<'_> {
    with_one_zero(x).top_k(k, largest)[1]
}

/// Strikes out the greatest element of each row, `k` times. Transposed, so that a vector spans many short rows.
fn by_rounds(rows: Value<'_>, k: i64) -> Result<Value<'_>> {
    let (builder, [count, size]) = (rows.builder(), rows.dims_exactly()?);
    let start = [ordinals(rows).matrix_transpose(), builder.zeros(S32, &[k, count])];
    let [_, found] = builder.for_loop(k, start, |round, [left, found]| {
        let positions = left.positions(0);
        let best = left.eq(left.max_over(&[0])).select(positions, size).min_over(&[0]);
        Ok([left.replace_where(positions.eq(best), i32::MIN), found.dynamic_update_axis(0, round, best.expand(0))])
    })?;
    Ok(found.matrix_transpose())
}

/// Looks only in the `k` blocks with the greatest peaks, since those peaks beat every element of the other blocks.
fn by_blocks(rows: Value<'_>, k: i64) -> Result<Value<'_>> {
    let (builder, [count, size]) = (rows.builder(), rows.dims_exactly()?);
    let (whole, rest) = (size - size % BLOCK, size % BLOCK);
    let peaks = ordinals(rows.slice_axis(1, 0..whole)).reshape(&[count, whole / BLOCK, BLOCK]).max_over(&[2]);
    // In the order of the row, which decides ties.
    let chosen = from_ordinals(peaks).top_k(k, true)[1].sort_with(&[], 1, Direction::Lt)[0];
    let members = chosen.expand(2) * BLOCK + builder.iota(S32, &[BLOCK], 0);
    let last = builder.iota(S32, &[count, rest], 1) + whole;
    let candidates = builder.concatenate(&[members.reshape(&[count, k * BLOCK]), last], 1);
    Ok(candidates.take_batched(1, directly(rows.take_batched(1, candidates, 1), k, true), 1))
}

/// The two zeros tie in TensorFlow, and XLA would rank them.
fn with_one_zero(x: Value<'_>) -> Value<'_> {
    x.replace_where(x.eq(0), 0)
}

/// Integers in the order of some `f32`s, NaNs included. None is the least `s32`.
pub(super) fn ordinals(x: Value<'_>) -> Value<'_> {
    mirror_negatives(with_one_zero(x).bitcast(S32))
}

/// Undoes [`ordinals`], except that a zero is positive.
pub(super) fn from_ordinals(ordinals: Value<'_>) -> Value<'_> {
    mirror_negatives(ordinals).bitcast(F32)
}

/// Turns a sign and a magnitude into two's complement, or back.
fn mirror_negatives(bits: Value<'_>) -> Value<'_> {
    bits.lt(0).select(bits.scalar(i32::MIN) - bits, bits)
}
