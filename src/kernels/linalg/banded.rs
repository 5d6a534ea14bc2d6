//! Matrices that are stored as a few diagonals, one to a row. The work is linear in their size.

use super::matrix::{Matrix, Triangle};
use crate::kernels::prelude::*;

/// How a tridiagonal system's pivots are chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pivoting {
    None,
    Partial,
    /// Partial, with a tiny number in place of a zero.
    Perturbed,
}

/// The product with `x` of the matrix that has these three diagonals, each as a column.
pub(super) fn multiply_tridiagonal<'b>([above, main, below]: [Value<'b>; 3], x: Value<'b>) -> Result<Value<'b>> {
    let n = x.dim(1)?;
    if n < 2 {
        return Ok(main * x);
    }
    let from_next = above.slice_axis(1, 0..n - 1) * x.slice_axis(1, 1..n);
    let from_previous = below.slice_axis(1, 1..n) * x.slice_axis(1, 0..n - 1);
    Ok(main * x + from_next.pad_axis(1, 0, 1, 0) + from_previous.pad_axis(1, 1, 0, 0))
}

/// Solves `a x = b`, or `aᴴ x = b`. `bands` holds the diagonals of `a` from the highest, and `a[i, j]` in column `i`.
pub(super) fn solve_triangular<'b>(
    bands: Value<'b>,
    triangle: Triangle,
    adjoint: bool,
    b: Value<'b>,
) -> Result<Value<'b>> {
    let [_, count, n] = bands.dims_exactly()?;
    ensure!((1..=n).contains(&count), "a triangle of size {n} cannot have {count} bands");
    // Reversing the equations and the unknowns turns an upper triangle into a lower one.
    let mut lower = if triangle == Triangle::Upper { bands.reverse(&[1, 2]) } else { bands };
    if adjoint {
        lower = lower.conj().reverse(&[2]).take_batched(2, lower.j() - lower.i(), 2);
    }
    let equations = lower.j().ge(lower.i()).select(lower, 0).matrix_transpose();
    let order: &[usize] = if (triangle == Triangle::Upper) == adjoint { &[] } else { &[1] };
    Ok(substitute(equations, b.reverse(order))?.reverse(order))
}

/// Forward substitution, where element `d` of equation `i` multiplies `x[i - d]`.
fn substitute<'b>(equations: Value<'b>, b: Value<'b>) -> Result<Value<'b>> {
    let [_, n, width] = equations.dims_exactly()?;
    let (diagonal, reach) = (equations.slice_axis(2, 0..1), width - 1);
    if reach == 0 {
        return Ok(b / diagonal);
    }
    let earlier = equations.slice_axis(2, 1..width).reverse(&[2]).expand(3);
    let [x] = b.builder().for_loop(n, [b.zeros_like().pad_axis(1, reach, 0, 0)], |i, [x]| {
        let known = (earlier.row(i) * x.dynamic_slice_axis(1, i, reach).expand(1)).sum_over(&[2]);
        Ok([x.dynamic_update_axis(1, i + reach, (b.row(i) - known) / diagonal.row(i))])
    })?;
    Ok(x.slice_axis(1, reach..reach + n))
}

/// Solves a system from its upper, main and lower diagonals. A zero pivot makes the whole solution NaN.
pub(super) fn solve_tridiagonal<'b>(diagonals: Value<'b>, b: Value<'b>, pivoting: Pivoting) -> Result<Value<'b>> {
    let [_, count, n] = diagonals.dims_exactly()?;
    ensure!(count == 3, "expected 3 diagonals, got {count}");
    if pivoting == Pivoting::None {
        return solve_in_order([0, 1, 2].map(|row| diagonals.slice_axis(1, row..row + 1).matrix_transpose()), b);
    }
    let a = diagonals.reverse(&[1]).matrix_transpose();
    let a = (a.i() + a.j()).le(n).select(a, 0);
    let reduced = eliminate(b.builder().concatenate(&[a, b], 2))?.reverse(&[1]);
    let (mut u, y) = (reduced.slice_axis(2, 0..3), reduced.slice_axis(2, 3..reduced.dim(2)?));
    if pivoting == Pivoting::Perturbed {
        let real = u.element().real();
        let tiny = (u.abs().greatest() * real.epsilon()).max(real.min_positive());
        u = u.replace_where(u.j().eq(0) & u.eq(0), tiny.convert(u.element()));
    }
    let is_singular = u.slice_axis(2, 0..1).eq(0).greatest();
    Ok(substitute(u, y)?.reverse(&[1]).replace_where(is_singular, f64::NAN))
}

/// Thomas's algorithm, on diagonals that are columns. XLA runs a loop several times as fast if its body is this small.
fn solve_in_order<'b>([above, main, below]: [Value<'b>; 3], b: Value<'b>) -> Result<Value<'b>> {
    let n = b.dim(1)?;
    let (first, last) = (|x: Value<'b>| x.slice_axis(1, 0..1), |x: Value<'b>| x.slice_axis(1, n - 1..n));
    let pivot = |i, before| main.row(i) - below.row(i) / before * above.row(i - 1);
    let pivots = recurrence(main, [0, 1], first(main), pivot)?;
    let y = recurrence(b, [0, 1], first(b), |i, before| b.row(i) - below.row(i) / pivots.row(i - 1) * before)?;
    let unknown = |i, after| (y.row(i) - above.row(i) * after) / pivots.row(i);
    let x = recurrence(b, [n - 1, -1], last(y) / last(pivots), unknown)?;
    Ok(x.replace_where(pivots.eq(0).greatest(), f64::NAN))
}

/// A matrix like `like`, made from its row `start` on by steps of `stride`. `next` gets a number and the latest row.
fn recurrence<'b>(
    like: Value<'b>,
    [start, stride]: [i64; 2],
    first: Value<'b>,
    next: impl FnOnce(Value<'b>, Value<'b>) -> Value<'b>,
) -> Result<Value<'b>> {
    let [rows, _] =
        like.builder().for_loop(like.dim(1)? - 1, [first.broadcast_like(like), first], |step, [rows, latest]| {
            let i = step * stride + (start + stride);
            let row = next(i, latest);
            Ok([rows.dynamic_update_axis(1, i, row), row])
        })?;
    Ok(rows)
}

/// Gaussian elimination with pivoting, on equations of three coefficients, followed by their right-hand sides.
///
/// The coefficients start left of the diagonal in the argument, and on it in the result.
fn eliminate<'b>(equations: Value<'b>) -> Result<Value<'b>> {
    let (builder, [_, n, width]) = (equations.builder(), equations.dims_exactly()?);
    let leading = |equation: Value<'b>| equation.slice_axis(2, 0..1);
    let without_leading = |equation: Value<'b>| {
        builder.concatenate(&[equation.slice_axis(2, 1..3).pad_axis(2, 0, 1, 0), equation.slice_axis(2, 3..width)], 2)
    };
    let first = without_leading(equations.slice_axis(1, 0..1));
    let [reduced, last] = builder.for_loop(n - 1, [equations.zeros_like(), first], |i, [reduced, current]| {
        let next = equations.row(i + 1);
        let swaps = leading(next).abs().gt(leading(current).abs());
        let (pivot, other) = (swaps.select(next, current), swaps.select(current, next));
        let multiplier = leading(pivot).ne(0).select(leading(other) / leading(pivot), 0);
        Ok([reduced.dynamic_update_axis(1, i, pivot), without_leading(other - multiplier * pivot)])
    })?;
    Ok(builder.concatenate(&[reduced.slice_axis(1, 0..n - 1), last], 1))
}
