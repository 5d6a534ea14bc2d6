//! Triangular systems.

use std::ops::Range;

use super::matrix::{Blocks, Matrix, Triangle};
use super::shortcut::Shortcut;
use crate::kernels::prelude::*;
use crate::kernels::tuning::MANY;

/// Up to this `rows² × columns` of the right-hand sides, a loop of substitutions is as fast as any other way.
pub(super) const LITTLE_WORK: i64 = 1 << 17;
/// Up to this many rows, each may have its own instructions.
const FEW_ROWS: i64 = 8;
/// About the most blocks that are inverted, since each has its own instructions.
const MOST_BLOCKS: i64 = 32;
/// The most blocks that get loops of their own. One loop over all the rows would multiply by as many zeros as numbers.
const MOST_LOOPS: i64 = 8;

/// Solves `a x = b`, reading one triangle of `a`.
pub(super) fn solve<'b>(a: Value<'b>, triangle: Triangle, b: Value<'b>) -> Result<Value<'b>> {
    let (system, [_, n, columns]) = (System { a, triangle, b }, b.dims_exactly()?);
    let size = (2 * n.isqrt()).max(n / MOST_BLOCKS).max(Blocks::covering(n).size).min(n);
    // Inverting is as much work as substituting in `size` columns, but only within the blocks.
    let is_wide = columns >= size / 2 && n.saturating_mul(columns) / 4 >= size * size;
    if n <= FEW_ROWS && b.count() >= MANY {
        system.by(substitute_unrolled)
    } else if is_wide && (n * n).saturating_mul(columns) > LITTLE_WORK {
        system.by_inverses(size)
    } else {
        system.by(substitute_blocks)
    }
}

/// Like [`solve`], with ones in place of the diagonal.
pub(super) fn solve_unit<'b>(a: Value<'b>, triangle: Triangle, b: Value<'b>) -> Result<Value<'b>> {
    solve(a.replace_where(a.i().eq(a.j()), 1), triangle, b)
}

struct System<'b> {
    a: Value<'b>,
    triangle: Triangle,
    b: Value<'b>,
}

impl<'b> System<'b> {
    /// Reversing the equations and the unknowns turns an upper triangle into a lower one.
    fn flipped(&self, x: Value<'b>, axes: &[usize]) -> Value<'b> {
        if self.triangle == Triangle::Upper { x.reverse(axes) } else { x }
    }

    /// Where a `span` of the lower triangular system lies among `count` rows or columns of this one.
    fn placed(&self, span: Range<i64>, count: i64) -> Range<i64> {
        if self.triangle == Triangle::Upper { count - span.end..count - span.start } else { span }
    }

    /// The solution, by a method for lower triangles.
    fn by(&self, method: fn(Value<'b>, Value<'b>) -> Result<Value<'b>>) -> Result<Value<'b>> {
        Ok(self.flipped(method(self.flipped(self.a, &[1, 2]), self.flipped(self.b, &[1]))?, &[1]))
    }

    /// Multiplies by the inverses of diagonal blocks of a `size`, unless substitution would be more right.
    fn by_inverses(&self, size: i64) -> Result<Value<'b>> {
        let (builder, [batch, n, _]) = (self.a.builder(), self.b.dims_exactly()?);
        let a = self.flipped(self.a, &[1, 2]);
        let block = |start: i64| {
            let end = n.min(start + size);
            a.part(start..end, start..end).extended(start + size - end)
        };
        let blocks: Vec<_> = (0..n).step_by(size as usize).map(block).collect();
        let blocks = builder.concatenate(&blocks, 0).triangle(Triangle::Lower);
        let inverses = substitute_blocks(blocks, blocks.identity_like())?;
        let multiply = |span: Range<i64>, b: Value<'b>| {
            let (first, rows) = (batch.saturating_mul(span.start / size), span.end - span.start);
            let inverse = inverses.slice_axis(0, first..first.saturating_add(batch)).corner(rows, rows);
            Ok(self.flipped(inverse, &[1, 2]).matmul(b))
        };
        let substitute = |span: Range<i64>, b: Value<'b>| {
            let span = self.placed(span, n);
            Self { a: self.a.part(span.clone(), span), b, ..*self }.by(substitute_blocks)
        };
        let shortcut = Shortcut { matrices: blocks, inverses, b: self.b, last_row: self.placed(n - 1..n, n) };
        shortcut.solve(
            || self.by_halves(0..n, self.b, size, &multiply),
            || self.by_halves(0..n, self.b, size.max((n - 1) / MOST_LOOPS + 1), &substitute),
        )
    }

    /// Solves for the first half of the unknowns in `span`, then for the rest, down to blocks of a `size`.
    fn by_halves(
        &self,
        span: Range<i64>,
        b: Value<'b>,
        size: i64,
        solve_block: &dyn Fn(Range<i64>, Value<'b>) -> Result<Value<'b>>,
    ) -> Result<Value<'b>> {
        let (n, Range { start, end }) = (self.a.dim(1)?, span);
        let (rows, middle) = (end - start, start + (end - start + size - 1) / size / 2 * size);
        if rows <= size {
            return solve_block(start..end, b);
        }
        let [first, second] =
            [0..middle - start, middle - start..rows].map(|it| b.slice_axis(1, self.placed(it, rows)));
        let x = self.by_halves(start..middle, first, size, solve_block)?;
        let rest = second - self.a.part(self.placed(middle..end, n), self.placed(start..middle, n)).matmul(x);
        let y = self.by_halves(middle..end, rest, size, solve_block)?;
        Ok(b.builder().concatenate(&if self.triangle == Triangle::Upper { [y, x] } else { [x, y] }, 1))
    }
}

