//! Operations that rearrange elements by rules fixed at compile time.

use smallvec::SmallVec;

use super::{Builder, IntoValue, Reducer, Value, ValueId, other_axes, select_axes};
use crate::hlo::axes::is_increasing;
use crate::hlo::{ArrayShape, Axes, Dims, Op, PadDim, SliceDim, WindowDim};
use crate::{Error, bail, ensure};

impl<'b> Value<'b> {
    /// The same elements, in the same order, under other sizes.
    pub fn reshape(self, dims: &[i64]) -> Self {
        if dims == self.dims() {
            return self;
        }
        self.builder.attempt(|| {
            let shape = ArrayShape::new(self.element(), dims)?;
            let count = self.count();
            ensure!(shape.count() == count, "cannot reshape {}, which has {count} elements, to {dims:?}", self.shape());
            match self.definition() {
                Some((Op::Reshape, source)) => Ok(source.reshape(dims)),
                Some((Op::Broadcast { .. }, source)) if source.rank() == 0 => Ok(source.broadcast_to(dims)),
                _ => self.builder.apply(Op::Reshape, self.builder.intern(shape), &[self]),
            }
        })
    }

    /// Repeats this array to the sizes `dims`, where its axis `i` becomes `axes[i]`.
    ///
    /// The axes must increase. An axis of size one is stretched.
    pub fn broadcast_in_dim(self, dims: &[i64], axes: &[usize]) -> Self {
        self.builder.attempt(|| {
            let sizes = self.dims();
            let fits = |(&size, &axis): (&i64, &usize)| dims.get(axis).is_some_and(|&to| size == to || size == 1);
            let valid = axes.len() == sizes.len() && is_increasing(axes) && sizes.iter().zip(axes).all(fits);
            ensure!(valid, "cannot broadcast {} to {dims:?}", self.shape());
            let shape = ArrayShape::new(self.element(), dims)?;
            if shape.count() == self.count() && self.count() > 0 && self.is_static() {
                return Ok(self.reshape(dims));
            }
            // Leaving out all the axes of size one may undo the reshape that made them.
            let undoes = sizes.contains(&1) && matches!(self.definition(), Some((Op::Reshape, _)));
            let is_kept = |&axis: &usize| sizes[axis] == dims[axes[axis]] && !(undoes && sizes[axis] == 1);
            if !(0..sizes.len()).all(|axis| is_kept(&axis)) {
                let (kept, stretched): (Axes, Axes) = (0..sizes.len()).partition(is_kept);
                let axes: Axes = kept.iter().map(|&axis| axes[axis]).collect();
                return Ok(self.squeeze(&stretched).broadcast_in_dim(dims, &axes));
            }
            match self.definition() {
                _ if dims.len() == sizes.len() => Ok(self),
                Some((Op::Broadcast { axes: inner }, source)) => {
                    Ok(source.broadcast_in_dim(dims, &inner.iter().map(|&axis| axes[axis]).collect::<Axes>()))
                }
                _ => self.builder.apply(
                    Op::Broadcast { axes: Axes::from_slice(axes) },
                    self.builder.intern(shape),
                    &[self],
                ),
            }
        })
    }

    /// Repeats this array to the sizes `dims`, matching axes from the last.
    pub fn broadcast_to(self, dims: &[i64]) -> Self {
        if dims == self.dims() {
            return self;
        }
        self.broadcast_in_dim(dims, &(dims.len().saturating_sub(self.rank())..dims.len()).collect::<Axes>())
    }

    /// Reorders the axes: axis `i` of the result is axis `permutation[i]` of this array.
    pub fn transpose(self, permutation: &[usize]) -> Self {
        self.builder.attempt(|| {
            self.check_one_per_axis(permutation.len(), "transpose")?;
            self.check_axes(permutation)?;
            if is_increasing(permutation) {
                return Ok(self);
            }
            if let Some((Op::Transpose { permutation: inner }, source)) = self.definition() {
                return Ok(source.transpose(&permutation.iter().map(|&axis| inner[axis]).collect::<Axes>()));
            }
            let dims = select_axes(self.dims(), permutation);
            self.builder.apply_as(Op::Transpose { permutation: permutation.into() }, self.element(), &dims, &[self])
        })
    }

    /// Reverses the order of the elements along some axes.
    pub fn reverse(self, axes: &[usize]) -> Self {
        self.builder.attempt(|| {
            self.check_axes(axes)?;
            let axes: Axes = axes.iter().copied().filter(|&axis| self.dims()[axis] > 1).collect();
            if axes.is_empty() {
                return Ok(self);
            }
            self.builder.apply_as(Op::Reverse { axes }, self.element(), self.dims(), &[self])
        })
    }

    /// Takes a range of each axis.
    pub fn slice(self, ranges: &[SliceDim]) -> Self {
        self.builder.attempt(|| {
            self.check_one_per_axis(ranges.len(), "slice")?;
            let mut dims = Dims::new();
            for (axis, (&SliceDim { start, limit, stride }, &size)) in ranges.iter().zip(self.dims()).enumerate() {
                let inside = 0 <= start && start <= limit && limit <= size && stride > 0;
                ensure!(inside, "the slice {start}:{limit}:{stride} is outside axis {axis} of {}", self.shape());
                dims.push(((limit - start) as u64).div_ceil(stride as u64) as i64);
            }
            if dims.as_slice() == self.dims() {
                return Ok(self);
            }
            self.builder.apply_as(Op::Slice(ranges.into()), self.element(), &dims, &[self])
        })
    }

