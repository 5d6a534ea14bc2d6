//! Moving elements by sizes and offsets that may be known only at run time.

use super::Extent::{self, Fixed, Varying};
use crate::builder::{IntoValue, Value};
use crate::ensure;
use crate::hlo::{Axes, Dims, ElementType, PadDim, SliceDim};

impl<'b> Value<'b> {
    /// The same padded array under other sizes, none of which is past its bound.
    pub fn with_extents(self, sizes: &[Extent<'b>]) -> Self {
        sizes.iter().enumerate().fold(self, |array, (axis, &size)| array.with_extent(axis, size))
    }

    /// Like [`with_extents`](Self::with_extents), for one axis. A fixed size may be past the bound.
    pub fn with_extent(self, axis: usize, size: Extent<'b>) -> Self {
        match size {
            _ if size == self.extent(axis) => self,
            Fixed(size) => self.with_bound(axis, size),
            Varying(size) => self.with_size(axis, size),
        }
    }

    /// Makes an axis static, by cutting it or by adding unspecified elements.
    pub(crate) fn with_bound(self, axis: usize, bound: i64) -> Self {
        let whole = self.resized(axis, None);
        match self.dims().get(axis) {
            Some(&old) if old == bound => whole,
            Some(&old) if old < bound => whole.pad_axis(axis, 0, bound - old, 0),
            _ => whole.slice_axis(axis, 0..bound),
        }
    }

    /// This array under the bounds and sizes of `other`, which has the same sizes at run time.
    pub fn conformed_to(self, other: Self) -> Self {
        (0..self.rank().min(other.rank())).fold(self, |array, axis| array.conformed_on(axis, other, axis))
    }

    /// Like [`conformed_to`](Self::conformed_to), for one axis of each. Two static axes are left to differ.
    pub(crate) fn conformed_on(self, axis: usize, other: Self, other_axis: usize) -> Self {
        match other.dims().get(other_axis) {
            Some(&bound) if self.shape().is_dynamic(axis) || other.shape().is_dynamic(other_axis) => {
                self.with_bound(axis, bound).resized(axis, other.dynamic_size(other_axis))
            }
            _ => self,
        }
    }

    /// Repeats this array to `sizes`, matching axes from the last. A size that is one at run time is stretched.
    pub fn broadcast_to_extents(self, sizes: &[Extent<'b>]) -> Self {
        self.builder.attempt(|| Ok(self.broadcast_within(sizes, &Extent::bounds(sizes)?)))
    }

    pub(in crate::builder) fn broadcast_within(self, sizes: &[Extent<'b>], bounds: &[i64]) -> Self {
        self.builder.attempt(|| {
            let axes: Axes = (sizes.len().saturating_sub(self.rank())..sizes.len()).collect();
            let mut array = self;
            for (axis, &to) in axes.iter().enumerate() {
                let (size, bound) = (self.extent(axis), bounds[to]);
                let fits = size == Fixed(1) || size.may_equal(sizes[to]);
                ensure!(fits, "cannot broadcast {} to {sizes:?}", self.shape());
                array = match size {
                    Fixed(1) => array,
                    Varying(own) if size != sizes[to] => {
                        let (first, whole) = (array.with_bound(axis, 1).padded(), array.with_bound(axis, bound));
                        own.eq(1).select(first, whole.padded()).with_sizes_of(whole)
                    }
                    _ => array.with_bound(axis, bound),
                };
            }
            Ok(array.padded().broadcast_to(bounds).with_extents(sizes))
        })
    }

    /// Takes `length` positions of an axis, a positive `stride` apart. They must lie inside it.
    pub fn window(self, axis: usize, start: Extent<'b>, length: Extent<'b>, stride: i64) -> Self {
        self.builder.attempt(|| {
            let whole = self.dim(axis)?;
            let span = |count: i64| (count - 1).saturating_mul(stride).saturating_add(1).max(0);
            let bound = length.min(Fixed(whole).steps(stride)).bound()?;
            let array = self.resized(axis, None);
            let (array, start) = match start {
                Fixed(start) => (array, start.clamp(0, whole)),
                Varying(start) => {
                    // The window's padding may reach past the array, and must not move the start.
                    let room = if length.fixed().is_some() { 0 } else { span(bound) };
                    (array.pad_axis(axis, 0, room, 0).dynamic_slice_axis(axis, start, span(bound)), 0)
                }
            };
            let range = SliceDim { start, limit: (start + span(bound)).min(whole), stride };
            Ok(array.stride_axis(axis, range).with_extent(axis, length))
        })
    }

    /// Undoes [`window`](Self::window): spreads an axis over one of `size`, with the scalar `fill` elsewhere.
    pub fn embed(
        self,
        axis: usize,
        start: Extent<'b>,
        size: Extent<'b>,
        stride: i64,
        fill: impl IntoValue<'b>,
    ) -> Self {
        self.builder.attempt(|| {
            self.dim(axis)?;
            let (fill, bound) = (fill.beside(self), size.bound()?);
            let mut padding = vec![PadDim::default(); self.rank()];
            padding[axis].interior = stride - 1;
            let spread = self.filled(&[axis], fill).pad(fill, &padding);
            let span = spread.dim(axis)?;
            let placed = match start {
                Fixed(start) => spread.pad_axis(axis, start, bound.saturating_sub(start).saturating_sub(span), fill),
                Varying(start) => {
                    let mut dims = Dims::from_slice(self.dims());
                    // Only padding needs room past the end. Without it, XLA adds the result to an array in place.
                    dims[axis] =
                        if self.shape().is_dynamic(axis) { bound.saturating_add(span) } else { bound.max(span) };
                    let start = start.convert(ElementType::S64);
                    let canvas = fill.broadcast_to(&dims).dynamic_update_axis(axis, start, spread.padded());
                    canvas.with_extents(&spread.extents()[..axis]).with_bound(axis, bound)
                }
            };
            let mut sizes = self.extents();
            sizes[axis] = size;
            Ok(placed.with_extents(&sizes))
        })
    }
}
