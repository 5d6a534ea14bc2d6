//! Running sums and their like.

use super::{Reducer, Value};
use crate::Result;
use crate::hlo::Direction::{self, Ge, Gt, Le, Lt};
use crate::hlo::{ElementType, WindowDim};

/// About how many neighbours are combined directly. XLA unrolls and vectorizes a reduction of so few.
const BLOCK: i64 = 8;
/// Below this many elements, blocks would save too little time to pay for their instructions.
const FEWEST_FOR_BLOCKS: i64 = 1 << 10;

impl<'b> Value<'b> {
    /// The running combination along `axis`, each element included in its own.
    pub fn cumulative(self, reducer: Reducer, axis: usize) -> Self {
        if self.dim(axis).is_ok_and(|size| size <= 1) { self } else { self.running(reducer, axis, Le) }
    }

    /// For each position of `axis`, the combination of the elements at the positions that are in an `order` to it.
    pub(crate) fn running(self, reducer: Reducer, axis: usize, order: Direction) -> Self {
        self.builder.attempt(|| {
            let size = self.dim(axis)?;
            // In the evaluator, blocks are never faster than a window.
            if self.count() < FEWEST_FOR_BLOCKS || size < 2 || !self.is_static() || self.is_constant() {
                let (terms, window) =
                    self.running_window(axis, order, self.scalar(reducer.identity(self.element())))?;
                return Ok(terms.reduce_window(reducer, &window));
            }
            let [outer, inner] = [&self.dims()[..axis], &self.dims()[axis + 1..]].map(|dims| dims.iter().product());
            let lines = self.convert(reducer.accumulator(self.element())).reshape(&[outer, size, inner]);
            let divisors = (size.min(BLOCK / 2)..=2 * BLOCK).filter(|block| size % block == 0);
            let running = match divisors.min_by_key(|block| block.abs_diff(BLOCK)) {
                Some(block) => lines.running_by_blocks(reducer, order, block)?,
                None => lines.running_with_remainder(reducer, order, size),
            };
            Ok(running.reshape(self.dims()).convert(self.element()))
        })
    }

    /// An array and a window on it that covers what [`running`](Self::running) combines. XLA makes that linear work.
    pub(crate) fn running_window(
        self,
        axis: usize,
        order: Direction,
        identity: Self,
    ) -> Result<(Self, Vec<WindowDim>)> {
        let (size, mut window) = (self.dim(axis)?, vec![WindowDim::of(1); self.rank()]);
        let (low, high) = if matches!(order, Le | Lt) { (size - 1, 0) } else { (0, size - 1) };
        window[axis] = WindowDim { low, high, ..WindowDim::of(size) };
        let shift = i64::from(order == Lt) - i64::from(order == Gt);
        Ok((if shift == 0 { self } else { self.pad_axis(axis, shift, -shift, identity) }, window))
    }

    /// Runs along the middle one of three axes within each block, and then over the blocks' totals.
    fn running_by_blocks(self, reducer: Reducer, order: Direction, block: i64) -> Result<Self> {
        let ([outer, size, inner], identity) = (self.dims_exactly()?, self.scalar(reducer.identity(self.element())));
        let count = size / block;
        let blocks = self.reshape(&[outer, count, block, inner]);
        let pairs = [outer, count, block, block, inner];
        let [term, result] = [2, 3].map(|axis| self.builder.iota(ElementType::S32, &pairs, axis));
        let terms = term.compare(order, result).select(blocks.broadcast_in_dim(&pairs, &[0, 1, 2, 4]), identity);
        let mut running = terms.reduce_over(reducer, &[2]);
        if count > 1 {
            let strictly = if matches!(order, Le | Lt) { Lt } else { Gt };
            let earlier = blocks.total(running, reducer, 2, order).running(reducer, 1, strictly);
            running = reducer.combine(earlier.spread(&[2], running), running);
        }
        Ok(running.reshape(self.dims()))
    }

    /// Runs over the whole blocks of a middle axis, and then over the rest. Padding would keep XLA from vectorizing.
    fn running_with_remainder(self, reducer: Reducer, order: Direction, size: i64) -> Self {
        let (is_forward, rest) = (matches!(order, Le | Lt), size % BLOCK);
        let parts = if is_forward { [0..size - rest, size - rest..size] } else { [rest..size, 0..rest] };
        let [first, second] = parts.map(|part| self.slice_axis(1, part));
        let head = first.running(reducer, 1, order);
        let tail = reducer
            .combine(first.total(head, reducer, 1, order).spread(&[1], second), second.running(reducer, 1, order));
        self.builder.concatenate(&if is_forward { [head, tail] } else { [tail, head] }, 1)
    }

    /// The combination of a whole axis, from the `running` one along it.
    fn total(self, running: Self, reducer: Reducer, axis: usize, order: Direction) -> Self {
        let end = if matches!(order, Le | Lt) { self.dims()[axis] - 1 } else { 0 };
        let last = running.index_axis(axis, end);
        if matches!(order, Le | Ge) { last } else { reducer.combine(last, self.index_axis(axis, end)) }
    }
}
