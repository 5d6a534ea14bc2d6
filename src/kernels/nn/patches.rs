//! Ops that look at each element under a window: patch extraction and grayscale dilation.

use super::layout::Layout;
use super::window::Sliding;
use crate::kernels::checks::check_dims;
use crate::kernels::prelude::*;

pub(in crate::kernels) const KERNELS: &[Kernel] = kernels! { cx;
    ExtractImagePatches(images: Any) -> (patches: T) => extract_patches(cx, images);
    Dilation2D(input: Real, filter: Real) -> (output: T) => Dilation::new(cx, input, filter)?.maxima();
    Dilation2DBackpropInput(input: Real, filter: Real, out_backprop: Real) -> (in_backprop: T)
        => Dilation::new(cx, input, filter)?.input_gradient(out_backprop);
    Dilation2DBackpropFilter(input: Real, filter: Real, out_backprop: Real) -> (filter_backprop: T)
        => Dilation::new(cx, input, filter)?.filter_gradient(out_backprop);
};

fn slide(cx: &OpContext<'_>, images: Value<'_>, sizes: &[i64]) -> Result<Sliding> {
    let (strides, rates): (Vec<i64>, Vec<i64>) = (cx.attr("strides")?, cx.attr("rates")?);
    Sliding::new(cx, Layout::of(cx, 4)?, &images.dims_exactly::<4>()?, [sizes, &strides, &rates])?.within_channels()
}

fn extract_patches<'b>(cx: &OpContext<'b>, images: Value<'b>) -> Result<Value<'b>> {
    let patches = slide(cx, images, &cx.attr::<Vec<i64>>("ksizes")?)?.patches(images, 0);
    let (positions, patch) = patches.trailing_dims::<3>()?;
    Ok(patches.reshape(&[positions, &[patch.iter().product()]].concat()))
}

/// The candidates of a dilation, which takes the greatest sum of an element and its entry of the filter.
struct Dilation<'b> {
    sliding: Sliding,
    /// The sums, over the batch, the positions, the filter and the channels. Padding and NaN are the lowest.
    sums: Value<'b>,
}

impl<'b> Dilation<'b> {
    const TAPS: [usize; 2] = [3, 4];

    fn new(cx: &OpContext<'b>, input: Value<'b>, filter: Value<'b>) -> Result<Self> {
        let [height, width, _] = filter.dims_exactly()?;
        let sliding = slide(cx, input, &[1, height, width, 1])?;
        check_dims("a filter", filter, &[height, width, input.dim(3)?])?;
        let inside = sliding.patches(cx.builder().full(ElementType::Pred, input.dims(), true), false);
        let (sums, lowest) = (sliding.patches(input, 0) + filter, input.element().min_finite());
        Ok(Self { sliding, sums: (inside & sums.gt(lowest)).select(sums, lowest) })
    }

    fn maxima(&self) -> Value<'b> {
        self.sums.peak_over(&Self::TAPS)
    }

    /// The row and the column of the filter that first give each maximum.
    fn winners(&self) -> [Value<'b>; 2] {
        let width = self.sliding.window[2].size;
        let [row, column] = Self::TAPS.map(|axis| self.sums.positions(axis).convert(ElementType::S64));
        let is_greatest = self.sums.eq(self.maxima().spread(&Self::TAPS, self.sums));
        let first = is_greatest.select(row * width + column, i64::MAX).min_over(&Self::TAPS);
        [first / width, first % width]
    }

    fn input_gradient(&self, gradient: Value<'b>) -> Result<Value<'b>> {
        let [row, column] = self.winners();
        let coordinate = |axis: usize, tap: Value<'b>| {
            let starts = self.sliding.starts(tap.builder(), axis).along(axis, tap);
            (starts + tap * self.sliding.window[axis].window_dilation).max(0)
        };
        let batch = row.positions(0).convert(ElementType::S64);
        self.accumulate(&self.sliding.input, &[batch, coordinate(1, row), coordinate(2, column)], gradient)
    }

    fn filter_gradient(&self, gradient: Value<'b>) -> Result<Value<'b>> {
        self.accumulate(&self.sums.trailing_dims::<3>()?.1, &self.winners(), gradient)
    }

    /// Sums each gradient into an array of the sizes `dims`, at the given coordinates and its own channel.
    fn accumulate(&self, dims: &[i64], coordinates: &[Value<'b>], gradient: Value<'b>) -> Result<Value<'b>> {
        check_dims("a gradient", gradient, &self.sliding.output)?;
        let builder = gradient.builder();
        let indices = builder.stack(&[coordinates, &[gradient.positions(3).convert(ElementType::S64)]].concat(), 4);
        Ok(builder.zeros(gradient.element(), dims).scatter_nd(indices, gradient, Reducer::Sum))
    }
}
