//! Everyday operations, written in terms of the primitives.

use std::ops::Range;

use super::reduction::comparator_parameters;
use super::{Builder, Combiner, Extent, Extents, IntoValue, Reducer, Value, other_axes, select_axes};
use crate::ensure;
use crate::hlo::{Axes, Dims, Direction, DotDims, ElementType, GatherDims, PadDim, Precision, ScatterDims, SliceDim};

/// Arithmetic.
impl<'b> Value<'b> {
    /// `x * x`.
    pub fn square(self) -> Self {
        self * self
    }

    /// The complex conjugate; a real array is unchanged.
    pub fn conj(self) -> Self {
        if self.element().is_complex() { self.real().complex(-self.imag()) } else { self }
    }

    /// Whether each element is NaN.
    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    /// Whether each element is infinite.
    pub fn is_infinite(self) -> Self {
        let magnitude = self.widen().abs();
        magnitude.eq(f64::INFINITY)
    }

    /// Converts narrow floats to `f32`, and leaves other types.
    pub fn widen(self) -> Self {
        self.convert(self.element().widened())
    }

    /// Computes `function` in `f32` if this is a narrow float, and rounds its result back.
    pub fn widened(self, function: impl FnOnce(Self) -> Self) -> Self {
        function(self.widen()).convert(self.element())
    }

    /// The product with a mask, in which an infinity that is masked out becomes NaN.
    ///
    /// Written as a plain product, XLA would simplify it to a choice between this array and zero.
    pub(crate) fn times_mask(self, mask: Self) -> Self {
        mask.select(self, self * self.zeros_like())
    }

    /// The product, rounded once, where XLA would regroup it or fuse it with a sum. For small arrays.
    pub(crate) fn strict_mul(self, other: impl IntoValue<'b>) -> Self {
        self.strictly(other.beside(self), |left, right| left * right)
    }

    /// The quotient, rounded once, where XLA would multiply by a reciprocal. For small arrays.
    pub(crate) fn strict_div(self, other: impl IntoValue<'b>) -> Self {
        self.strictly(other.beside(self), |left, right| left / right)
    }

    /// Computes on `f32` in `f64`, where rewriting does no harm, and rounds in a way that no compiler sees through.
    fn strictly(self, other: Self, operation: impl FnOnce(Self, Self) -> Self) -> Self {
        use ElementType::{F32, F64};
        if self.element() != F32 {
            return operation(self, other);
        }
        operation(self.convert(F64), other.convert(F64)).reduce_precision(8, F32.mantissa_bits()).convert(F32)
    }

    /// The matrix product over the last two axes. The leading axes of both are the same.
    ///
    /// It serves algorithms that count on their type's whole precision, so an accelerator may not round its operands.
    pub fn matmul(self, rhs: Self) -> Self {
        self.builder.attempt(|| {
            let batch = self.trailing_dims::<2>()?.0.len();
            ensure!(rhs.rank() == self.rank(), "cannot multiply {} by {}", self.shape(), rhs.shape());
            let dims = DotDims {
                lhs_contracting: Axes::from_slice(&[batch + 1]),
                rhs_contracting: Axes::from_slice(&[batch]),
                lhs_batch: (0..batch).collect(),
                rhs_batch: (0..batch).collect(),
            };
            Ok(self.dot_with_precision(rhs, dims, Precision::FULL))
        })
    }
}

/// Reductions.
impl<'b> Value<'b> {
    /// The sum along `axes`. Narrow floats accumulate in `f32`.
    pub fn sum_over(self, axes: &[usize]) -> Self {
        self.reduce_over(Reducer::Sum, axes)
    }

    /// The greatest element along `axes`; for predicates, whether any holds.
    pub fn max_over(self, axes: &[usize]) -> Self {
        self.reduce_over(Reducer::Max, axes)
    }

    /// The least element along `axes`; for predicates, whether all hold.
    pub fn min_over(self, axes: &[usize]) -> Self {
        self.reduce_over(Reducer::Min, axes)
    }

    /// The mean along `axes`. Narrow floats accumulate in `f32`.
    pub fn mean_over(self, axes: &[usize]) -> Self {
        self.widened(|wide| wide.sum_over(axes) / self.count_over(axes, wide.element()))
    }

    /// The number of elements along `axes`, as a scalar that honours dynamic sizes.
    pub fn count_over(self, axes: &[usize], element: ElementType) -> Self {
        let (dynamic, fixed): (Axes, Axes) = axes.iter().copied().partition(|&axis| self.shape().is_dynamic(axis));
        let fixed = select_axes(self.dims(), &fixed).into_iter().fold(1, i64::saturating_mul);
        let fixed = self.builder.scalar(element, fixed);
        dynamic.into_iter().fold(fixed, |count, axis| count * self.size(axis).convert(element))
    }

    /// Undoes a reduction's loss of `axes`, by repeating this array to the sizes of `original`.
    pub fn spread(self, axes: &[usize], original: Self) -> Self {
        self.broadcast_in_dim(original.dims(), &other_axes(original.rank(), axes)).with_sizes_of(original)
    }

