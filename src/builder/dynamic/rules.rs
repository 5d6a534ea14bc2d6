//! How each primitive treats operands with dynamic sizes.
//!
//! A rule masks or moves the padding, applies the primitive to static arrays, and sizes the result.

use super::Extent::{self, Fixed, Varying};
use super::{Extents, indexing, reduction};
use crate::builder::{Builder, Value, other_axes};
use crate::hlo::{ArrayShape, ElementType, Op, PadDim, ShapeId, SliceDim};
use crate::{Error, Result, bail};

pub(in crate::builder) fn apply<'b>(
    builder: &'b Builder,
    op: Op,
    shape: ShapeId,
    operands: &[Value<'b>],
) -> Result<Value<'b>> {
    let shapes = builder.shape(shape).as_array().map(ArrayShape::to_static).into_iter().collect();
    apply_variadic(builder, op, shapes, operands)?.pop().ok_or_else(|| Error::invalid("an operation has no result"))
}

pub(in crate::builder) fn apply_variadic<'b>(
    builder: &'b Builder,
    op: Op,
    shapes: Vec<ArrayShape>,
    operands: &[Value<'b>],
) -> Result<Vec<Value<'b>>> {
    builder.check()?;
    let (mut operands, array, dims) = (operands.to_vec(), operands[0], shapes[0].dims());
    let sizes: Extents = match &op {
        op if op.is_elementwise() || matches!(op, Op::Map { .. }) => array.extents(),
        Op::BitcastConvert => leading_sizes(array, dims.len().min(array.rank()), dims)?,
        Op::Fft { lengths, .. } => leading_sizes(array, array.rank() - lengths.len(), dims)?,
        Op::Broadcast { axes } => {
            let size =
                |axis| axes.iter().position(|&to| to == axis).map_or(Fixed(dims[axis]), |from| array.extent(from));
            (0..dims.len()).map(size).collect()
        }
        Op::Transpose { permutation } => permutation.iter().map(|&axis| array.extent(axis)).collect(),
        Op::Slice(ranges) => {
            let size = |(size, range): (Extent<'b>, &SliceDim)| match size {
                Varying(_) if range.limit - range.start == 0 => Fixed(0),
                _ => (size.min(range.limit) - range.start).steps(range.stride),
            };
            let is_whole = |axis: usize| dims[axis] == array.dims()[axis];
            let sizes = array.extents().into_iter().zip(&**ranges).enumerate();
            sizes.map(|(axis, pair)| if is_whole(axis) { pair.0 } else { size(pair) }).collect()
        }
        Op::Pad(padding) => {
            let padded: Vec<_> = (0..dims.len()).filter(|&axis| padding[axis] != PadDim::default()).collect();
            operands[0] = array.filled(&padded, operands[1]);
            let size = |(size, pad): (Extent<'b>, &PadDim)| {
                let gaps = if pad.interior == 0 { Fixed(0) } else { (size - 1).max(0) * pad.interior };
                size + gaps + pad.low.saturating_add(pad.high)
            };
            array.extents().into_iter().zip(&**padding).map(size).collect()
        }
        Op::Reshape => match array.extents_under(dims) {
            Some(sizes) => return Ok(vec![array.reshape_to_extents(&sizes)]),
            None => return Err(refusal("a reshape that splits an axis", array)),
        },
        Op::Reverse { axes } => return Ok(vec![reverse(array, axes)]),
        Op::Concatenate { axis } => return Ok(vec![concatenate(&operands, *axis)]),
        Op::DynamicSlice => indexing::dynamic_slice(&mut operands, dims),
        Op::DynamicUpdateSlice => return Ok(vec![indexing::update_slice(array, operands[1], &operands[2..])]),
        Op::Gather(gather) => {
            let sizes = indexing::gather(&mut operands, gather)?;
            return Ok(vec![
                operands[0].padded().gather(operands[1].padded(), (**gather).clone()).with_extents(&sizes),
            ]);
        }
        Op::Scatter { dims, .. } => indexing::scatter(&mut operands, dims)?,
        Op::Reduce { axes, .. } => {
            let array = reduction::fill_with_initial(&mut operands, axes);
            other_axes(array.rank(), axes).into_iter().map(|axis| array.extent(axis)).collect()
        }
        Op::ReduceWindow { window, .. } => reduction::reduce_window(&mut operands, window)?,
        Op::SelectAndScatter { window, .. } => reduction::select_and_scatter(&operands, window)?,
        Op::Dot(dot, _) => reduction::dot(&mut operands, dot),
        Op::Convolution(convolution, _) => reduction::convolution(&mut operands, convolution, dims)?,
        Op::TopK { k, largest } => reduction::top_k(&mut operands, *k, *largest)?,
        &Op::Sort { axis, comparator } => match reduction::common_sizes(&operands) {
            like if like.shape().is_dynamic(axis) => return reduction::sort(&operands, like, axis, comparator),
            like => like.extents(),
        },
        _ => return Err(refusal(op.opcode(), array)),
    };
    let padded: Vec<_> = operands.iter().map(|operand| operand.padded()).collect();
    Ok(builder.apply_variadic(op, shapes, &padded)?.into_iter().map(|result| result.with_extents(&sizes)).collect())
}

