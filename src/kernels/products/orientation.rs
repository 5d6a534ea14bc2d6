//! Which operand of a dot comes first.

use crate::hlo::DotDims;
use crate::kernels::prelude::*;

/// The smallest right-hand matrix whose order saves enough time to pay for the reshapes: its elements, and its depth.
const FEWEST_ELEMENTS: i64 = 1 << 14;
const LEAST_DEPTH: i64 = 32;

/// Like [`Value::dot_general`], but computes `x wᵀ` as `(w xᵀ)ᵀ` if `x` has few rows.
///
/// XLA's CPU backend rearranges a transposed right operand an element at a time, which then takes most of the time.
pub(super) fn dot<'b>(x: Value<'b>, w: Value<'b>, dims: DotDims) -> Value<'b> {
    let is_transposed = dims.rhs_contracting.iter().any(|&axis| axis + 1 == w.rank());
    let Some([batch, rows, columns]) = is_transposed.then(|| few_rows(x, w, &dims)).flatten() else {
        return x.dot_general(w, dims);
    };
    let swapped = DotDims {
        lhs_batch: dims.rhs_batch.clone(),
        lhs_contracting: dims.rhs_contracting.clone(),
        rhs_batch: dims.lhs_batch.clone(),
        rhs_contracting: dims.lhs_contracting.clone(),
    };
    // This one checks the sizes and gives the result's, and is then dead code.
    let direct = x.dot_general(w, dims);
    // Without a new axis in the transpose, XLA would swap the operands back.
    w.dot_general(x, swapped).reshape(&[batch, columns, 1, rows]).transpose(&[0, 2, 3, 1]).reshape(direct.dims())
}

/// The number of matrices in a product of floats, and the rows and columns of each, if `x` is far smaller than `w`.
fn few_rows(x: Value<'_>, w: Value<'_>, dims: &DotDims) -> Option<[i64; 3]> {
    if !(w.count() >= FEWEST_ELEMENTS && w.element().is_float() && x.is_static() && w.is_static()) {
        return None;
    }
    let size = |axes: &Axes| select_axes(w.dims(), axes).iter().product::<i64>();
    let (batch, depth) = (size(&dims.rhs_batch), size(&dims.rhs_contracting));
    let [rows, columns] = [x, w].map(|operand| operand.count() / (batch * depth));
    let is_large = depth >= LEAST_DEPTH && depth * columns >= FEWEST_ELEMENTS;
    (is_large && (2..=(depth / 2).min(columns / 4)).contains(&rows)).then_some([batch, rows, columns])
}
