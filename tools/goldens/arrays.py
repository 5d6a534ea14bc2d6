"""Ops that make arrays or move their elements."""

from functools import partial

import tensorflow as tf

from tools.recorder import (
    bf16,
    bounded,
    c64,
    const,
    const_feed,
    f32,
    f64,
    graph,
    i8,
    i32,
    i64,
    nan,
    op,
    pred,
    refused,
    u8,
    var,
)


def many_rows(x: tf.Tensor, indices: tf.Tensor, width: int) -> tf.Tensor:
    """Part of a gather that is large enough to be copied in vectors, with zeros for a bad index."""
    table, repeated = x + tf.cast(tf.range(width), x.dtype), tf.tile(indices, [512, 1])
    return tf.raw_ops.GatherNd(params=table, indices=repeated, bad_indices_policy="IGNORE")[-4:, :: width - 1]


op("Shape", f32(2, 3), out_type=tf.int64)
op("ShapeN", [f32(2), f32()])
op("Size", f32(2, 3))
op("Rank", f32(2, 3))
op("Reshape", f32(2, 3), const([-1, 2]))
op("Reshape", f32(0, 6), const([0, -1, 2]), name="reshape_empty")
refused(op("Reshape", f32(2, 3), const([-1, 4]), name="reshape_uneven"))
op("ExpandDims", f32(2), const(-1))
op("Squeeze", f32(1, 2, 1))
refused(op("Squeeze", f32(1, 2), squeeze_dims=[1], name="squeeze_wide_axis"))
op("BroadcastTo", f32(2, 1), const([2, 2, 3]))
op("BroadcastArgs", const([2, 1]), const([4, 1, 3]))
op("BroadcastArgs", i32.of([2, 1]), i32.of([3]), name="broadcast_args_fed")
op("BroadcastGradientArgs", const([2, 1, 1]), const([4, 1, 3, 1]))
op("BroadcastGradientArgs", const([2, 1]), const([2, 1]), name="broadcast_gradient_args_equal")

op("Fill", const([2, 3]), f32())
refused(op("Fill", i32(2), f32(), name="fill_unbounded"))
op("Empty", const([2]), dtype=tf.float32, init=True)
op("ZerosLike", c64(2))
op("OnesLike", pred(2))
op("Range", const(7), const(-2), const(-3))
op("Range", const(0.1), const(1.0), const(0.3), name="range_float")
refused(op("Range", const(0), const(3), const_feed(i32.of(-1)), name="range_wrong_way"))
op("LinSpace", f32(), f32(), const(4))
op("LinSpace", f64(), f64(), const(1), name="lin_space_single")
op("OneHot", i8.of([0, -1, 2, 3]), const(3), f32(), f32(), axis=0)
op("UnravelIndex", i32.of([5, 22]), const([2, 3, 4]))

op("Concat", const(0), [f32(1, 2), f32(0, 2), f32(2, 2)])
op("ConcatV2", [f32(2, 1), f32(2, 2)], const(-1))
refused(op("ConcatV2", [f32(2, 1), f32(3, 2)], const(1), name="concat_mismatch"))
op("ConcatOffset", const(1), [const([2, 3]), const([2, 4]), const([2, 1])])
op("ParallelConcat", [f32(1, 2), f32(1, 2)], shape=[2, 2])
op("Pack", [f32(2), f32(2)], axis=-1)
op("Unpack", f32(2, 3), num=3, axis=1)
op("Split", const(1), f32(2, 4), num_split=2)
op("SplitV", f32(6), const([1, -1, 2]), const(0), num_split=3)
refused(op("SplitV", f32(6), const([1, 2]), const(0), num_split=2, name="split_v_short"))

op("Transpose", f32(2, 3, 1), const([2, 0, 1]))
op("ConjugateTranspose", c64(2, 3), const([1, 0]))
op("InvertPermutation", i32.of([2, 0, 1]))
refused(op("InvertPermutation", const([0, 0]), name="invert_permutation_repeated"))
op("Reverse", f32(2, 3), pred.of([False, True]))
op("ReverseV2", f32(2, 3), const([-1, 0]))
op("ReverseSequence", f32(3, 1, 2), i64.of([2, 3]), seq_dim=0, batch_dim=2)
op("Roll", f32(2, 5), const([-7, 1, 1]), const([1, 0, -1]))
op("Roll", f32(2, 3), i32.of([-4]), i32.of([-1]), name="roll_fed")
op("Tile", f32(2, 1, 2), const([2, 3, 1]))

op("Pad", f32(2, 1), const([[1, 0], [0, 2]]))
op("PadV2", f32(2), const([[1, 2]]), f32())
op("MirrorPad", f32(2, 3), const([[1, 0], [2, 1]]), mode="REFLECT")
op("MirrorPadGrad", f32(3, 6), const([[1, 0], [2, 1]]), mode="SYMMETRIC")
refused(op("MirrorPad", f32(2), const([[2, 0]]), mode="REFLECT", name="mirror_pad_too_wide"))

