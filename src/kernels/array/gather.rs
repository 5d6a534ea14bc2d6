//! Reading at indices. One that is out of range at run time reads zeros, as on TensorFlow's GPU kernels.

use std::ops::Range;

use super::ignores_bad_indices;
use crate::hlo::ElementType::{BF16, F32, U16};
use crate::kernels::checks::{check_indices, scalar};
use crate::kernels::prelude::*;
use crate::kernels::tuning::MANY;

pub(in crate::kernels) const KERNELS: &[Kernel] = kernels! { cx;
    #[dynamic] Gather(params: Any, indices: Int) -> (output: Tparams) => gather(cx, params, indices, 0, 0);
    #[dynamic] GatherV2(params: Any, indices: Int, axis: Int) -> (output: Tparams) { batch_dims: 0 }
        => gather(cx, params, indices, scalar(axis, "axis")?.to_int()?, batch_dims(cx, indices)?);
    #[dynamic] ResourceGather(resource: Resource, indices: Int) -> (output: dtype) { batch_dims: 0 }
        => gather(cx, resource.read()?, indices, batch_dims(cx, indices)? as i64, batch_dims(cx, indices)?);
    #[dynamic] GatherNd(params: Any, indices: Int) -> (output: Tparams) { bad_indices_policy: "" }
        => gather_nd(cx, params, indices, ignores_bad_indices(cx)?);
    #[dynamic] ResourceGatherNd(resource: Resource, indices: Int) -> (output: dtype)
        => gather_nd(cx, resource.read()?, indices, false);
};

/// The widths of rows that a mask on their [`columns`] speeds up. LLVM vectorizes no narrower one, and any wider.
const VECTORIZED_WIDTHS: Range<i64> = 16..80;
/// LLVM does not unroll a loop over a wider row that has such a mask.
const WIDEST_UNROLLED: i64 = 64;
/// With fewer elements, that mask saves too little time to pay for its instructions.
const FEWEST_FOR_COLUMNS: i64 = 1 << 15;

fn batch_dims(cx: &OpContext<'_>, indices: Value<'_>) -> Result<usize> {
    let (count, rank) = (cx.attr::<i64>("batch_dims")?, indices.rank() as i64);
    ensure!((-rank..=rank).contains(&count), "batch_dims {count} is out of range for the indices {}", indices.shape());
    Ok(if count < 0 { count + rank } else { count } as usize)
}

fn gather<'b>(cx: &OpContext<'b>, params: Value<'b>, indices: Value<'b>, axis: i64, batch: usize) -> Result<Value<'b>> {
    let axis = params.axis(axis)?;
    let fits = batch <= axis && Extent::all_may_equal(&params.extents()[..batch], &indices.extents()[..batch]);
    ensure!(fits, "{} and {} do not share {batch} batch axes before axis {axis}", params.shape(), indices.shape());
    let size = params.extent(axis);
    let is_inside = check_indices(cx, indices, &[size])?;
    if is_inside && indices.rank() == 0 {
        return Ok(params.index_axis(axis, indices.to_int()?));
    }
    let indices = (0..batch).fold(indices, |indices, axis| indices.conformed_on(axis, params, axis));
    if is_inside {
        return Ok(take_in_order(params, axis, indices, batch));
    }
    let [indices, lies_inside] = unsigned_below(indices, &[size]);
    let index_axes: Axes = (0..batch).chain(axis..axis + indices.rank() - batch).collect();
    Ok(zero_unless(lies_inside, &index_axes, take_in_order(params, axis, indices, batch)))
}

/// Like [`Value::take_batched`], with the indices repeated over the axes before `axis`.
///
/// XLA would move those axes behind the indices' and then transpose the result, which can take five times as long.
pub(in crate::kernels) fn take_in_order<'b>(
    array: Value<'b>,
    axis: usize,
    indices: Value<'b>,
    batch: usize,
) -> Value<'b> {
    let transposes = array.dims()[batch..axis].iter().any(|&size| size > 1) && indices.count() > 1;
    if !(transposes && array.count() > 0 && array.is_static() && indices.is_static()) {
        return array.take_batched(axis, indices, batch);
    }
    let dims = [&array.dims()[..axis], &indices.dims()[batch..]].concat();
    let own_axes: Axes = (0..batch).chain(axis..dims.len()).collect();
    array.take_batched(axis, indices.broadcast_in_dim(&dims, &own_axes), axis)
}

