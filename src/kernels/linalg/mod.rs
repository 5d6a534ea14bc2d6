//! Decompositions of matrices, and solutions of linear systems.
//!
//! This file checks shapes and merges batch axes. The algorithms in the others see static arrays of
//! sizes `[batch, rows, columns]`, with vectors kept as matrices of one row or column. They are loops
//! of plain HLO that work on the whole batch at once.

mod banded;
mod batch;
mod cholesky;
mod functions;
mod jacobi;
mod lu;
mod matrix;
mod qr;
mod schur;
mod shortcut;
mod spectral;
mod triangular;

use banded::Pivoting;
use batch::Batch;
use lu::Lu;
use matrix::{Matrix, Triangle};
use qr::Qr;

use super::checks::check_positions_fit;
use super::prelude::*;

pub(super) const KERNELS: &[Kernel] = kernels! { cx;
    #[dynamic] Cholesky(input: Inexact) -> (output: T) => map_square(input, cholesky::cholesky);
    #[dynamic] Lu(input: Inexact) -> (lu: T, p: output_idx_type) { output_idx_type: DataType::Int32 } => lu(cx, input);
    #[dynamic] Qr(input: Inexact) -> (q: T, r: T) { full_matrices: false } => qr(input, cx.attr("full_matrices")?);
    #[dynamic] SelfAdjointEigV2(input: Inexact) -> (e: T, v: T) { compute_v: true }
        => eigen(input, true, cx.attr("compute_v")?);
    #[dynamic] XlaSelfAdjointEig(a: Inexact) -> (w: T, v: T) => eigen(a, cx.attr("lower")?, true);
    #[dynamic] Svd(input: Inexact) -> (s: T, u: T, v: T) { compute_uv: true, full_matrices: false }
        => svd(input, cx.attr("compute_uv")?, cx.attr("full_matrices")?);
    #[dynamic] XlaSvd(a: Inexact) -> (s: T, u: T, v: T) => svd(a, true, true);

    #[dynamic] MatrixDeterminant(input: Inexact) -> (output: T)
        => determinant(input, |sign, logarithm| [sign * logarithm.exp().convert(sign.element())]);
    #[dynamic] LogMatrixDeterminant(input: Inexact) -> (sign: T, log_abs_determinant: T)
        => determinant(input, |sign, logarithm| [sign, logarithm]);
    #[dynamic] MatrixInverse(input: Inexact) -> (output: T) { adjoint: false }
        => map_square(input, |a| solve(cx, a, a.identity_like()));
    #[dynamic] MatrixSquareRoot(input: Inexact) -> (output: T) => map_square(input, functions::square_root);
    #[dynamic] MatrixLogarithm(input: Complex) -> (output: T) => map_square(input, functions::logarithm);

    #[dynamic] MatrixSolve(matrix: Inexact, rhs: Inexact) -> (output: T) { adjoint: false }
        => map_system(Batch::shared(&[square(matrix)?, rhs])?, matrix, rhs, |a, b| solve(cx, a, b));
    #[dynamic] MatrixTriangularSolve(matrix: Inexact, rhs: Inexact) -> (output: T) { lower: true, adjoint: false }
        => map_system(Batch::broadcast(square(matrix)?, rhs)?, matrix, rhs, |a, b| triangular_solve(cx, a, b));
    #[dynamic] BandedTriangularSolve(matrix: Inexact, rhs: Inexact) -> (output: T) { lower: true, adjoint: false }
        => map_system(Batch::broadcast(matrix, rhs)?, matrix, rhs, |bands, b| {
            banded::solve_triangular(bands, triangle(cx)?, cx.attr("adjoint")?, b)
        });
    #[dynamic] TridiagonalSolve(diagonals: Inexact, rhs: Inexact) -> (output: T)
        { partial_pivoting: true, perturb_singular: false }
        => map_system(
            Batch::shared(&[diagonals, rhs])?, diagonals, rhs, |a, b| banded::solve_tridiagonal(a, b, pivoting(cx)?),
        );
    #[dynamic] TridiagonalMatMul(superdiag: Inexact, maindiag: Inexact, subdiag: Inexact, rhs: Inexact) -> (output: T)
        => tridiagonal_product([superdiag, maindiag, subdiag], rhs);
};

fn square(matrices: Value<'_>) -> Result<Value<'_>> {
    let (_, [rows, columns]) = matrices.trailing_dims()?;
    ensure!(rows == columns, "expected square matrices, got {}", matrices.shape());
    Ok(matrices)
}

/// Applies a function from square matrices to others of their size.
fn map_square<'b>(input: Value<'b>, function: impl FnOnce(Value<'b>) -> Result<Value<'b>>) -> Result<Value<'b>> {
    let (batch, a) = Batch::of(square(input)?)?;
    Ok(if a.count() == 0 { input } else { batch.restore(function(a)?) })
}

