//! Ranking and searching along an axis.

use super::array::gather::unsigned_below;
use super::checks::{check_positions_fit, scalar};
use super::prelude::*;
use super::top_k::top_positions;

pub(super) const KERNELS: &[Kernel] = kernels! { cx;
    #[dynamic] TopK(input: Real) -> (values: T, indices: int32)
        => top_k(input, Extent::Fixed(cx.attr("k")?), true, ElementType::S32);
    #[dynamic] TopKV2(input: Real, k: Int) -> (values: T, indices: index_type) { index_type: DataType::Int32 }
        => top_k(input, scalar(k, "k")?.to_extent()?, true, cx.attr("index_type")?);
    ApproxTopK(input: Float) -> (values: T, indices: int32) {
        reduction_dimension: -1, recall_target: 0.95, is_max_k: true, reduction_input_size_override: -1,
        aggregate_to_topk: true
    } => approx_top_k(cx, input);
    #[dynamic] NthElement(input: Real, n: Int) -> (values: T) { reverse: false }
        => nth_element(input, scalar(n, "n")?, cx.attr("reverse")?);

    #[dynamic] InTopK(predictions: Float, targets: Int) -> (precision: bool)
        => in_top_k(predictions, targets, cx.builder().scalar(ElementType::S64, cx.attr::<i64>("k")?));
    #[dynamic] InTopKV2(predictions: Float, targets: Int, k: Int) -> (precision: bool)
        => in_top_k(predictions, targets, scalar(k, "k")?);

    LowerBound(sorted_inputs: Any, values: Any) -> (output: out_type) { out_type: DataType::Int32 }
        => search_rows(sorted_inputs, values, is_below, cx.attr("out_type")?);
    UpperBound(sorted_inputs: Any, values: Any) -> (output: out_type) { out_type: DataType::Int32 }
        => search_rows(sorted_inputs, values, is_not_above, cx.attr("out_type")?);
    #[dynamic] Bucketize(input: Real) -> (output: int32) => bucketize(input, &cx.attr::<Vec<f32>>("boundaries")?);
};

/// Up to this many sorted entries, comparing with all of them is faster than a binary search.
const LINEAR_SEARCH_LIMIT: i64 = 32;

fn top_k<'b>(x: Value<'b>, k: Extent<'b>, largest: bool, index: ElementType) -> Result<[Value<'b>; 2]> {
    let axis = x.last_axis()?;
    check_positions_fit(x.dim(axis)? - 1, index)?;
    let bound = k.fixed().map_or_else(|| k.min(x.dim(axis)?).bound(), Ok)?;
    let [values, positions] = if x.element().is_float() {
        let positions = top_positions(x.widen(), bound, largest)?;
        [x.take_batched(axis, positions, axis), positions]
    } else {
        x.top_k(bound, largest)
    };
    Ok([values, positions.convert(index)].map(|found| found.with_extent(axis, k)))
}

/// The exact answer meets any recall target.
fn approx_top_k<'b>(cx: &OpContext<'b>, x: Value<'b>) -> Result<[Value<'b>; 2]> {
    let (axis, last) = (x.axis(cx.attr("reduction_dimension")?)?, x.last_axis()?);
    let (k, recall): (i64, f64) = (cx.attr("k")?, cx.attr("recall_target")?);
    ensure!(recall > 0.0 && recall <= 1.0, "recall_target must be above 0 and at most 1, got {recall}");
    let count = if cx.attr("aggregate_to_topk")? { k } else { candidate_count(cx, x, x.dim(axis)?, k, recall)? };
    let found = top_k(x.move_axis(axis, last), count.into(), cx.attr("is_max_k")?, ElementType::S32)?;
    Ok(found.map(|found| found.move_axis(last, axis)))
}

/// How many of `size` elements an unaggregated ApproxTopK keeps. It follows from the TPU's tiles on every device.
fn candidate_count(cx: &OpContext<'_>, x: Value<'_>, size: i64, k: i64, recall: f64) -> Result<i64> {
    let tile = if x.rank() == 1 { 1024 } else { 128 };
    let whole = Some(cx.attr::<i64>("reduction_input_size_override")?).filter(|&whole| whole >= 0).unwrap_or(size);
    if size <= tile {
        return Ok(size);
    }
    ensure!(whole >= size, "reduction_input_size_override is {whole}, below the axis's size of {size}");
    if k == 1 {
        return Ok(tile);
    }
    let bins = if recall == 1.0 { whole } else { (((1.0 - k as f64) / recall.ln()) as i64).clamp(tile, size) };
    let tiles = size.unsigned_abs().div_ceil(tile.unsigned_abs());
    Ok(match (whole / bins).ilog2() {
        0 => size,
        halvings => tiles.div_ceil(1 << halvings) as i64 * tile,
    })
}

