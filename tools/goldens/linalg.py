"""Decompositions and linear systems. Vectors that have no determined sign are checked through their products."""

import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from tools.recorder import bounded, c64, c128, f32, f64, graph, inf, nan, op, refused


def eigen(a: tf.Tensor) -> list[tf.Tensor]:
    values, v = tf.linalg.eigh(a)
    return [values, tf.matmul(v * values[..., None, :], v, adjoint_b=True)]


def svd(a: tf.Tensor, *, full: bool = False) -> list[tf.Tensor]:
    s, u, v = tf.raw_ops.Svd(input=a, full_matrices=full)
    rank = s.shape[-1]
    product = tf.matmul(u[..., :rank] * s[..., None, :], v[..., :rank], adjoint_b=True)
    return [s, product, tf.matmul(u, u, adjoint_a=True), tf.matmul(v, v, adjoint_a=True)]


def blocked(x: tf.Tensor) -> tf.Tensor:
    factor = tf.linalg.cholesky(tf.eye(35, dtype=x.dtype) + tf.matmul(x, x, adjoint_b=True))
    return tf.linalg.triangular_solve(factor, x, adjoint=True)


def wide_solve(below: tf.Tensor, spoiler: tf.Tensor, lower: bool = True) -> tf.Tensor:
    """A system with `below` under its diagonal, whose 71st equation has `spoiler` on its right."""
    rhs = tf.sin(tf.reshape(tf.range(75 * 40.0), [75, 40])) + tf.pad(spoiler[None, None], [[70, 4], [0, 39]])
    return tf.linalg.triangular_solve(tf.eye(75) + below, rhs, lower=lower)[::23, :2]


def wide_general_solve(a: tf.Tensor, spoiler: tf.Tensor) -> tf.Tensor:
    """Thousands of right-hand sides, of which the first has `spoiler` in its first row."""
    rhs = tf.reshape(tf.range(3 * 15000, dtype=a.dtype), [3, -1]) + tf.pad(spoiler[None, None], [[0, 2], [0, 14999]])
    return tf.linalg.solve(a, rhs)[:, ::7000]


def xla_eigen(a: tf.Tensor) -> list[tf.Tensor]:
    values, v = xla.self_adjoint_eig(a, lower=False, max_iter=30, epsilon=1e-7)
    return [values, tf.abs(v)]


def xla_svd(a: tf.Tensor) -> list[tf.Tensor]:
    return [tf.abs(factor) for factor in xla.svd(a, max_iter=30, epsilon=1e-7)]


op("Cholesky", f32.of([[[4.0, nan], [2.0, 3.0]], [[1.0, 0.0], [2.0, 1.0]]]))
graph("cholesky_blocked", blocked, c128(35, 1))
graph("cholesky_striped", lambda x: tf.linalg.cholesky(tf.eye(490, dtype=x.dtype) + x)[::163, ::163], f64.of(0.5))
op("Cholesky", f32.of([[[4, 9], [below, 3]] for below in range(8)]), name="cholesky_interleaved")
op("Lu", f64(2, 4, 4), output_idx_type=tf.int64)
graph(
    "lu_blocked", lambda x, y: tf.linalg.solve(tf.matmul(x, y) + tf.eye(35, dtype=x.dtype), x), f64(35, 1), f64(1, 35)
)
op("Lu", f32.of([[[1.0, 2, -0.0], [-1.0, 0, 1], [tie, 2, 2.5]] for tie in range(-4, 4)]), name="lu_interleaved")
op("Qr", c128(8, 2, 2), name="qr_interleaved")
graph("svd_interleaved", svd, f64(8, 3, 2))
op("Qr", c128(2, 4, 3), full_matrices=True)
op("Qr", f32.of([[0, 1, 2], [0, -3, 4]]), name="qr_zero_column")
graph("self_adjoint_eig", eigen, c128(2, 5, 5))
graph("self_adjoint_eig_zero_diagonal", eigen, f64.of([[0, 9, 9], [1, 0, 9], [1, 1, 0]]))
graph("qr_blocked", lambda x: tf.linalg.qr(x + tf.eye(35, dtype=x.dtype)).q[-1], f64(35, 1))
graph("svd", svd, c128(2, 3, 4))
graph("svd_deficient", lambda a: svd(a, full=True), f64.of([[1, 2, 0], [2, 4, 0], [3, 6, 0], [0, 0, 0]]))
graph("svd_values", lambda a: tf.linalg.svd(a, compute_uv=False), f32.of([[1e30, 2e30, 0], [3e30, -4e30, 1e30]]))
graph("xla_self_adjoint_eig", xla_eigen, f32(3, 3), xla=True, tolerance=1e-4)
graph("xla_svd", xla_svd, f32(3, 2), xla=True, tolerance=1e-4)