    /// Adds copies of the scalar `fill` around and between the elements.
    pub fn pad(self, fill: impl IntoValue<'b>, padding: &[PadDim]) -> Self {
        self.builder.attempt(|| {
            let fill = fill.beside(self);
            self.check_one_per_axis(padding.len(), "pad")?;
            self.check_same_element(fill, "pad")?;
            ensure!(fill.rank() == 0, "pad fills with a scalar, got {}", fill.shape());
            if padding.iter().all(|pad| *pad == PadDim::default()) {
                return Ok(self);
            }
            let padded = |(pad, &size): (&PadDim, &i64)| {
                let gaps = (size - 1).max(0).checked_mul(pad.interior).filter(|_| pad.interior >= 0)?;
                size.checked_add(gaps)?.checked_add(pad.low)?.checked_add(pad.high).filter(|&size| size >= 0)
            };
            let Some(dims) = padding.iter().zip(self.dims()).map(padded).collect::<Option<Dims>>() else {
                bail!("cannot pad {} by {padding:?}", self.shape());
            };
            self.builder.apply_as(Op::Pad(padding.into()), self.element(), &dims, &[self, fill])
        })
    }

    /// Operands of these sizes as they were before a reshape gave them axes of size one, if each is that or a splat.
    ///
    /// Computing on those lets the one reshape that is left merge with the broadcast that usually follows.
    pub(super) fn without_unit_axes(self, operands: &[Self]) -> Option<SmallVec<[Self; 3]>> {
        if !self.dims().contains(&1) {
            return None;
        }
        let source = |operand: &Self| match operand.definition()? {
            (Op::Reshape, source)
                if !source.dims().contains(&1)
                    && source.dims().iter().eq(self.dims().iter().filter(|&&size| size != 1)) =>
            {
                Some(source)
            }
            (Op::Broadcast { .. }, source) if source.rank() == 0 => Some(source),
            _ => None,
        };
        let sources: SmallVec<[_; 3]> = operands.iter().map(source).collect::<Option<_>>()?;
        let dims = sources.iter().find(|source| source.count() == self.count())?.dims();
        Some(sources.iter().map(|source| source.broadcast_to(dims)).collect())
    }

    /// Whether XLA will find this array in memory. Any other it may compute inside each of its readers.
    pub(crate) fn is_stored(self) -> bool {
        use Op::*;
        let source = self.definition().filter(|(op, _)| *op == Reshape).map_or(self, |(_, source)| source);
        let module = &self.builder.state.borrow().module;
        module.instructions.get(source.instruction().index()).is_some_and(|instruction| {
            matches!(instruction.op, Parameter(_) | Constant(_) | GetTupleElement(_) | Concatenate { .. })
                || matches!(instruction.op, Dot(..) | Convolution(..) | ReduceWindow { .. })
        })
    }

    /// These numbers plus zero, which XLA will find in memory. On a CPU it fuses across barriers, but not windows.
    pub(crate) fn stored(self) -> Self {
        if self.is_stored() {
            return self;
        }
        let mut window = vec![WindowDim { high: 1, ..WindowDim::of(2) }];
        window.resize(self.rank() + 1, WindowDim::of(1));
        self.expand(0).reduce_window(Reducer::Sum, &window).squeeze(&[0])
    }

    /// The operation that made a static array from one other, if it is one that merges with its like.
    fn definition(self) -> Option<(Op, Self)> {
        let module = &self.builder.state.borrow().module;
        let op = &module.instructions.get(self.instruction().index()).filter(|_| self.is_static())?.op;
        let &source = module.operands(self.instruction()).first()?;
        matches!(op, Op::Reshape | Op::Broadcast { .. } | Op::Transpose { .. })
            .then(|| (op.clone(), self.builder.value(ValueId::new(source, module[source].shape))))
    }
}

impl Builder {
    /// Joins arrays along an axis that they have.
    pub fn concatenate<'b>(&'b self, parts: &[Value<'b>], axis: usize) -> Value<'b> {
        self.attempt(|| {
            let &first = parts.first().ok_or_else(|| Error::invalid("there is nothing to concatenate"))?;
            first.dim(axis)?;
            let conformed: Vec<_>;
            let parts = if parts.iter().all(|part| part.is_static()) {
                parts
            } else {
                let others = other_axes(first.rank(), &[axis]);
                let conform =
                    |&part: &Value<'b>| others.iter().fold(part, |part, &other| part.conformed_on(other, first, other));
                conformed = parts.iter().map(conform).collect();
                &conformed
            };
            let mut dims = Dims::from_slice(first.dims());
            for &part in &parts[1..] {
                first.check_same_element(part, "concatenate")?;
                let agrees = |other: usize| other == axis || part.dims()[other] == dims[other];
                let fits = part.rank() == first.rank() && (0..first.rank()).all(agrees);
                ensure!(fits, "cannot concatenate {} and {} along axis {axis}", first.shape(), part.shape());
                dims[axis] = dims[axis].saturating_add(part.dims()[axis]);
            }
            let filled: Vec<_> = parts.iter().copied().filter(|part| part.dims()[axis] > 0).collect();
            match filled[..] {
                [] => Ok(first),
                [only] => Ok(only),
                _ => self.apply_as(Op::Concatenate { axis }, first.element(), &dims, &filled),
            }
        })
    }
}