fn nth_element<'b>(x: Value<'b>, n: Value<'b>, reverse: bool) -> Result<Value<'b>> {
    let axis = x.last_axis()?;
    let least = n.known_int().unwrap_or(0);
    ensure!((0..x.dim(axis)?).contains(&least), "the rows of {} have no element {least}", x.shape());
    let sorted = x.sort_with(&[], axis, if reverse { Direction::Gt } else { Direction::Lt })[0];
    Ok(sorted.dynamic_slice_axis(axis, n, 1).squeeze(&[axis]))
}

/// A target out of range, or a row with a score that is not finite, is never in the top.
fn in_top_k<'b>(scores: Value<'b>, targets: Value<'b>, k: Value<'b>) -> Result<Value<'b>> {
    let targets = targets.conformed_to(scores);
    let ([rows, classes], [target_count]) = (scores.dims_exactly()?, targets.dims_exactly()?);
    ensure!(rows == target_count, "{} needs a target for each row, got {target_count}", scores.shape());
    let [targets, is_class] = unsigned_below(targets, &[scores.extent(1)]);
    let target_score = if classes > 0 { scores.take_batched(1, targets, 1) } else { scores.max_over(&[1]) };
    // Counting in floats lets the same pass find what is not finite.
    let counter = if classes <= 1 << f32::MANTISSA_DIGITS { ElementType::F32 } else { ElementType::F64 };
    let is_better = scores.gt(target_score.along(0, scores)).convert(counter);
    let better = scores.is_finite().select(is_better, f64::INFINITY).sum_over(&[1]);
    Ok(better.lt(k.convert(counter)) & is_class)
}

/// Whether a sorted entry goes before a value. The two differ on NaN as C++'s searches do.
type Precedes = for<'b> fn(Value<'b>, Value<'b>) -> Value<'b>;

fn is_below<'b>(entry: Value<'b>, value: Value<'b>) -> Value<'b> {
    entry.lt(value)
}

fn is_not_above<'b>(entry: Value<'b>, value: Value<'b>) -> Value<'b> {
    !value.lt(entry)
}

fn search_rows<'b>(sorted: Value<'b>, values: Value<'b>, precedes: Precedes, index: ElementType) -> Result<Value<'b>> {
    let ([rows, _], [value_rows, _]) = (sorted.dims_exactly()?, values.dims_exactly()?);
    ensure!(rows == value_rows, "{} and {} must have as many rows", sorted.shape(), values.shape());
    Ok(count_preceding(sorted, values, precedes)?.convert(index))
}

fn bucketize<'b>(x: Value<'b>, boundaries: &[f32]) -> Result<Value<'b>> {
    ensure!(boundaries.is_sorted(), "the boundaries {boundaries:?} are not sorted");
    let common = if x.element() == ElementType::F64 { ElementType::F64 } else { ElementType::F32 };
    count_preceding(x.builder().vector(common, boundaries), x.convert(common), is_not_above)
}

/// How many entries on the last axis of `sorted` precede each value. Its other axes pair with the first of `values`.
fn count_preceding<'b>(sorted: Value<'b>, values: Value<'b>, precedes: Precedes) -> Result<Value<'b>> {
    let (builder, axis) = (sorted.builder(), sorted.last_axis()?);
    let size = sorted.dim(axis)?;
    check_positions_fit(size.saturating_mul(2), ElementType::S32)?;
    if size <= LINEAR_SEARCH_LIMIT {
        let entries = (axis..values.rank()).fold(sorted, |entries, _| entries.expand(axis));
        let before = precedes(entries, values.expand(values.rank()));
        return Ok(before.convert(ElementType::S32).sum_over(&[values.rank()]));
    }
    // Each step settles one bit of the count, from the highest.
    let top_bit = size.ilog2();
    let none = builder.scalar(ElementType::S32, 0).broadcast_like(values);
    let [count] = builder.for_loop(top_bit + 1, [none], |step, [count]| {
        let more = count + (step.scalar(1 << top_bit) >> step);
        let holds = more.le(size) & precedes(sorted.take_batched(axis, more - 1, axis), values);
        Ok([holds.select(more, count)])
    })?;
    Ok(count)
}