    /// Repeats this vector along every axis of `like` but `axis`.
    pub fn along(self, axis: usize, like: Self) -> Self {
        self.broadcast_in_dim(like.dims(), &[axis]).with_sizes_of(like)
    }

    /// Repeats this array to the sizes of `like`, matching axes from the last.
    pub fn broadcast_like(self, like: Self) -> Self {
        if self.is_static() && like.is_static() {
            return self.broadcast_to(like.dims());
        }
        self.broadcast_within(&like.extents(), like.dims())
    }

    /// Sorts this array along `axis` in a total order, stably, and reorders `others` with it.
    ///
    /// `Direction::Lt` sorts upwards, and `Direction::Gt` downwards. The sorted keys come first.
    pub fn sort_with(self, others: &[Self], axis: usize, direction: Direction) -> Vec<Self> {
        let arrays = [&[self], others].concat();
        let pairs = comparator_parameters(&arrays);
        let comparator =
            self.builder.combiner("order", &pairs, |keys| Ok(vec![keys[0].compare_total(direction, keys[1])]));
        self.builder.sort(&arrays, axis, comparator)
    }
}

/// Work on one axis.
impl<'b> Value<'b> {
    /// All the elements as a vector.
    pub fn flatten(self) -> Self {
        self.reshape_to_extents(&[Extent::product(&self.extents())])
    }

    /// Inserts an axis of size one, which becomes number `axis`.
    pub fn expand(self, axis: usize) -> Self {
        self.builder.attempt(|| {
            ensure!(axis <= self.rank(), "cannot insert axis {axis} into {}", self.shape());
            let mut sizes = self.extents();
            sizes.insert(axis, Extent::Fixed(1));
            Ok(self.reshape_to_extents(&sizes))
        })
    }

    /// Removes axes of size one.
    pub fn squeeze(self, axes: &[usize]) -> Self {
        self.builder.attempt(|| {
            let mut array = self;
            for &axis in axes {
                self.dim(axis)?;
                ensure!(
                    self.extent(axis).may_equal(1),
                    "cannot remove axis {axis} of {}: its size is not 1",
                    self.shape()
                );
                array = array.with_bound(axis, 1);
            }
            let kept: Extents = other_axes(self.rank(), axes).into_iter().map(|axis| self.extent(axis)).collect();
            Ok(array.reshape_to_extents(&kept))
        })
    }

    /// Moves axis `from` so that it becomes axis `to`.
    pub fn move_axis(self, from: usize, to: usize) -> Self {
        self.builder.attempt(|| {
            self.dim(from.max(to))?;
            let mut permutation = other_axes(self.rank(), &[from]);
            permutation.insert(to, from);
            Ok(self.transpose(&permutation))
        })
    }

    /// Swaps the last two axes.
    pub fn matrix_transpose(self) -> Self {
        self.builder.attempt(|| Ok(self.move_axis(self.axis(-1)?, self.axis(-2)?)))
    }

    /// Takes a range of one axis.
    pub fn slice_axis(self, axis: usize, range: Range<i64>) -> Self {
        self.stride_axis(axis, range.into())
    }

    /// Like [`slice_axis`](Self::slice_axis), with a stride.
    pub(super) fn stride_axis(self, axis: usize, range: SliceDim) -> Self {
        self.builder.attempt(|| {
            self.dim(axis)?;
            let mut ranges: Vec<SliceDim> = self.dims().iter().map(|&size| (0..size).into()).collect();
            ranges[axis] = range;
            Ok(self.slice(&ranges))
        })
    }

    /// Takes one position of an axis, which disappears.
    pub fn index_axis(self, axis: usize, index: i64) -> Self {
        self.slice_axis(axis, index..index.saturating_add(1)).squeeze(&[axis])
    }

    /// Pads one axis with the scalar `fill`.
    pub fn pad_axis(self, axis: usize, low: i64, high: i64, fill: impl IntoValue<'b>) -> Self {
        self.builder.attempt(|| {
            self.dim(axis)?;
            let mut padding = vec![PadDim::default(); self.rank()];
            padding[axis] = (low, high).into();
            Ok(self.pad(fill, &padding))
        })
    }

    /// Takes `size` positions of one axis, from a scalar start that is moved to keep them inside.
    pub fn dynamic_slice_axis(self, axis: usize, start: Self, size: i64) -> Self {
        self.builder.attempt(|| {
            self.dim(axis)?;
            let mut sizes = Dims::from_slice(self.dims());
            sizes[axis] = size;
            Ok(self.dynamic_slice(&self.starts_on(axis, start), &sizes))
        })
    }

    /// Writes `update` from a scalar start on one axis, which is moved to keep it inside.
    pub fn dynamic_update_axis(self, axis: usize, start: Self, update: Self) -> Self {
        self.dynamic_update_slice(update, &self.starts_on(axis, start))
    }

