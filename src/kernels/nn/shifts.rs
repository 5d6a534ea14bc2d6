//! A sliding window spelled out as shifted images, which XLA's CPU backend runs in vectors.

use std::iter::repeat_n;

use super::window::Sliding;
use crate::hlo::{GatherDims, PadDim, SliceDim, WindowDim};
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

    /// For each element of the window in row-major order, what it meets at every position, or else `fill`.
    pub fn shifts<'b>(&self, images: Value<'b>, fill: impl IntoValue<'b>) -> impl Iterator<Item = Value<'b>> {
        let padded = self.pad(images, fill);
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

    /// Whether XLA would compute an element of `images` again for each of the [shifts](Self::stacked_shifts) it is in.
    pub fn recomputes(&self, images: Value<'_>) -> bool {
        !images.is_stored() && self.layout.spatial().any(|axis| self.depth(axis) > 1)
    }

    /// The [`shifts`](Self::shifts) along a new first axis, with `fill` for padding, as one gather that XLA fuses.
    pub fn stacked_shifts<'b>(&self, images: Value<'b>, fill: Value<'b>) -> Value<'b> {
        self.gather_shifts(self.pad(images, fill))
    }

    /// Like [`stacked_shifts`](Self::stacked_shifts), but XLA stores the images first. `fill` is the reducer's identity.
    ///
    /// Fused with an activation, the shifts run up to 50 times slower, and XLA's CPU backend fuses across its own
    /// barriers. But it fuses no reduction into a broadcast, so this adds one of each, which change no element.
    pub fn stacked_shifts_of_stored<'b>(&self, images: Value<'b>, fill: Value<'b>, reducer: Reducer) -> Value<'b> {
        let (builder, mut padding) = (images.builder(), self.padding());
        // A batch of one serves as the new axis.
        let lone = if self.input[0] == 1 { images } else { images.expand(0) };
        padding.splice(..usize::from(self.input[0] == 1), [PadDim { high: 1, ..PadDim::default() }]);
        let pair = lone.pad(fill, &padding);
        let stored = builder.reduce(&[pair], &[fill], &[0], builder.reducer(reducer, images.element()))[0];
        let image_dims = &pair.dims()[pair.rank().saturating_sub(self.input.len() - 1)..];
        self.gather_shifts(stored.broadcast_to(&[&[2, self.input[0]], image_dims].concat()))
    }

    /// Reads padded images, or the first of a stack of them.
    fn gather_shifts<'b>(&self, padded: Value<'b>) -> Value<'b> {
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
