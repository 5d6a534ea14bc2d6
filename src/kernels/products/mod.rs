//! Matrix and tensor products.

mod einsum;
mod orientation;

pub(super) use einsum::einsum;
use einsum::{Label, Labels, Term};

use super::prelude::*;
use crate::hlo::DotDims;

pub(super) const KERNELS: &[Kernel] = kernels! { cx;
    #[dynamic] MatMul(a: Number, b: Number) -> (product: T) { transpose_a: false, transpose_b: false }
        => mat_mul(cx, a, b);
    #[dynamic] SparseMatMul(a: Float, b: Float) -> (product: float32) { transpose_a: false, transpose_b: false }
        => mat_mul(cx, a.widen(), b.widen());
    #[dynamic] BatchMatMul(x: Number, y: Number) -> (output: T) { adj_x: false, adj_y: false }
        => check_same_batch(x, y).and_then(|()| batch_mat_mul(cx, x, y));
    #[dynamic] BatchMatMulV2(x: Number, y: Number) -> (output: T) { adj_x: false, adj_y: false }
        => batch_mat_mul(cx, x, y);
    #[dynamic] BatchMatMulV3(x: Number, y: Number) -> (output: Tout) { adj_x: false, adj_y: false }
        => batch_mat_mul(cx, x.convert(cx.attr("Tout")?), y.convert(cx.attr("Tout")?));
    #[dynamic] Einsum(inputs: [Number; N]) -> (output: T) => einsum(&cx.attr::<String>("equation")?, &inputs);
    #[dynamic] XlaEinsum(a: Inexact, b: Inexact) -> (product: T) => einsum(&cx.attr::<String>("equation")?, &[a, b]);
    #[dynamic] Cross(a: Real, b: Real) -> (product: T) => cross(a, b.matching(a)?);
};

fn mat_mul<'b>(cx: &OpContext<'b>, a: Value<'b>, b: Value<'b>) -> Result<Value<'b>> {
    ensure!(a.rank() == 2 && b.rank() == 2, "expected two matrices, got {} and {}", a.shape(), b.shape());
    let dims = DotDims {
        lhs_contracting: Axes::from_slice(&[if cx.attr("transpose_a")? { 0 } else { 1 }]),
        rhs_contracting: Axes::from_slice(&[if cx.attr("transpose_b")? { 1 } else { 0 }]),
        ..DotDims::default()
    };
    Ok(orientation::dot(a, b, dims))
}

fn check_same_batch(x: Value<'_>, y: Value<'_>) -> Result<()> {
    let agree = Extent::all_may_equal(&x.extents()[..x.axis(-2)?], &y.extents()[..y.axis(-2)?]);
    ensure!(agree, "the batch sizes of {} and {} differ", x.shape(), y.shape());
    Ok(())
}

/// `...ij,...jk->...ik`, which never copies an operand to broadcast it.
fn batch_mat_mul<'b>(cx: &OpContext<'b>, x: Value<'b>, y: Value<'b>) -> Result<Value<'b>> {
    let matrices = |value: Value<'b>, adjoint: &str, [row, column]: [char; 2]| -> Result<Term<'b>> {
        let (value, axes) = if cx.attr(adjoint)? { (value.conj(), [column, row]) } else { (value, [row, column]) };
        let (batch, [_, _]) = value.trailing_dims()?;
        Ok(Term { value, labels: Label::batch(batch.len()).chain(axes.map(Label::Named)).collect() })
    };
    let (left, right) = (matrices(x, "adj_x", ['i', 'j'])?, matrices(y, "adj_y", ['j', 'k'])?);
    let output: Labels = Label::batch(x.rank().max(y.rank()) - 2).chain(['i', 'k'].map(Label::Named)).collect();
    left.times(right, &output)?.arranged(&output)
}

fn cross<'b>(a: Value<'b>, b: Value<'b>) -> Result<Value<'b>> {
    let axis = a.last_axis()?;
    ensure!(a.static_dim(axis)? == 3 && b.static_dim(axis)? == 3, "expected vectors of 3 elements, got {}", a.shape());
    let [a, b] = [a, b].map(|vectors| [0, 1, 2].map(|index| vectors.slice_axis(axis, index..index + 1)));
    let minors = [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i]);
    Ok(a[0].builder().concatenate(&minors, axis))
}