    fn starts_on(self, axis: usize, start: Self) -> Vec<Self> {
        (0..self.rank()).map(|other| if other == axis { start } else { start.scalar(0) }).collect()
    }
}

/// Indexing by arrays.
impl<'b> Value<'b> {
    /// Replaces `axis` by the axes of `indices`, reading at each index. One out of range is clamped.
    pub fn take(self, axis: usize, indices: Self) -> Self {
        self.take_batched(axis, indices, 0)
    }

    /// Like [`take`](Self::take), where the first `batch` axes of the array and of the indices are paired.
    pub fn take_batched(self, axis: usize, indices: Self, batch: usize) -> Self {
        self.builder.attempt(|| {
            let size = self.dim(axis)?;
            ensure!(
                batch <= axis.min(indices.rank()),
                "{batch} batch axes are too many for axis {axis} and {}",
                indices.shape()
            );
            let mut slice_sizes = Dims::from_slice(self.dims());
            slice_sizes[..batch].iter_mut().for_each(|size| *size = (*size).min(1));
            slice_sizes[axis] = size.min(1);
            let after = axis + indices.rank() - batch;
            let dims = GatherDims {
                offset_dims: (batch..axis).chain(after..after + self.rank() - axis - 1).collect(),
                collapsed_slice_dims: Axes::from_slice(&[axis]),
                start_index_map: Axes::from_slice(&[axis]),
                operand_batching_dims: (0..batch).collect(),
                start_indices_batching_dims: (0..batch).collect(),
                index_vector_dim: indices.rank(),
                slice_sizes,
            };
            Ok(self.gather(indices, dims))
        })
    }

    /// Reads the slices that the last axis of `indices` addresses, on this array's first axes.
    pub fn gather_nd(self, indices: Self) -> Self {
        self.builder.attempt(|| {
            let (batch, depth) = self.index_depth(indices)?;
            let size = |(axis, &size): (usize, &i64)| if axis < depth { size.min(1) } else { size };
            let dims = GatherDims {
                offset_dims: (batch..batch + self.rank() - depth).collect(),
                collapsed_slice_dims: (0..depth).collect(),
                start_index_map: (0..depth).collect(),
                index_vector_dim: batch,
                slice_sizes: self.dims().iter().enumerate().map(size).collect(),
                ..GatherDims::default()
            };
            Ok(self.gather(indices, dims))
        })
    }

    /// Combines `updates` into the slices that [`gather_nd`](Self::gather_nd) reads. Those out of range are skipped.
    pub fn scatter_nd(self, indices: Self, updates: Self, reducer: Reducer) -> Self {
        self.scatter_nd_with(indices, updates, self.builder.reducer(reducer, self.element()))
    }

    /// Like [`scatter_nd`](Self::scatter_nd), with any combiner of the old element and the update.
    pub fn scatter_nd_with(self, indices: Self, updates: Self, combiner: Combiner) -> Self {
        self.builder.attempt(|| {
            let (batch, depth) = self.index_depth(indices)?;
            let expected = [&indices.extents()[..batch], &self.extents()[depth..]].concat();
            let fits = Extent::all_may_equal(&updates.extents(), &expected);
            ensure!(fits, "expected updates of sizes {expected:?}, got {}", updates.shape());
            let conform = |updates: Self, axis: usize| match axis.checked_sub(batch) {
                Some(window) => updates.conformed_on(axis, self, depth + window),
                None => updates.conformed_on(axis, indices, axis),
            };
            let updates = (0..updates.rank()).fold(updates, conform);
            let dims = ScatterDims {
                update_window_dims: (batch..updates.rank()).collect(),
                inserted_window_dims: (0..depth).collect(),
                scatter_dims_to_operand_dims: (0..depth).collect(),
                index_vector_dim: batch,
                ..ScatterDims::default()
            };
            Ok(self.scatter(indices, updates, dims, combiner))
        })
    }

    /// Combines `updates` into the slices that `take(0, indices)` would read. Those out of range are skipped.
    pub fn scatter_rows(self, indices: Self, updates: Self, reducer: Reducer) -> Self {
        self.scatter_nd(indices.expand(indices.rank()), updates, reducer)
    }

    /// The number of batch axes of `indices`, and how many axes of this array each index addresses.
    fn index_depth(self, indices: Self) -> crate::Result<(usize, usize)> {
        let (batch, [depth]) = indices.trailing_dims()?;
        ensure!(
            depth <= self.rank() as i64,
            "the indices {} address more axes than {} has",
            indices.shape(),
            self.shape()
        );
        Ok((batch.len(), depth as usize))
    }
}

impl Builder {
    /// Joins arrays of one shape along a new axis.
    pub fn stack<'b>(&'b self, parts: &[Value<'b>], axis: usize) -> Value<'b> {
        self.concatenate(&parts.iter().map(|part| part.expand(axis)).collect::<Vec<_>>(), axis)
    }
}
