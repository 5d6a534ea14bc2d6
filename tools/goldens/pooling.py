"""Pools and their gradients."""

from typing import Any

import tensorflow as tf

from tools.recorder import const, f16, f32, graph, i32, i64, inf, nan, op, refused

SIZES, STRIDES = [1, 2, 2, 1], [1, 1, 2, 1]
FLAT: dict[str, Any] = {"ksize": SIZES, "strides": STRIDES, "padding": "SAME"}
SOLID: dict[str, Any] = {"ksize": [1, 1, 2, 2, 1], "strides": [1, 1, 1, 2, 1], "padding": "SAME"}
CHANNELS: dict[str, Any] = {"ksize": [1, 1, 1, 2], "strides": [1, 1, 1, 2], "padding": "VALID"}
# An image with ties, and its maxima.
IMAGE = [[[[1], [5], [2]], [[5], [3], [2]]]]
MAXIMA = [[[[5], [2]], [[5], [2]]]]

op("MaxPool", f32(1, 3, 3, 2), **FLAT)
op("MaxPool", f32.of([[[[-inf]]]]), **FLAT, name="max_pool_minus_infinity")
op("MaxPool", i32(1, 1, 2, 4), **CHANNELS, name="max_pool_channels")
op("MaxPool", f32.of([[[[nan], [1.0]], [[2.0], [nan]]]]), **FLAT, name="max_pool_nan")
op("MaxPool3D", f32.of([[[[[-inf]]]]]), ksize=[1] * 5, strides=[1] * 5, padding="VALID", name="max_pool3d_not_finite")
op("MaxPoolV2", f32(1, 3, 3, 1), const(SIZES), const(STRIDES), padding="VALID")
op("MaxPool3D", f32(1, 2, 2, 3, 1), **SOLID)
refused(op("MaxPool", f32(2, 2, 2, 1), ksize=[2, 1, 1, 1], strides=STRIDES, padding="SAME", name="max_pool_batch"))

op("MaxPoolGrad", f32.of(IMAGE), f32.of(MAXIMA), f32(1, 2, 2, 1), **FLAT)
op("MaxPoolGradV2", f32.of(IMAGE), f32.of(MAXIMA), f32(1, 2, 2, 1), const(SIZES), const(STRIDES), padding="SAME")
ODD = f32.of([[[[-inf], [-inf], [nan]], [[-inf], [-1.0], [2.0]], [[nan], [2.0], [2.0]]]])
EVERYWHERE = {"strides": [1] * 4, "padding": "SAME"}
op("MaxPoolGrad", ODD, ODD, f32(1, 3, 3, 1), ksize=[1, 3, 3, 1], **EVERYWHERE, name="max_pool_grad_not_finite")
op("MaxPoolGrad", *[f32.of(IMAGE)] * 2, f32(1, 2, 3, 1), ksize=[1, 4, 4, 1], **EVERYWHERE, name="max_pool_grad_wide")
WITH_NANS = f32.of([[[[1.0], [nan], [3.0]], [[2.0], [5.0], [nan]]]])
op("MaxPoolGrad", *[WITH_NANS] * 2, f32(1, 2, 3, 1), ksize=[1, 4, 4, 1], **EVERYWHERE, name="max_pool_grad_wide_nan")
UNPADDED: dict[str, Any] = {"ksize": SIZES, "strides": [1] * 4, "padding": "VALID"}
op("MaxPoolGrad", ODD, f32(1, 2, 2, 1), f32(1, 2, 2, 1), **UNPADDED, name="max_pool_grad_unpadded")
op("MaxPool3DGrad", f32.of([IMAGE]), f32.of([MAXIMA]), f32(1, 1, 2, 2, 1), **SOLID)
op("MaxPoolGradGrad", f32.of(IMAGE), f32.of(MAXIMA), f32(1, 2, 3, 1), **FLAT)
op("MaxPoolGradGradV2", f32.of(IMAGE), f32.of(MAXIMA), f32(1, 2, 3, 1), const(SIZES), const(STRIDES), padding="SAME")
op("MaxPool3DGradGrad", f32.of([IMAGE]), f32.of([MAXIMA]), f32(1, 1, 2, 3, 1), **SOLID)

