"""Reductions along axes, and their running forms."""

import tensorflow as tf

from tools.recorder import c64, const, f16, f32, graph, i8, i32, inf, nan, op, pred, refused

for name in ["Sum", "Prod", "Max", "Min", "Mean", "EuclideanNorm"]:
    op(name, f32(2, 3), const([-1]))
for name in ["Any", "All"]:
    op(name, pred.of([[True, False], [True, True], [False, False]]), const(1))
op("Sum", f16(2, 3, 2), const([2, 0]), keep_dims=True)
op("Max", f32(2, 0), const(1), name="max_of_nothing")
op("Mean", i8.of([100, 100, 101]), const(0))
op("Mean", i32(0), const(0))
op("EuclideanNorm", c64(3), const(0))
refused(op("Sum", f32(2, 3), const([0, -2]), name="sum_repeated_axis"))

op("ArgMax", f32.of([[nan, 1, 3, 3], [nan, nan, nan, nan], [-inf, 0, inf, inf]]), const(1))
op("ArgMin", i32.of([[2, 1], [1, 1]]), const(0), output_type=tf.int32)
op("ArgMax", pred.of([False, True, True]), const(0))
refused(op("ArgMax", f32(0), const(0), name="arg_max_of_nothing"))

op("Cumsum", f32(2, 4), const(1))
op("Cumsum", i32(4), const(0), exclusive=True, reverse=True)
graph("cumsum_blocked", lambda x: tf.cumsum(tf.tile(x, [1, 301, 1]), 1, exclusive=True)[:, ::301], i32(1, 3, 8))
graph("cumsum_blocked_infinity", lambda x: tf.cumsum(tf.pad(x, [[1028, 0]]), reverse=True)[-6:], f32.of([1, inf, 2, 3]))
graph("cumsum_prime", lambda x: tf.cumsum(tf.tile(x, [344])[1:], exclusive=True)[::128], i32(3))
graph("cumsum_prime_reverse", lambda x: tf.cumsum(tf.pad(x, [[0, 1028]], constant_values=1), reverse=True)[:9], i32(3))
op("Cumprod", f32(3, 2), const(0), exclusive=True)
op("CumulativeLogsumexp", f32.of([-inf, -inf, 1, 2, inf, inf]), const(0))

# Large enough for neighbouring axes to be reduced as one.
for name, axes in ("middle", [2, 1]), ("apart", [0, 1, 3]), ("short_first", [1, 3]):
    graph(
        f"sum_many_{name}", lambda x, axes=axes: tf.reduce_sum(tf.tile(x, [256, 1, 32, 1]), axes)[-2:], i32(2, 3, 2, 2)
    )
ROWS = f32.of([[1, nan, 2], [nan, nan, nan], [-inf, -inf, -inf], [inf, -inf, 3], [0.5, -1, 4]])
for name, extreme in ("max", tf.reduce_max), ("min", tf.reduce_min):
    graph(f"{name}_many", lambda x, extreme=extreme: extreme(tf.tile(x, [1, 300]), 1), ROWS)
for name, search in ("max", tf.argmax), ("min", tf.argmin):
    graph(f"arg_{name}_many", lambda x, search=search: search(tf.tile(x, [1, 300]), 1), ROWS)
# TensorFlow sums in 16 bits, which hold these totals exactly.
HALVES = f16.of([[[[1.0, 0.0], [-1.0, 0.5]], [[0.5, 0.0], [0.0, -1.0]]]])
graph("mean_many_halves", lambda x: tf.reduce_mean(tf.tile(x, [32, 64, 16, 1]), [1, 2], keepdims=True)[-1], HALVES)