/// Broadcasts arrays to common sizes and bounds. A dynamic size may be one at run time, and then stretches.
pub(in crate::builder) fn broadcast_together<'b>(values: &mut [Value<'b>]) -> Result<()> {
    let rank = values.iter().map(|value| value.rank()).max().unwrap_or(0);
    let (mut sizes, mut bounds) = (Extents::from_elem(Fixed(1), rank), vec![1; rank]);
    for value in &*values {
        for (axis, to) in (rank - value.rank()..rank).enumerate() {
            let (common, own) = (sizes[to], value.extent(axis));
            if common != Fixed(1) && own != Fixed(1) && !common.may_equal(own) {
                bail!("{} does not broadcast with the sizes {sizes:?}", value.shape());
            }
            sizes[to] = match common.broadcast(own) {
                Varying(size) => Varying(size.convert(ElementType::S32)),
                fixed => fixed,
            };
            bounds[to] = sizes[to].fixed().unwrap_or(bounds[to].max(value.dims()[axis]));
        }
    }
    values.iter_mut().for_each(|value| *value = value.broadcast_within(&sizes, &bounds));
    Ok(())
}

pub(super) fn refusal(operation: &str, array: Value<'_>) -> Error {
    Error::unsupported(format_args!("{operation} cannot honour the dynamic size of {}", array.shape()))
}

/// The sizes of an operation that leaves the first `count` axes alone, and needs the others static.
fn leading_sizes<'b>(array: Value<'b>, count: usize, dims: &[i64]) -> Result<Extents<'b>> {
    (count..array.rank()).try_for_each(|axis| array.static_dim(axis).map(drop))?;
    Ok((0..dims.len()).map(|axis| if axis < count { array.extent(axis) } else { Fixed(dims[axis]) }).collect())
}

/// Reversing brings the padding to the front, from where it is dropped.
fn reverse<'b>(array: Value<'b>, axes: &[usize]) -> Value<'b> {
    axes.iter()
        .fold(array.padded().reverse(axes), |reversed, &axis| {
            let bound = Fixed(array.dims()[axis]);
            let size = array.extent(axis);
            reversed.window(axis, bound - size, size, 1).with_bound(axis, array.dims()[axis])
        })
        .with_sizes_of(array)
}

/// Each part overwrites the padding of those before it.
fn concatenate<'b>(parts: &[Value<'b>], axis: usize) -> Value<'b> {
    let builder = parts[0].builder();
    let mut whole = builder.concatenate(&parts.iter().map(|part| part.padded()).collect::<Vec<_>>(), axis);
    let mut sizes = parts[0].extents();
    for part in &parts[1..] {
        if let Varying(start) = sizes[axis] {
            whole = whole.dynamic_update_axis(axis, start, part.padded());
        }
        sizes[axis] = sizes[axis] + part.extent(axis);
    }
    whole.with_extents(&sizes)
}
