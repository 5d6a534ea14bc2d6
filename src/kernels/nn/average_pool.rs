//! Means under a sliding window, and their gradients.

use super::window::Sliding;
use super::{given_image_dims, total};
use crate::hlo::WindowDim;
use crate::kernels::checks::check_dims;
use crate::kernels::prelude::*;

pub(in crate::kernels) const KERNELS: &[Kernel] = kernels! { cx;
    #[dynamic] AvgPool(value: Float) -> (output: T) { data_format: "NHWC" } => mean(cx, 2, value);
    #[dynamic] AvgPool3D(input: Float) -> (output: T) { data_format: "NDHWC" } => mean(cx, 3, input);
    #[dynamic] AvgPoolGrad(orig_input_shape: Int, grad: Float) -> (output: T) { data_format: "NHWC" }
        => mean_gradient(cx, 2, orig_input_shape, grad);
    #[dynamic] AvgPool3DGrad(orig_input_shape: Int, grad: Float) -> (output: T) { data_format: "NDHWC" }
        => mean_gradient(cx, 3, orig_input_shape, grad);
};

/// The most windows over an element, along one axis, whose gradients are added one by one.
/// XLA's CPU backend runs that several times as fast as a window.
const MAX_UNROLLED_DEPTH: i64 = 16;

fn mean<'b>(cx: &OpContext<'b>, spatial: usize, input: Value<'b>) -> Result<Value<'b>> {
    let sliding = Sliding::pool(cx, spatial, input.dims())?.within_channels()?;
    sliding.layout.check_static_pixels(input)?;
    Ok(input.widened(|input| per_element(&sliding, sliding.sums(input))))
}

fn mean_gradient<'b>(cx: &OpContext<'b>, spatial: usize, sizes: Value<'b>, gradient: Value<'b>) -> Result<Value<'b>> {
    let sliding = Sliding::pool(cx, spatial, &given_image_dims(sizes)?)?.within_channels()?;
    check_dims("a gradient", gradient, &sliding.output)?;
    if gradient.count() == 0 {
        return Ok(sliding.zero_input_gradient(gradient));
    }
    let (spatial, shares) = (sliding.layout.spatial(), per_element(&sliding, gradient.widen()));
    let sums = if gradient.is_static() && spatial.clone().all(|axis| sliding.depth(axis) <= MAX_UNROLLED_DEPTH) {
        spatial.fold(shares, |shares, axis| total(sliding.handed_back(shares, axis), shares))
    } else {
        let window: Vec<_> = sliding.window.iter().map(|dim| WindowDim::of(dim.size)).collect();
        sliding.reversed().pad(shares, 0).reduce_window(Reducer::Sum, &window)
    };
    Ok(sums.convert(gradient.element()))
}

/// Divides each window's total by the number of its elements, padding aside.
fn per_element<'b>(sliding: &Sliding, totals: Value<'b>) -> Value<'b> {
    if !sliding.is_padded() {
        return totals / sliding.area();
    }
    // The count is a product of one for each axis, which is what the window sums on a line of ones.
    let spatial: Axes = sliding.layout.spatial().collect();
    let positions = select_axes(&sliding.output, &spatial);
    let count_along = |(index, &axis): (usize, &usize)| {
        let ones = totals.scalar(1).broadcast_to(&[sliding.input[axis]]);
        ones.reduce_window(Reducer::Sum, &[sliding.window[axis]]).broadcast_in_dim(&positions, &[index])
    };
    let counts = spatial.iter().enumerate().map(count_along).reduce(|product, count| product * count);
    counts.map_or(totals, |counts| totals / counts.broadcast_in_dim(totals.dims(), &spatial).with_sizes_of(totals))
}
