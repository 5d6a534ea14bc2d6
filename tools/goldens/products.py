"""Matrix and tensor products."""

from typing import Any

import tensorflow as tf

from tools.recorder import bf16, c64, f32, graph, i8, op, refused

op("MatMul", f32(2, 3), f32(3, 2))
op("MatMul", c64(3, 2), c64(1, 3), transpose_a=True, transpose_b=True)
op("MatMul", f32(2, 0), f32(0, 2), name="mat_mul_of_nothing")
refused(op("MatMul", f32(2, 3), f32(2, 3), name="mat_mul_mismatch"))
op("SparseMatMul", bf16(2, 3), f32(3, 2))
op("BatchMatMul", c64(2, 3, 2), c64(2, 3, 1), adj_x=True)
refused(op("BatchMatMul", f32(1, 2, 2), f32(2, 2, 2), name="batch_mat_mul_does_not_broadcast"))
op("BatchMatMulV2", f32(2, 1, 2, 3), f32(3, 2, 3), adj_y=True)
op("BatchMatMulV3", i8(2, 1, 3, low=90, high=127), i8(3, 2), Tout=tf.int32)


def few_rows(x: Any, w: Any) -> Any:
    """Large enough for the operands to change places."""
    copies = [1] * (len(w.shape) - 2)
    return tf.matmul(tf.tile(x, [*copies, 1, 16]), tf.tile(w, [*copies, 128, 16]), transpose_b=True)[..., :5]


graph("mat_mul_few_rows", few_rows, f32(3, 2), f32(4, 2))
graph("batch_mat_mul_few_rows", few_rows, f32(2, 3, 2), f32(2, 4, 2))

op("Einsum", [f32(2, 3), f32(3, 2)], equation="ij,jk->ki")
op("Einsum", [f32(2, 2, 3), f32(1, 3, 2)], equation="...ij,...jk->i...", name="einsum_broadcast")
op("Einsum", [f32(2, 3, 2)], equation="iji->j", name="einsum_trace")
op("Einsum", [f32(2, 3)], equation="ij->jij", name="einsum_inflate")
refused(op("Einsum", [f32(2)], equation="ij->i", name="einsum_wrong_rank"))