/// Applies a function of a matrix and of right-hand sides, which have a row for each of its columns.
fn map_system<'b>(
    batch: Batch<'b>,
    matrix: Value<'b>,
    rhs: Value<'b>,
    function: impl FnOnce(Value<'b>, Value<'b>) -> Result<Value<'b>>,
) -> Result<Value<'b>> {
    let (a, b) = (batch.merge(matrix)?, batch.merge(rhs)?);
    ensure!(a.dim(2)? == b.dim(1)?, "the right-hand sides {} do not fit {}", rhs.shape(), matrix.shape());
    Ok(batch.restore(if b.count() == 0 { b } else { function(a, b)? }))
}

fn lu<'b>(cx: &OpContext<'b>, input: Value<'b>) -> Result<[Value<'b>; 2]> {
    let ((batch, a), index) = (Batch::of(square(input)?)?, cx.attr("output_idx_type")?);
    check_positions_fit(a.dim(1)? - 1, index)?;
    cx.drop_check();
    let Lu { factors, order, .. } = Lu::new(a)?;
    Ok([batch.restore(factors), batch.split(order).convert(index)])
}

fn qr(input: Value<'_>, full: bool) -> Result<[Value<'_>; 2]> {
    let (batch, a) = Batch::of(input)?;
    let [_, rows, columns] = a.dims_exactly()?;
    let (qr, inner) = (Qr::new(a)?, if full { rows } else { rows.min(columns) });
    Ok([qr.q(inner)?, qr.r(inner)].map(|factor| batch.restore(factor)))
}

fn eigen(input: Value<'_>, lower: bool, with_vectors: bool) -> Result<[Value<'_>; 2]> {
    let (batch, a) = Batch::of(square(input)?)?;
    let [values, vectors] = spectral::eigen(if lower { a } else { a.adjoint() })?;
    Ok([batch.restore(values), if with_vectors { batch.restore(vectors) } else { input.scalar(0) }])
}

fn svd(input: Value<'_>, with_vectors: bool, full: bool) -> Result<[Value<'_>; 3]> {
    let (batch, a) = Batch::of(input)?;
    if with_vectors {
        return Ok(spectral::svd(a, full)?.map(|factor| batch.restore(factor)));
    }
    Ok([batch.restore(spectral::singular_values(a)?), input.scalar(0), input.scalar(0)])
}

/// Makes outputs from a determinant's sign and the logarithm of its magnitude.
fn determinant<'b, const N: usize>(
    input: Value<'b>,
    outputs: impl FnOnce(Value<'b>, Value<'b>) -> [Value<'b>; N],
) -> Result<[Value<'b>; N]> {
    let (batch, a) = Batch::of(square(input)?)?;
    let [sign, logarithm] = Lu::new(a)?.log_determinant();
    Ok(outputs(sign, logarithm).map(|output| batch.restore(output)))
}

fn solve<'b>(cx: &OpContext<'b>, a: Value<'b>, b: Value<'b>) -> Result<Value<'b>> {
    cx.drop_check();
    lu::solve(if cx.attr("adjoint")? { a.adjoint() } else { a }, b)
}

fn triangle(cx: &OpContext<'_>) -> Result<Triangle> {
    Ok(if cx.attr("lower")? { Triangle::Lower } else { Triangle::Upper })
}

fn triangular_solve<'b>(cx: &OpContext<'b>, a: Value<'b>, b: Value<'b>) -> Result<Value<'b>> {
    let (a, triangle) = if cx.attr("adjoint")? { (a.adjoint(), triangle(cx)?.opposite()) } else { (a, triangle(cx)?) };
    triangular::solve(a, triangle, b)
}

fn pivoting(cx: &OpContext<'_>) -> Result<Pivoting> {
    Ok(match (cx.attr("partial_pivoting")?, cx.attr("perturb_singular")?) {
        (false, false) => Pivoting::None,
        (true, false) => Pivoting::Partial,
        (true, true) => Pivoting::Perturbed,
        (false, true) => bail!("perturb_singular needs partial_pivoting"),
    })
}

fn tridiagonal_product<'b>(diagonals: [Value<'b>; 3], rhs: Value<'b>) -> Result<Value<'b>> {
    let [above, main, below] = diagonals;
    let batch = Batch::shared(&[rhs, above, main, below])?;
    let x = batch.merge(rhs)?;
    let rows = x.dim(1)?;
    let column = |diagonal: Value<'b>| {
        let fits = diagonal.trailing_dims()?.1 == [1, rows];
        ensure!(fits, "the diagonal {} does not fit {}", diagonal.shape(), rhs.shape());
        Ok(batch.merge(diagonal)?.matrix_transpose())
    };
    Ok(batch.restore(banded::multiply_tridiagonal([column(above)?, column(main)?, column(below)?], x)?))
}
