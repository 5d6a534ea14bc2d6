//! Reductions over axes and windows, and sorting.

use std::ops::Range;

use super::{Builder, Combiner, Reducer, Value, other_axes, select_axes};
use crate::hlo::{ArrayShape, Axes, ComputationId, Dims, ElementType, Op, WindowDim};
use crate::{Error, Result, bail, ensure};

/// From this many elements, reducing several axes as one saves enough time to pay for compiling more kernels.
const FEWEST_FOR_RUNS: i64 = 1 << 17;

/// The fewest elements in a run of axes that counts as long. XLA unrolls a reduction over shorter ones.
const SHORTEST_LONG_RUN: i64 = 8;

impl Builder {
    /// Reduces arrays of the same sizes together.
    ///
    /// The combiner takes the accumulators, then the elements. Each initial scalar must be an identity.
    pub fn reduce<'b>(
        &'b self,
        arrays: &[Value<'b>],
        initial: &[Value<'b>],
        axes: &[usize],
        combiner: Combiner,
    ) -> Vec<Value<'b>> {
        self.attempt_many(arrays.len(), || {
            let (first, combiner) = self.check_reduction(arrays, initial, combiner)?;
            first.check_axes(axes)?;
            let dims = select_axes(first.dims(), &other_axes(first.rank(), axes));
            let mut axes = Box::<[usize]>::from(axes);
            axes.sort_unstable();
            self.apply_variadic(Op::Reduce { axes, combiner }, shapes(arrays, &dims)?, &[arrays, initial].concat())
        })
    }

    /// Like [`reduce`](Self::reduce), over each position of a window. Padding holds the initial scalars.
    pub fn reduce_window<'b>(
        &'b self,
        arrays: &[Value<'b>],
        initial: &[Value<'b>],
        window: &[WindowDim],
        combiner: Combiner,
    ) -> Vec<Value<'b>> {
        self.attempt_many(arrays.len(), || {
            let (first, combiner) = self.check_reduction(arrays, initial, combiner)?;
            let op = Op::ReduceWindow { window: window.into(), combiner };
            self.apply_variadic(op, shapes(arrays, &first.window_positions(window)?)?, &[arrays, initial].concat())
        })
    }