op("MatrixDeterminant", c64(2, 3, 3))
op("MatrixDeterminant", f32(2, 0, 0), name="matrix_determinant_empty")
op("LogMatrixDeterminant", f64.of([[[0.0, 2.0], [3.0, 1.0]], [[1.0, 2.0], [2.0, 4.0]], [[1.0, nan], [2.0, 4.0]]]))
op("MatrixInverse", c128(3, 3), adjoint=True)
op("MatrixInverse", bounded(f64(2, 2, 2), 3, 2, 2), name="matrix_inverse_bounded")
op("MatrixSquareRoot", f64.of([[[0, 1, 0], [0, 0, 1], [1, 0, 0]], [[4, 1, 0], [0, 4, 1], [0, 0, 4]]]))
op("MatrixLogarithm", c128(2, 4, 4))
STACK = [[[1 + 1j, 2 + 2j], [3 + 3j, complex(4 + k, 4)]] for k in range(12)]
graph("matrix_logarithm_of_weights", lambda x: x + tf.linalg.logm(tf.constant(STACK, tf.complex64))[:2], c64(2, 2))
refused(op("MatrixInverse", f32(2, 3), name="matrix_inverse_not_square"))

op("MatrixSolve", f64(2, 3, 3), f64(2, 3, 2))
TAME, NEARLY_SINGULAR = f64.of([[1, 4, 1], [5, 1, -1], [1, 2, 6]]), f64.of([[1.0, 2, 3], [4.0, 5, 6], [7, 8, 9.01]])
graph("matrix_solve_wide", wide_general_solve, TAME, f64.of(1))
graph("matrix_solve_wide_infinity", wide_general_solve, TAME, f64.of(inf))
graph("matrix_solve_wide_ill_conditioned", wide_general_solve, NEARLY_SINGULAR, f64.of(1), tolerance=1e-7)
op("MatrixTriangularSolve", f64(2, 1, 3, 3), f64(2, 3, 1), lower=False)
graph(
    "triangular_solve_unrolled",
    lambda a, b: tf.linalg.triangular_solve(a, tf.tile(b, [1, 700]), lower=False)[:, -2:],
    f64(3, 3),
    f64(3, 2),
)
graph("triangular_solve_wide", wide_solve, f32.of(0.1), f32.of(1))
graph("triangular_solve_wide_upper", lambda a, b: wide_solve(a, b, lower=False), f32.of(0.1), f32.of(1))
graph("triangular_solve_wide_infinity", wide_solve, f32.of(0.1), f32.of(inf))
op("BandedTriangularSolve", f64(2, 4), f64(2, 4, 1))
op("BandedTriangularSolve", c128(3, 4), c128(4, 2), lower=False, adjoint=True)
op("TridiagonalMatMul", f32(1, 3), f32(1, 3), f32(1, 3), f32(3, 2))
op("TridiagonalSolve", f64(2, 3, 5), f64(2, 5, 2))
op(
    "TridiagonalSolve",
    f32.of([[1, 9], [0, 1], [9, 1]]),
    f32(2, 1),
    partial_pivoting=False,
    name="tridiagonal_zero_pivot",
)
op("TridiagonalSolve", f64(2, 3, 5), f64(2, 5, 2), partial_pivoting=False, name="tridiagonal_in_order")
refused(op("MatrixSolve", f32(2, 2), f32(3, 1), name="matrix_solve_mismatch"))
