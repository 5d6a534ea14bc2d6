//! How a window slides over images: the strides, dilations and padding of convolutions and pools.

use super::layout::Layout;
use crate::hlo::{PadDim, WindowDim};
use crate::kernels::array::gather::take_in_order;
use crate::kernels::prelude::*;

/// The largest size, stride, dilation or padding. TensorFlow holds them in 32 bits.
const MAX_EXTENT: i64 = i32::MAX as i64;

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    Valid,
    Same,
    Explicit,
}

/// A window, and the positions that it takes on an array. Each list has an entry for every axis.
#[derive(Clone)]
pub(super) struct Sliding {
    pub layout: Layout,
    pub window: Vec<WindowDim>,
    pub input: Dims,
    pub output: Dims,
}

impl Sliding {
    /// Lays a window on an array of the sizes `input`, padded as the node's attributes say.
    pub fn new(
        cx: &OpContext<'_>,
        layout: Layout,
        input: &[i64],
        [sizes, strides, dilations]: [&[i64]; 3],
    ) -> Result<Self> {
        let rank = input.len();
        for (name, list) in [("window sizes", sizes), ("strides", strides), ("dilations", dilations)] {
            let valid = list.len() == rank && list.iter().all(|entry| (1..=MAX_EXTENT).contains(entry));
            ensure!(valid, "expected {rank} positive 32-bit {name}, got {list:?}");
            ensure!(list[0] == 1, "a window cannot move over the batch, but the {name} are {list:?}");
        }
        let choices = [("VALID", Padding::Valid), ("SAME", Padding::Same), ("EXPLICIT", Padding::Explicit)];
        let padding = cx.choice("padding", &choices)?;
        let explicit = if padding == Padding::Explicit { explicit_padding(cx, layout, rank)? } else { Vec::new() };

        let mut sliding = Self { layout, window: Vec::with_capacity(rank), input: input.into(), output: Dims::new() };
        for (axis, &size) in input.iter().enumerate() {
            let stride = strides[axis];
            let mut dim = WindowDim { stride, window_dilation: dilations[axis], ..WindowDim::of(sizes[axis]) };
            (dim.low, dim.high) = match padding {
                Padding::Valid => (0, 0),
                Padding::Explicit => (explicit[2 * axis], explicit[2 * axis + 1]),
                Padding::Same => {
                    let total = (reach(&dim) - 1 - (size - 1).rem_euclid(stride)).max(0);
                    (total / 2, total - total / 2)
                }
            };
            // TensorFlow lets a window overhang by less than two strides, and then gives no positions.
            let fits = size.saturating_add(dim.low + dim.high) > reach(&dim) - 2 * stride;
            let Some(positions) = dim.output_size(size).filter(|_| fits && reach(&dim) <= MAX_EXTENT) else {
                bail!("a window that spans {} does not fit axis {axis} of the sizes {input:?}", reach(&dim));
            };
            sliding.window.push(dim);
            sliding.output.push(positions);
        }
        Ok(sliding)
    }

    /// The window of a pool over `spatial` axes, as the node's attributes give it.
    pub fn pool(cx: &OpContext<'_>, spatial: usize, input: &[i64]) -> Result<Self> {
        Self::undilated(cx, spatial, input, &cx.attr::<Vec<i64>>("ksize")?, &cx.attr::<Vec<i64>>("strides")?)
    }

    /// Like [`pool`](Self::pool), with the given sizes and strides.
    pub fn undilated(
        cx: &OpContext<'_>,
        spatial: usize,
        input: &[i64],
        sizes: &[i64],
        strides: &[i64],
    ) -> Result<Self> {
        let rank = spatial + 2;
        ensure!(input.len() == rank, "expected an input of rank {rank}, got the sizes {input:?}");
        Self::new(cx, Layout::of(cx, rank)?, input, [sizes, strides, &Dims::from_elem(1, rank)])
    }

    /// Fails unless each channel is treated apart from the others.
    pub fn within_channels(self) -> Result<Self> {
        let dim = self.window[self.layout.feature()];
        let WindowDim { size, stride, window_dilation: dilation, .. } = dim;
        ensure!(
            dim == WindowDim::of(1),
            "the window's size, stride and dilation over the channels must be 1, got {size}, {stride} and {dilation}"
        );
        Ok(self)
    }

    /// Whether the window is laid on any padding.
    pub fn is_padded(&self) -> bool {
        self.window.iter().any(|dim| dim.low > 0 || dim.high > 0)
    }

