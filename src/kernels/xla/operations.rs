//! XLA's operations on the arrays of one device.

use super::window;
use crate::hlo::{Convolution, ConvolutionAxes, GatherDims, PadDim};
use crate::kernels::checks::{ints, scalar};
use crate::kernels::prelude::*;

pub(in crate::kernels) const KERNELS: &[Kernel] = kernels! { cx;
    #[dynamic] XlaDot(lhs: Number, rhs: Number) -> (output: T) => dot(cx, lhs, rhs);
    #[dynamic] XlaDotV2(lhs: Number, rhs: Number) -> (output: preferred_element_type)
        => in_preferred_type(cx, lhs, rhs, |lhs, rhs| dot(cx, lhs, rhs));
    #[dynamic]
    XlaConv(
        lhs: Number, rhs: Number, window_strides: Int, padding: Int, lhs_dilation: Int, rhs_dilation: Int,
        feature_group_count: Int,
    ) -> (output: T)
        => convolve(cx, lhs, rhs, [window_strides, padding, lhs_dilation, rhs_dilation, feature_group_count], 1);
    #[dynamic]
    XlaConvV2(
        lhs: Number, rhs: Number, window_strides: Int, padding: Int, lhs_dilation: Int, rhs_dilation: Int,
        feature_group_count: Int,
    ) -> (output: preferred_element_type) { batch_group_count: 1 }
        => in_preferred_type(cx, lhs, rhs, |lhs, rhs| {
            let geometry = [window_strides, padding, lhs_dilation, rhs_dilation, feature_group_count];
            convolve(cx, lhs, rhs, geometry, cx.attr("batch_group_count")?)
        });

    XlaBroadcastHelper(lhs: Number, rhs: Number, broadcast_dims: Int) -> (lhs_output: T, rhs_output: T)
        => match_ranks(lhs, rhs, &ints(broadcast_dims)?);
    #[dynamic] XlaDynamicSlice(input: Any, start_indices: Int, size_indices: Int) -> (output: T)
        => input.dynamic_slice(&starts(input, start_indices)?, &ints(size_indices)?);
    #[dynamic] XlaDynamicUpdateSlice(input: Any, update: Any, indices: Int) -> (output: T)
        => input.dynamic_update_slice(update, &starts(input, indices)?);
    #[dynamic] XlaGather(operand: Any, start_indices: Int, slice_sizes: Int) -> (output: T)
        => operand.gather(
            start_indices, GatherDims { slice_sizes: ints(slice_sizes)?.into(), ..cx.attr("dimension_numbers")? },
        );
    #[dynamic] XlaPad(input: Any, padding_value: Any, padding_low: Int, padding_high: Int, padding_interior: Int)
        -> (output: T)
        => input.pad(padding_value, &padding(&ints(padding_low)?, &ints(padding_high)?, &ints(padding_interior)?)?);
    #[dynamic] XlaSort(input: Any) -> (output: T) => input.sort_with(&[], input.last_axis()?, Direction::Lt);
    #[dynamic] XlaKeyValueSort(keys: Real, values: Any) -> (sorted_keys: K, sorted_values: V)
        => keys.sort_with(&[values], keys.last_axis()?, Direction::Lt);

    #[dynamic] XlaReducePrecision(operand: Float) -> (output: T)
        => operand.reduce_precision(bit_count(cx, "exponent_bits")?, bit_count(cx, "mantissa_bits")?);
    #[dynamic] XlaOptimizationBarrier(input: [Any; T]) -> (output: [T]) => cx.builder().optimization_barrier(&input);

    XlaSetBound(input: Int, bound: Int) -> (output: int32)
        => scalar(input, "input")?.min(scalar(bound, "bound")?.to_int()?);
    #[dynamic] XlaSetDynamicDimensionSize(input: Any, dim_index: Int, size: Int) -> (output: T)
        => set_size(input, input.axis(scalar(dim_index, "dim_index")?.to_int()?)?, scalar(size, "size")?);
    #[dynamic] XlaRemoveDynamicDimensionSize(input: Any, dim_index: Int) -> (output: T)
        => input.resized(input.axis(scalar(dim_index, "dim_index")?.to_int()?)?, None);
    #[dynamic] #[effectful] XlaCallModule(_args: [Edge; Tin]) -> (output: [Tout]) => refuse_module();
};

fn dot<'b>(cx: &OpContext<'b>, lhs: Value<'b>, rhs: Value<'b>) -> Result<Value<'b>> {
    Ok(lhs.dot_with_precision(rhs, cx.attr("dimension_numbers")?, cx.attr("precision_config")?))
}