fn gather_nd<'b>(
    cx: &OpContext<'b>,
    params: Value<'b>,
    indices: Value<'b>,
    ignores_bad_indices: bool,
) -> Result<Value<'b>> {
    let (last, sizes) = (indices.last_axis()?, params.extents());
    let Some(limits) = sizes.get(..indices.static_dim(last)? as usize).filter(|_| params.rank() > 0) else {
        bail!("the indices {} cannot address {}", indices.shape(), params.shape());
    };
    if limits.is_empty() {
        return Ok(params.broadcast_to_extents(&[&indices.extents()[..last], &sizes[..]].concat()));
    }
    if !ignores_bad_indices && check_indices(cx, indices, limits)? {
        return Ok(params.gather_nd(indices));
    }
    let [indices, lies_inside] = unsigned_below(indices, limits);
    // XLA fuses a reduction into a gather of elements, and only slices into one of rows.
    let all_inside = if limits.len() == params.rank() {
        lies_inside.min_over(&[last])
    } else {
        let coordinate = |number: usize| lies_inside.index_axis(last, number as i64);
        (1..limits.len()).map(coordinate).fold(coordinate(0), |all, next| all & next)
    };
    Ok(zero_unless(all_inside, &indices.all_axes()[..last], params.gather_nd(indices)))
}

/// The indices as unsigned numbers, and whether each is below its limit: one for all, or one for each of the last axis.
///
/// A negative index is then past every limit, so both this check and XLA's clamp need only one comparison.
pub(in crate::kernels) fn unsigned_below<'b>(indices: Value<'b>, limits: &[Extent<'b>]) -> [Value<'b>; 2] {
    let is_small = indices.element().size() <= 4 && limits.iter().all(|limit| limit.fixed() < Some(1 << 31));
    let (builder, element) = (indices.builder(), if is_small { ElementType::U32 } else { ElementType::U64 });
    let limits =
        if let [limit] = limits { limit.to_value(builder, element) } else { builder.extent_vector(element, limits) };
    let unsigned = indices.convert(element);
    [unsigned, unsigned.lt(limits)]
}

/// `array` with zeros where `is_kept`, which lies along its `axes`, is false.
fn zero_unless<'b>(is_kept: Value<'b>, axes: &[usize], array: Value<'b>) -> Value<'b> {
    let (whole, is_large) = (array.padded(), array.count() >= MANY);
    let spread = |x: Value<'b>| x.padded().broadcast_in_dim(whole.dims(), axes);
    let (last, width) = whole.dims().iter().copied().enumerate().next_back().unwrap_or_default();
    let has_rows = !axes.contains(&last) && VECTORIZED_WIDTHS.contains(&width) && whole.element().size() <= 4;
    let mask = if array.count() >= FEWEST_FOR_COLUMNS && has_rows {
        let columns = columns(whole, last);
        columns.lt(spread(is_kept.convert(columns.element()) * width))
    } else {
        spread(is_kept)
    };
    // XLA's CPU backend would select in `f32`.
    let bits = if is_large && whole.element() == BF16 { whole.bitcast(U16) } else { whole };
    mask.select(bits, 0).bitcast(whole.element()).with_sizes_of(array)
}

/// Each element's position in its row, in a form that makes LLVM copy the rows in vectors.
///
/// LLVM unrolls a short loop into single moves before it tries to vectorize it. This rounding changes no position and
/// folds away later, but until then makes the loop look too long to unroll.
fn columns(rows: Value<'_>, axis: usize) -> Value<'_> {
    if rows.dims()[axis] > WIDEST_UNROLLED {
        return rows.positions(axis);
    }
    rows.builder().iota(F32, rows.dims(), axis).reduce_precision(5, 10)
}