/// Forward substitution without a loop, which XLA fuses into few passes over `b`.
fn substitute_unrolled<'b>(a: Value<'b>, b: Value<'b>) -> Result<Value<'b>> {
    let (n, mut x, mut rest) = (a.dim(1)?, Vec::new(), b);
    for i in 0..n {
        let unknown = rest.slice_axis(1, 0..1) / a.part(i..i + 1, i..i + 1);
        rest = rest.slice_axis(1, 1..n - i) - a.part(i + 1..n, i..i + 1) * unknown;
        x.push(unknown);
    }
    Ok(a.builder().concatenate(&x, 1))
}

/// Forward substitution a block of rows at a time, so that most of the work is in matrix products.
fn substitute_blocks<'b>(a: Value<'b>, b: Value<'b>) -> Result<Value<'b>> {
    let n = a.dim(1)?;
    let Blocks { count, size, padding } = Blocks::covering(n);
    if count == 1 {
        return substitute(a, b);
    }
    let (a, b) = (a.extended(padding), b.pad_axis(1, 0, padding, 0));
    let [x] = a.builder().for_loop(count, [b.zeros_like()], |block, [x]| {
        let start = block * size;
        let rows = a.dynamic_slice_axis(1, start, size);
        let rest = b.dynamic_slice_axis(1, start, size) - rows.j().lt(start).select(rows, 0).matmul(x);
        Ok([x.dynamic_update_axis(1, start, substitute(rows.dynamic_slice_axis(2, start, size), rest)?)])
    })?;
    Ok(x.slice_axis(1, 0..n))
}

/// `x[i] = (b[i] - a[i, ..i] x[..i]) / a[i, i]`.
fn substitute<'b>(a: Value<'b>, b: Value<'b>) -> Result<Value<'b>> {
    let below = a.j().lt(a.i()).select(a, 0);
    let [x] = a.builder().for_loop(a.dim(1)?, [b.zeros_like()], |i, [x]| {
        Ok([x.dynamic_update_axis(1, i, (b.row(i) - below.row(i).matmul(x)) / a.row(i).column(i))])
    })?;
    Ok(x)
}