    /// Sorts arrays of the same sizes together, stably.
    ///
    /// The comparator takes two elements of each array in turn, and says whether the first goes before the second.
    pub fn sort<'b>(&'b self, arrays: &[Value<'b>], axis: usize, comparator: Combiner) -> Vec<Value<'b>> {
        self.attempt_many(arrays.len(), || {
            let first = first_of_alike(arrays)?;
            first.dim(axis)?;
            let pairs = comparator_parameters(arrays);
            let comparator = self.callee(comparator, &pairs, &[ElementType::Pred])?;
            self.apply_variadic(Op::Sort { axis, comparator }, shapes(arrays, first.dims())?, arrays)
        })
    }

    fn check_reduction<'b>(
        &self,
        arrays: &[Value<'b>],
        initial: &[Value<'b>],
        combiner: Combiner,
    ) -> Result<(Value<'b>, ComputationId)> {
        let first = first_of_alike(arrays)?;
        let elements: Vec<_> = arrays.iter().map(|array| array.element()).collect();
        let fits =
            initial.iter().map(|value| value.shape().clone()).eq(elements.iter().copied().map(ArrayShape::scalar));
        ensure!(fits, "a reduction of {elements:?} needs an initial scalar of each type");
        Ok((first, self.callee(combiner, &elements.repeat(2), &elements)?))
    }
}

impl<'b> Value<'b> {
    /// Combines the elements along `axes`, which disappear. Narrow floats accumulate in `f32`.
    pub fn reduce_over(self, reducer: Reducer, axes: &[usize]) -> Self {
        match reducer {
            _ if axes.is_empty() => self,
            Reducer::Max | Reducer::Min if self.repays_comparing(axes) => self.extreme_over(reducer, axes),
            _ => self.accumulate(reducer, |array, combiner, initial| array.combined_over(combiner, initial, axes)),
        }
    }

    /// Combines the elements along `axes`, from an `initial` scalar that changes none of them.
    ///
    /// XLA's CPU backend reduces one axis in vectors, but several an element at a time. So in a large array, each long
    /// run of neighbouring axes becomes one.
    pub(crate) fn combined_over(self, combiner: Combiner, initial: Self, axes: &[usize]) -> Self {
        let at_once = |array: Self, axes: &[usize]| self.builder.reduce(&[array], &[initial], axes, combiner)[0];
        let long_axes = axes.iter().filter(|&&axis| self.dims().get(axis) > Some(&1)).count();
        let is_large = self.count() >= FEWEST_FOR_RUNS && self.is_static() && !self.is_constant();
        let merges = long_axes > 1 && is_large && self.check_axes(axes).is_ok();
        let Some(Range { start, end }) = merges.then(|| self.long_run(axes)).flatten() else {
            return if axes.is_empty() { self } else { at_once(self, axes) };
        };
        let dims = self.dims();
        let parts = [&dims[..start], &dims[start..end], &dims[end..]];
        let [before, run, after] = parts.map(|part| part.iter().product::<i64>());
        // Without a new axis among those that are kept, XLA would undo the reshape.
        let rest = at_once(self.reshape(&[1, before, run, after]), &[2]).reshape(&[parts[0], parts[2]].concat());
        let others = axes.iter().filter(|axis| !(start..end).contains(axis));
        let others: Axes = others.map(|&axis| if axis < start { axis } else { axis - (end - start) }).collect();
        rest.combined_over(combiner, initial, &others)
    }

    /// The first run of neighbouring `axes` that is long.
    pub(super) fn long_run(self, axes: &[usize]) -> Option<Range<usize>> {
        let end = |start| (start..self.rank()).find(|axis| !axes.contains(axis)).unwrap_or(self.rank());
        let length = |run: &Range<usize>| self.dims()[run.clone()].iter().copied().fold(1, i64::saturating_mul);
        (0..self.rank()).map(|start| start..end(start)).find(|run| length(run) >= SHORTEST_LONG_RUN)
    }

    /// Combines the elements under each position of a window. Narrow floats accumulate in `f32`.
    pub fn reduce_window(self, reducer: Reducer, window: &[WindowDim]) -> Self {
        self.accumulate(reducer, |array, combiner, initial| {
            self.builder.reduce_window(&[array], &[initial], window, combiner)[0]
        })
    }

    /// For each position of the window, combines an element of `source` into the element that `select` prefers.
    pub fn select_and_scatter(
        self,
        source: Self,
        initial: Self,
        window: &[WindowDim],
        select: Combiner,
        scatter: Combiner,
    ) -> Self {
        self.builder.attempt(|| {
            self.check_same_element(source, "select-and-scatter")?;
            let positions = self.window_positions(window)?;
            ensure!(
                source.dims() == &positions[..],
                "expected a source of sizes {positions:?}, got {}",
                source.shape()
            );
            let undilated = window.iter().all(|dim| dim.window_dilation == 1 && dim.base_dilation == 1);
            ensure!(undilated, "select-and-scatter takes no dilation");
            let (_, scatter) = self.builder.check_reduction(&[source], &[initial], scatter)?;
            let select = self.builder.callee(select, &[self.element(); 2], &[ElementType::Pred])?;
            let op = Op::SelectAndScatter { window: window.into(), select, scatter };
            self.builder.apply_as(op, self.element(), self.dims(), &[self, source, initial])
        })
    }

    /// The `k` greatest, or least, elements along the last axis in order, and their `s32` positions.
    pub fn top_k(self, k: i64, largest: bool) -> [Self; 2] {
        let found = self.builder.attempt_many(2, || {
            let (leading, [size]) = self.trailing_dims()?;
            ensure!((0..=size).contains(&k), "cannot take the top {k} of {}", self.shape());
            ensure!(self.element().is_integer() || self.element().is_float(), "topk does not take {}", self.shape());
            let values = ArrayShape::new(self.element(), &[leading, &[k]].concat())?;
            let positions = values.with_element(ElementType::S32);
            self.builder.apply_variadic(Op::TopK { k, largest }, vec![values, positions], &[self])
        });
        [found[0], found[1]]
    }

    fn accumulate(self, reducer: Reducer, reduce: impl FnOnce(Self, Combiner, Self) -> Self) -> Self {
        let wide = reducer.accumulator(self.element());
        let initial = self.builder.scalar(wide, reducer.identity(wide));
        reduce(self.convert(wide), self.builder.reducer(reducer, wide), initial).convert(self.element())
    }

    fn window_positions(self, window: &[WindowDim]) -> Result<Dims> {
        self.check_one_per_axis(window.len(), "a window")?;
        let positions = |(dim, &size): (&WindowDim, &i64)| match dim.output_size(size) {
            Some(positions) => Ok(positions),
            None => bail!("{dim:?} is no window for {}", self.shape()),
        };
        window.iter().zip(self.dims()).map(positions).collect()
    }
}

fn first_of_alike<'b>(arrays: &[Value<'b>]) -> Result<Value<'b>> {
    let &first = arrays.first().ok_or_else(|| Error::invalid("at least one array is needed"))?;
    match arrays.iter().find(|array| array.dims() != first.dims()) {
        Some(other) => bail!("{} and {} must have the same sizes", first.shape(), other.shape()),
        None => Ok(first),
    }
}

/// The types that a sort's comparator takes: two elements of each array in turn.
pub(super) fn comparator_parameters(arrays: &[Value<'_>]) -> Vec<ElementType> {
    arrays.iter().flat_map(|array| [array.element(); 2]).collect()
}

fn shapes(arrays: &[Value<'_>], dims: &[i64]) -> Result<Vec<ArrayShape>> {
    arrays.iter().map(|array| Ok(ArrayShape::new(array.element(), dims)?)).collect()
}