fn convolve<'b>(
    cx: &OpContext<'b>,
    lhs: Value<'b>,
    rhs: Value<'b>,
    [strides, padding, lhs_dilation, rhs_dilation, feature_groups]: [Value<'b>; 5],
    batch_group_count: i64,
) -> Result<Value<'b>> {
    let [input, kernel, output]: [ConvolutionAxes; 3] = cx.attr("dimension_numbers")?;
    let sizes = kernel.spatial.iter().map(|&axis| rhs.static_dim(axis)).collect::<Result<Dims>>()?;
    let window = window(&sizes, strides, padding, Some([lhs_dilation, rhs_dilation]))?;
    let feature_group_count = feature_groups.to_int()?;
    let convolution = Convolution { input, kernel, output, window, feature_group_count, batch_group_count };
    Ok(lhs.convolution_with_precision(rhs, convolution, cx.attr("precision_config")?))
}

/// Multiplies in the most capable of the operands' types and the result's.
fn in_preferred_type<'b>(
    cx: &OpContext<'b>,
    lhs: Value<'b>,
    rhs: Value<'b>,
    product: impl FnOnce(Value<'b>, Value<'b>) -> Result<Value<'b>>,
) -> Result<Value<'b>> {
    let preferred: ElementType = cx.attr("preferred_element_type")?;
    let capability = |element: &ElementType| (element.is_complex(), element.is_float(), element.size());
    let common = [lhs.element(), rhs.element(), preferred].into_iter().max_by_key(capability).unwrap_or(preferred);
    Ok(product(lhs.convert(common), rhs.convert(common))?.convert(preferred))
}

/// Gives the array of lower rank axes of size one, so that its own become `axes`.
fn match_ranks<'b>(lhs: Value<'b>, rhs: Value<'b>, axes: &[i64]) -> Result<[Value<'b>; 2]> {
    let is_left_lower = lhs.rank() < rhs.rank();
    let (array, rank) = if is_left_lower { (lhs, rhs.rank()) } else { (rhs, lhs.rank()) };
    if axes.is_empty() && [0, rank].contains(&array.rank()) {
        return Ok([lhs, rhs]);
    }
    let fits = axes.len() == array.rank()
        && axes.is_sorted_by(|a, b| a < b)
        && axes.iter().all(|axis| (0..rank as i64).contains(axis));
    ensure!(fits, "the axes {axes:?} do not match {} with {}", lhs.shape(), rhs.shape());
    let mut dims = Dims::from_elem(1, rank);
    axes.iter().zip(array.dims()).for_each(|(&axis, &size)| dims[axis as usize] = size);
    Ok(if is_left_lower { [lhs.reshape(&dims), rhs] } else { [lhs, rhs.reshape(&dims)] })
}

/// A scalar for each axis of `array`.
fn starts<'b>(array: Value<'b>, vector: Value<'b>) -> Result<Vec<Value<'b>>> {
    let rank = array.rank() as i64;
    ensure!(vector.dims() == [rank], "expected a start for each axis of {}, got {}", array.shape(), vector.shape());
    Ok((0..rank).map(|axis| vector.index_axis(0, axis)).collect())
}

fn padding(low: &[i64], high: &[i64], interior: &[i64]) -> Result<Vec<PadDim>> {
    let agree = low.len() == high.len() && low.len() == interior.len();
    ensure!(agree, "the paddings {low:?}, {high:?} and {interior:?} differ in length");
    Ok((0..low.len()).map(|axis| PadDim { low: low[axis], high: high[axis], interior: interior[axis] }).collect())
}

/// No float has 64 bits in either part, so greater counts mean the same.
fn bit_count(cx: &OpContext<'_>, name: &str) -> Result<u32> {
    Ok(cx.attr::<usize>(name)?.min(64) as u32)
}

/// Even a known size stays dynamic, since XlaRemoveDynamicDimensionSize may ask for the bound again.
fn set_size<'b>(input: Value<'b>, axis: usize, size: Value<'b>) -> Result<Value<'b>> {
    let whole = input.resized(axis, None);
    let bound = whole.size(axis);
    if size.known_int() >= Some(input.dim(axis)?) || input.dim(axis)? == 0 {
        return Ok(whole);
    }
    Ok(whole.resized(axis, Some(size.convert(ElementType::S32).clamp(0, bound))))
}

fn refuse_module() -> Result<()> {
    let help = "give XLA that module itself (jax.export writes it), or feed the tensors that follow the node (--feed)";
    let cause = "XlaCallModule is not supported: it embeds StableHLO bytecode, which tf2hlo does not read";
    Err(Error::unsupported(cause).with_help(help))
}