    /// The gradient of the input where that of the output is empty.
    pub fn zero_input_gradient<'b>(&self, gradient: Value<'b>) -> Value<'b> {
        gradient.scalar(0).broadcast_to(&self.input).with_extent(0, gradient.extent(0))
    }

    /// The window that carries each position's result back to the elements that it came from.
    pub fn transposed(&self, axis: usize) -> WindowDim {
        let dim = self.window[axis];
        let (low, high) = (reach(&dim) - 1 - dim.low, reach(&dim) - 1 - self.overhang(axis));
        WindowDim { stride: 1, base_dilation: dim.stride, low, high, ..dim }
    }

    /// The sliding whose positions are this one's input, and which covers the results that each element went into.
    pub fn reversed(&self) -> Self {
        let window = (0..self.window.len()).map(|axis| self.transposed(axis)).collect();
        Self { layout: self.layout, window, input: self.output.clone(), output: self.input.clone() }
    }

    /// The part of the window that lies along one axis.
    pub fn along(&self, axis: usize) -> Vec<WindowDim> {
        let mut window = vec![WindowDim::of(1); self.window.len()];
        window[axis] = self.window[axis];
        window
    }

    /// Puts `fill` wherever the window meets padding, around the elements or between them.
    pub fn pad<'b>(&self, images: Value<'b>, fill: impl IntoValue<'b>) -> Value<'b> {
        images.pad(fill, &self.padding())
    }

    /// The padding that the window meets on each axis.
    pub fn padding(&self) -> Vec<PadDim> {
        self.window.iter().map(|dim| PadDim { low: dim.low, high: dim.high, interior: dim.base_dilation - 1 }).collect()
    }

    /// How far the window's last position reaches past the end of an axis. Negative if it stops short.
    pub fn overhang(&self, axis: usize) -> i64 {
        let dim = self.window[axis];
        (self.output[axis] - 1) * dim.stride - self.input[axis] - dim.low + reach(&dim)
    }

    /// Where each position of the window starts on `axis`, which may be in the padding.
    pub fn starts<'b>(&self, builder: &'b Builder, axis: usize) -> Value<'b> {
        builder.iota(ElementType::S64, &[self.output[axis]], 0) * self.window[axis].stride - self.window[axis].low
    }

    /// What lies under each position of the window, with `fill` for padding.
    ///
    /// The result has the output's axes, and after the spatial ones those of the window: see [`taps`](Self::taps).
    pub fn patches<'b>(&self, images: Value<'b>, fill: impl IntoValue<'b>) -> Value<'b> {
        let builder = images.builder();
        let taps = self.layout.spatial().map(|axis| self.window[axis].size);
        if self.output.contains(&0) || self.input.contains(&0) {
            let mut dims = self.output.clone();
            dims.insert_many(self.layout.spatial().end, taps);
            return fill.beside(images).broadcast_to(&dims).with_extent(0, images.extent(0));
        }
        // One gather that needs no transpose: XLA's constant folding misreads the layouts that it gives transposes.
        let (padded, spatial) = (self.pad(images, fill), self.layout.spatial());
        let sizes: Extents = (0..self.input.len()).map(|axis| padded.extent(axis)).collect();
        let pixels = Extent::product(&sizes[spatial.clone()]);
        let listed = padded.reshape_to_extents(&[&sizes[..spatial.start], &[pixels], &sizes[spatial.end..]].concat());
        let dims: Dims = self.output[spatial.clone()].iter().copied().chain(taps).collect();
        let index_type = if padded.count() > i32::MAX.into() { ElementType::S64 } else { ElementType::S32 };
        let counter = |axis| builder.iota(index_type, &dims, axis);
        let mut pixel = builder.scalar(index_type, 0);
        for (index, axis) in spatial.clone().enumerate() {
            let WindowDim { stride, window_dilation, .. } = self.window[axis];
            let coordinate = counter(index) * stride + counter(spatial.len() + index) * window_dilation;
            pixel = pixel * sizes[axis].to_value(builder, index_type) + coordinate;
        }
        builder.attempt(|| listed.dim(spatial.start).map(|_| take_in_order(listed, spatial.start, pixel, 0)))
    }

    /// The number of elements in the window.
    pub fn area(&self) -> i64 {
        self.window.iter().map(|dim| dim.size).fold(1, i64::saturating_mul)
    }

    /// The axes of [`patches`](Self::patches) that run over the window.
    pub fn taps(&self) -> Axes {
        let spatial = self.layout.spatial();
        (spatial.end..spatial.end + spatial.len()).collect()
    }
}

/// How many elements a window spans, gaps included.
fn reach(dim: &WindowDim) -> i64 {
    (dim.size - 1) * dim.window_dilation + 1
}

fn explicit_padding(cx: &OpContext<'_>, layout: Layout, rank: usize) -> Result<Vec<i64>> {
    let padding: Vec<i64> = cx.attr("explicit_paddings")?;
    let most = |axis| if layout.spatial().contains(&axis) { MAX_EXTENT } else { 0 };
    let allowed = |(index, amount): (usize, &i64)| (0..=most(index / 2)).contains(amount);
    ensure!(
        padding.len() == 2 * rank && padding.iter().enumerate().all(allowed),
        "expected {} explicit paddings, none negative and only on spatial axes, got {padding:?}",
        2 * rank
    );
    Ok(padding)
}