op("Slice", f32(3, 4), const([1, 1]), const([-1, 2]))
op("Slice", f32(3, 4), i32.of([1, 2]), const([2, 1]), name="slice_fed_start")
refused(op("Slice", f32(3), const([2]), const([2]), name="slice_outside"))
op("StridedSlice", f32(7), const([-2]), const([-9]), const([-2]))
RAMP = [[(8 * row + column) / 40 for column in range(8)] for row in range(5)]
graph("transposed_constant", lambda x: x + tf.transpose(tf.tanh(tf.constant(RAMP))) * 1.5, f32(8, 5))
graph("strided_slice_masks", lambda x: x[-1, ..., None, ::-2], f32(2, 2, 3))
graph("strided_slice_fed_index", lambda x, i: x[i], f32(3, 2), i32.of(-1))
graph("strided_slice_fed_window", lambda x, i: x[i : i + 3], f32(6), i32.of(-5))
graph("strided_slice_fed_backward", lambda x, i: x[i + 3 : i : -2], f32(6), i32.of(1))
op("StridedSliceGrad", const([7]), const([5]), const([0]), const([-2]), f32(3))
op("StridedSliceGrad", const([3, 2]), i32.of([-1]), const([0]), const([1]), f32(2), shrink_axis_mask=1, name="row_grad")
op("TensorStridedSliceUpdate", f32(5), const([0]), const([5]), const([2]), f32())
op("ResourceStridedSliceAssign", var(f32(3, 2)), i32.of([-2]), const([0]), const([1]), f32(2), shrink_axis_mask=1)

op("Gather", f32(3, 2), i32.of([2, 0]))
op("GatherV2", f32(2, 2, 3), i64.of([[2, 0], [1, 1]]), const(-1), batch_dims=1)
op("GatherV2", f32(2, 2, 3, 2), i32.of([[2, 0], [1, 1]]), const(2), batch_dims=1, name="gather_inner_axis")
refused(op("GatherV2", f32(3), const([3]), const(0), name="gather_outside"))
op("GatherNd", f32(2, 3, 2), i32.of([[1, 2], [0, 0]]))
op("GatherNd", f32(2, 3), i32.of([[1, 3], [-1, 0], [1, 1]]), bad_indices_policy="IGNORE", name="gather_nd_ignoring")
graph("gather_many_rows", partial(many_rows, width=20), f32(3, 1), i32.of([[2], [3], [-1], [0]]))
graph("gather_many_wide_rows", partial(many_rows, width=70), bf16(3, 1), i64.of([[1], [2**32], [-(2**32)], [2]]))
graph("gather_many_pixels", partial(many_rows, width=16), f32(2, 3, 1), i32.of([[1, 2], [0, 3], [2, 0], [0, 1]]))
op("ResourceGather", var(f32(3, 2)), const(1), dtype=tf.float32)
op("ResourceGatherNd", var(f32(3, 2)), i32.of([[2, 1]]), dtype=tf.float32)

op("ScatterNd", i32.of([[1], [3], [1]]), f32(3), const([4]))
for name in ["ScatterNdNonAliasingAdd", *(f"TensorScatter{how}" for how in ["Update", "Add", "Sub", "Min", "Max"])]:
    op(name, f32(3, 2), i32.of([[2], [0]]), f32(2, 2))
for name in ["TensorScatterMin", "TensorScatterMax"]:
    op(name, f32.of([nan, 1, 2, 3]), i32.of([[0], [1], [2], [3]]), f32.of([5, nan, 7, -1]))
for how in ["Update", "Add", "Sub", "Min", "Max"]:
    op(f"ResourceScatterNd{how}", var(f32(2, 2)), i32.of([[1, 0], [0, 0]]), f32(2))
for how in ["Update", "Add", "Sub", "Mul", "Div", "Min", "Max"]:
    op(f"ResourceScatter{how}", var(f32(3)), i32.of([2, 0, 2]), f32(3, low=0.5))
op("ResourceScatterAdd", var(i32(3, 2)), i64.of([1]), i32(), name="resource_scatter_add_scalar")
for how in ["Update", "Add", "Sub"]:
    op(f"Inplace{how}", f32(3, 2), i32.of([-1, 3]), f32(2, 2))
op("SparseToDense", i32.of([[0, 1], [1, 0]]), const([2, 2]), f32(2), f32())
refused(op("SparseToDense", const([1, 0]), const([2]), f32(), f32(), name="sparse_to_dense_unordered"))
op("DynamicStitch", [const([0, 2]), const(1), const([2])], [f32(2, 2), f32(2), f32(1, 2)])
op("ParallelDynamicStitch", [const([[1], [2]]), const([0])], [f32(2, 1), f32(1)])

op("Where", f32.of([[0, nan], [-0.0, 2]]))
op("Where", const([True, False, True]), name="where_constant")
op("Unique", f32.of([2, nan, -0.0, 2, 0, nan]))
op("UniqueV2", i32.of([[1, 2, 1], [3, 4, 3]]), const([1]))
op("UniqueWithCounts", u8.of([4, 1, 4, 4, 2]), out_idx=tf.int64)
op("UniqueWithCountsV2", bounded(i32.of([[1, 2], [1, 3], [1, 2]]), 5, 2), const([0]))
op("ListDiff", i32.of([3, 1, 4, 1, 5]), i32.of([4, 3, 9]))
op("DynamicPartition", f32(2, 2, 2), i32.of([[2, 0], [2, 2]]), num_partitions=3)
op("DynamicPartition", f32(4), const([1, 0, 8, 1]), num_partitions=17, name="dynamic_partition_constant")