op("MaxPoolWithArgmax", f32.of(IMAGE), **FLAT)
op("MaxPoolWithArgmax", f32(2, 2, 3, 2), **FLAT, include_batch_in_index=True, name="argmax_with_batch")
op("MaxPoolWithArgmax", f32(1, 1, 2, 2), **CHANNELS, name="argmax_over_channels")
op("MaxPoolGradWithArgmax", f32(2, 1, 3, 1), f32(2, 1, 2, 1), i64.of([[[[1], [2]]], [[[0], [2]]]]), **FLAT)

op("AvgPool", f32(1, 3, 3, 2), **FLAT)
op("AvgPool", f16(1, 3, 3, 1), ksize=SIZES, strides=STRIDES, padding="VALID", name="avg_pool_valid")
op("AvgPool3D", f32(1, 2, 2, 3, 1), **SOLID)
op("AvgPoolGrad", const([1, 2, 3, 2]), f32(1, 2, 2, 2), **FLAT)
op("AvgPool3DGrad", const([1, 1, 2, 3, 1]), f32(1, 1, 2, 2, 1), **SOLID)
for name, size, stride in ("apart", 2, 3), ("overlapping", 5, 2), ("lone", 6, 9):
    window: dict[str, Any] = {"ksize": [1, 1, size, 1], "strides": [1, 1, stride, 1], "padding": "SAME"}
    op("AvgPoolGrad", const([1, 1, 7, 1]), f32(1, 1, 6 // stride + 1, 1), **window, name=f"avg_pool_grad_{name}")
op("AvgPoolGrad", const([1, 2, 3, 1]), f32(1, 2, 3, 1), ksize=[1, 2, 17, 1], **EVERYWHERE, name="avg_pool_grad_wide")
CUBE = (
    f32.of([[[[[5], [1]], [[2], [5]]], [[[3], [5]], [[4], [0]]]]]),
    f32.of([[[[[5]] * 2] * 2] * 2]),
    f32(1, 2, 2, 2, 1),
)
op("MaxPool3DGrad", *CUBE, ksize=[1, 3, 3, 5, 1], strides=[1] * 5, padding="SAME", name="max_pool3d_grad_wide")
for name, pool, image in ("max", tf.nn.max_pool2d, ODD), ("avg", tf.nn.avg_pool2d, f32(1, 3, 3, 1)):
    graph(f"{name}_pool_many", lambda x, pool=pool: pool(tf.tile(x, [1, 1, 1, 4096]), 2, 1, "SAME")[..., -1], image)


def enlarged(x: Any) -> Any:
    """Enough copies of the images for the lowerings of large ones."""
    return tf.tile(x, [512, 1, 1, 8])


def pooled_copy(x: Any, pool: Any, *window: Any) -> Any:
    return pool(enlarged(x), *window)[-1, ..., -1]


def wide_max_gradient(x: Any, dy: Any) -> Any:
    window = {"ksize": [1, 4, 5, 1], "strides": [1, 1, 2, 1], "padding": "SAME"}
    gradient = tf.raw_ops.MaxPoolGrad(orig_input=enlarged(x), orig_output=enlarged(dy), grad=enlarged(dy), **window)
    return gradient[-1, ..., -1]


SPECKLED = f32.of([[[[nan], [1.0], [-inf], [nan]], [[3.0], [nan], [3.0], [nan]], [[-1.0], [2.0], [0.5], [nan]]]])
for name, pool, image in ("max", tf.nn.max_pool2d, SPECKLED), ("avg", tf.nn.avg_pool2d, f32(1, 3, 4, 1)):
    for way, arguments in {
        "by_axes": ((4, 3), 1, "SAME"),
        "long": ((1, 17), 2, "SAME"),
        "global": ((3, 4), 1, "VALID"),
    }.items():
        graph(f"{name}_pool_{way}", lambda x, pool=pool, arguments=arguments: pooled_copy(x, pool, *arguments), image)
graph("max_pool_grad_many", wide_max_gradient, SPECKLED, f32(1, 3, 2, 1))
