//! Gaussian elimination with partial pivoting.

use super::matrix::{Blocks, Matrix, Triangle};
use super::shortcut::Shortcut;
use super::triangular::{self, LITTLE_WORK};
use crate::kernels::prelude::*;
use crate::kernels::reductions::least_label_of_extreme;

/// From this many right-hand sides for each row, one product with the inverse beats two triangular solves.
const WIDE: i64 = 8;

/// Solves `a x = b`.
pub(super) fn solve<'b>(a: Value<'b>, b: Value<'b>) -> Result<Value<'b>> {
    let (lu, [_, n, columns]) = (Lu::new(a)?, b.dims_exactly()?);
    // A larger matrix is seldom so well conditioned that its inverse is used.
    if Blocks::covering(n).count > 1 || columns / WIDE < n || (n * n).saturating_mul(columns) <= LITTLE_WORK {
        return lu.substitute(b);
    }
    let inverses = lu.substitute(a.identity_like())?;
    Shortcut { matrices: a, inverses, b, last_row: 0..1 }.solve(|| Ok(inverses.matmul(b)), || lu.substitute(b))
}

/// The decomposition `a[order] = l u`.
pub(super) struct Lu<'b> {
    /// `u`, and below it `l` without its diagonal of ones.
    pub factors: Value<'b>,
    /// The row of `a` at each position, of sizes `[batch, rows]`.
    pub order: Value<'b>,
    /// Whether that permutation is odd, of sizes `[batch, 1]`.
    is_odd: Value<'b>,
}

impl<'b> Lu<'b> {
    /// Eliminates a panel of columns at a time, and updates the rest of the matrix by one product.
    pub fn new(a: Value<'b>) -> Result<Self> {
        let (builder, [batch, n, _]) = (a.builder(), a.dims_exactly()?);
        let Blocks { count, size, padding } = Blocks::covering(n);
        let unmoved = builder.iota(ElementType::S32, &[batch, n + padding], 1);
        let mut state = [a.extended(padding), unmoved, builder.zeros(ElementType::Pred, &[batch, 1])];
        if a.count() > 0 && count == 1 {
            let [panel, order, is_odd] = eliminate(a, unmoved.scalar(0))?;
            state = [panel.take_batched(1, order, 1), order, is_odd];
        } else if a.count() > 0 {
            state = builder.for_loop(count, state, |block, [a, order, is_odd]| {
                let (start, end) = (block * size, (block + 1) * size);
                let [panel, moves, flips] = eliminate(a.dynamic_slice_axis(2, start, size), start)?;
                let panel = panel.take_batched(1, moves, 1);
                let a = a.take_batched(1, moves, 1).dynamic_update_axis(2, start, panel);
                let rows = a.dynamic_slice_axis(1, start, size);
                let u = triangular::solve_unit(panel.dynamic_slice_axis(1, start, size), Triangle::Lower, rows)?;
                let a = a.i().min(a.j()).ge(end).select(a - panel.matmul(u), a);
                let a = a.dynamic_update_axis(1, start, rows.j().ge(end).select(u, rows));
                Ok([a, order.take_batched(1, moves, 1), is_odd ^ flips])
            })?;
        }
        let [factors, order, is_odd] = state;
        Ok(Self { factors: factors.corner(n, n), order: order.slice_axis(1, 0..n), is_odd })
    }

    fn substitute(&self, b: Value<'b>) -> Result<Value<'b>> {
        let y = triangular::solve_unit(self.factors, Triangle::Lower, b.take_batched(1, self.order, 1))?;
        triangular::solve(self.factors, Triangle::Upper, y)
    }

    /// The determinant's sign, and the logarithm of its magnitude.
    pub fn log_determinant(&self) -> [Value<'b>; 2] {
        let pivots = self.factors.diagonal();
        let logarithm = pivots.abs().log().sum_over(&[1, 2]);
        let sign = pivots.sign().reduce_over(Reducer::Product, &[1, 2]);
        [self.is_odd.squeeze(&[1]).select(-sign, sign), logarithm]
    }
}

/// Factors a panel whose diagonal begins in row `start`. Also gives the new order of its rows, and whether that is odd.
///
/// Each pivot is the first of the greatest magnitude in what is left of its column. Rows only trade their places in
/// that order, and stay where they are, so that XLA can update the panel in place.
fn eliminate<'b>(panel: Value<'b>, start: Value<'b>) -> Result<[Value<'b>; 3]> {
    // Transposed, so that the long axis is the contiguous one.
    let (t, size) = (panel.interleaved().transposed(), panel.dim(2)?);
    let unmoved = t.slice_axis(1, 0..1).j();
    let initial = [t, unmoved, unmoved, t.corner(1, 1).convert(ElementType::Pred).zeros_like()];
    let [t, order, _, is_odd] = t.builder().for_loop(size, initial, |k, [t, order, places, is_odd]| {
        let (line, diagonal) = (t.row(k), start + k);
        let magnitudes = places.ge(diagonal).select(line.abs().replace_where(line.is_nan(), 0), -1);
        let best = least_label_of_extreme(magnitudes, places, 2, Direction::Gt).expand(2);
        let chosen = order.column_of_each(best);
        let order =
            order.j().eq(diagonal).select(chosen, order.replace_where(order.j().eq(best), order.column(diagonal)));
        let places = places.eq(best).select(diagonal, places.replace_where(places.eq(diagonal), best));
        let pivots = t.column_of_each(chosen);
        let multipliers = line / pivots.row(k).replace_where(pivots.row(k).eq(0), 1);
        let eliminated = t.i().gt(k).select(t - pivots * multipliers, t.i().eq(k).select(multipliers, t));
        Ok([places.gt(diagonal).select(eliminated, t), order, places, is_odd ^ best.ne(diagonal)])
    })?;
    Ok([t.transposed().separated(), order.separated().squeeze(&[1]), is_odd.separated().squeeze(&[1])])
}
