//! A sliding window spelled out as shifted images, which XLA's CPU backend runs in vectors.

use std::iter::repeat_n;

use super::window::Sliding;
use crate::hlo::{GatherDims, SliceDim, WindowDim};
use crate::kernels::prelude::*;

impl Sliding {
    /// Whether the window has at most `max_area` elements, and these arrays suit [`shifts`](Self::shifts).
    pub fn unrolls(&self, max_area: i64, arrays: &[Value<'_>]) -> bool {
        self.area() <= max_area && self.is_plain(arrays)
    }

    /// Whether neither the input nor the output is empty, and these arrays are static.
    pub fn is_plain(&self, arrays: &[Value<'_>]) -> bool {
        !self.input.contains(&0) && !self.output.contains(&0) && arrays.iter().all(|array| array.is_static())
    }

    /// For each element of the window in row-major order, what it meets at every position. Padding is zero.
    pub fn shifts<'b>(&self, images: Value<'b>) -> impl Iterator<Item = Value<'b>> {
        let padded = self.pad(images, 0);
        (0..self.area()).map(move |mut tap| {
            let mut ranges: Vec<SliceDim> = images.dims().iter().map(|&size| (0..size).into()).collect();
            for axis in self.layout.spatial().rev() {
                let WindowDim { size, stride, window_dilation, .. } = self.window[axis];
                let start = tap % size * window_dilation;
                ranges[axis] = SliceDim { start, limit: start + (self.output[axis] - 1) * stride + 1, stride };
                tap /= size;
            }
            padded.slice(&ranges)
        })
    }

    /// The [`shifts`](Self::shifts) along a new first axis, as one gather that XLA fuses.
    ///
    /// It reads images that are `padded` already, or the first of a stack of those.
    pub fn stacked_shifts<'b>(&self, padded: Value<'b>) -> Value<'b> {
        let (spatial, rank) = (self.layout.spatial(), self.input.len());
        let stacks = padded.rank().saturating_sub(rank);
        let span = |axis: usize| {
            if spatial.contains(&axis) {
                (self.output[axis] - 1) * self.window[axis].stride + 1
            } else {
                self.input[axis]
            }
        };
        let start = |tap: i64, axis: usize| {
            let inner: i64 = self.window[axis + 1..].iter().map(|dim| dim.size).product();
            tap / inner % self.window[axis].size * self.window[axis].window_dilation
        };
        let starts = (0..self.area()).flat_map(|tap| spatial.clone().map(move |axis| start(tap, axis)));
        let dims = GatherDims {
            offset_dims: (1..=rank).collect(),
            collapsed_slice_dims: (0..stacks).collect(),
            start_index_map: spatial.clone().map(|axis| axis + stacks).collect(),
            index_vector_dim: 1,
            slice_sizes: repeat_n(1, stacks).chain((0..rank).map(span)).collect(),
            ..GatherDims::default()
        };
        let strided = (0..rank).map(|axis| SliceDim { start: 0, limit: span(axis), stride: self.window[axis].stride });
        let ranges: Vec<_> = [(0..self.area()).into()].into_iter().chain(strided).collect();
        padded.builder().attempt(|| {
            let shape = ArrayShape::new(ElementType::S64, &[self.area(), spatial.len() as i64])?;
            let starts = padded.builder().table(Literal::from_scalars(shape, starts)?);
            Ok(padded.gather(starts, dims).slice(&ranges))
        })
    }

    /// The most windows that an element lies in, along one axis.
    pub fn depth(&self, axis: usize) -> i64 {
        (self.window[axis].size - 1) / self.step(axis) + 1
    }

    /// For each of the [`depth`](Self::depth) windows over an element along `axis`, its static result, or else zero.
    pub fn handed_back<'b>(&self, results: Value<'b>, axis: usize) -> impl Iterator<Item = Value<'b>> {
        let (WindowDim { size, low, .. }, step) = (self.window[axis], self.step(axis));
        let shortfall = self.input[axis] - self.output[axis].saturating_mul(step);
        (0..self.depth(axis)).map(move |part| {
            let (times, start) = (step.min(size - part * step), part * step - low);
            repeat_each(results, axis, times, step - times).pad_axis(axis, start, shortfall - start, 0)
        })
    }

    /// The stride, except that a lone window counts as followed by the next.
    fn step(&self, axis: usize) -> i64 {
        if self.output[axis] == 1 { self.window[axis].size } else { self.window[axis].stride }
    }
}

/// Repeats each position of a static array's `axis` some `times`, and then leaves a `gap` of zeros.
pub(super) fn repeat_each(array: Value<'_>, axis: usize, times: i64, gap: i64) -> Value<'_> {
    let Some(&size) = array.dims().get(axis) else { return array };
    let mut dims = Dims::from_slice(array.dims());
    dims.insert(axis + 1, times);
    let runs = array.broadcast_in_dim(&dims, &other_axes(dims.len(), &[axis + 1])).pad_axis(axis + 1, 0, gap, 0);
    dims.remove(axis + 1);
    dims[axis] = size.saturating_mul(times + gap);
    runs.reshape(&dims)
}
