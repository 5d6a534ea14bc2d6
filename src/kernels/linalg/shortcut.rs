//! Solving by products with inverses, in the runs in which that is as right as substitution.

use std::ops::Range;

use super::matrix::Matrix;
use crate::kernels::prelude::*;
use crate::kernels::tuning::LONGEST_UNROLLED_SUM;

/// The greatest condition number of a matrix whose inverse is used. The bound on rounding errors grows by that factor.
const WORST_CONDITION: f64 = 100.0;

pub(super) struct Shortcut<'b> {
    pub matrices: Value<'b>,
    pub inverses: Value<'b>,
    /// The right-hand sides.
    pub b: Value<'b>,
    /// The row of the solution that depends on all of `b`.
    pub last_row: Range<i64>,
}

impl<'b> Shortcut<'b> {
    /// The solution from `multiply` if the matrices are well conditioned and it is finite, and else from `substitute`.
    pub fn solve(
        self,
        multiply: impl FnOnce() -> Result<Value<'b>>,
        substitute: impl FnOnce() -> Result<Value<'b>>,
    ) -> Result<Value<'b>> {
        let (builder, real) = (self.b.builder(), self.b.element().real());
        // Skeel's condition number, with room for elements of the inverse that underflowed.
        let condition =
            (self.inverses.abs() + real.min_positive() / real.epsilon()).matmul(self.matrices.abs().row_sums());
        let [x] = builder.if_else(
            condition.le(WORST_CONDITION).min_over(&[0, 1, 2]),
            || Ok([multiply()?]),
            || Ok([self.b.full_like(f64::NAN)]),
        )?;
        // Products carry an infinity or a NaN to the last row, but also to rows that substitution keeps it from.
        Ok(builder.if_else(is_finite(x.slice_axis(1, self.last_row))?, || Ok([x]), || Ok([substitute()?]))?[0])
    }
}

/// Whether the sums of some rows are all finite. Each is first folded onto itself, which XLA does in vectors.
fn is_finite(rows: Value<'_>) -> Result<Value<'_>> {
    let ([batch, _, columns], folds) = (rows.dims_exactly()?, LONGEST_UNROLLED_SUM);
    let width = (columns - 1) / folds + 1;
    let folded = rows.pad_axis(2, 0, (-columns).rem_euclid(folds), 0).reshape(&[batch, 1, folds, width]).sum_over(&[2]);
    Ok(folded.row_sums().abs().is_finite().min_over(&[0, 1, 2]))
}
