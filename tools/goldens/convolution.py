"""Convolutions, patches and dilations."""

from typing import Any

import tensorflow as tf

from tools.recorder import bounded, const, f32, f64, graph, op, refused

STRIDED: dict[str, Any] = {"strides": [1, 2, 2, 1], "padding": "SAME"}
DENSE: dict[str, Any] = {"strides": [1, 1, 1, 1], "padding": "VALID"}
PADDED: dict[str, Any] = {"strides": [1, 2, 1, 1], "padding": "EXPLICIT", "explicit_paddings": [0, 0, 3, 0, 0, 1, 0, 0]}
SOLID: dict[str, Any] = {"strides": [1, 1, 2, 1, 1], "padding": "SAME"}
GRADIENT = f32(1, 2, 2, 2)

op("Conv2D", f32(1, 4, 3, 2), f32(3, 2, 2, 2), **STRIDED)
op("Conv2D", f32(1, 4, 3, 1), f32(2, 2, 1, 2), **DENSE, dilations=[1, 2, 1, 1], name="conv2d_dilated")
op("Conv2D", f32(1, 2, 2, 4), f32(1, 2, 2, 4), **DENSE, name="conv2d_groups")
op("Conv2D", f32(1, 3, 2, 1), f32(2, 2, 1, 1), **PADDED, name="conv2d_explicit")
op("Conv2DBackpropInput", const([1, 4, 3, 2]), f32(3, 2, 2, 1), f32(1, 2, 2, 1), **STRIDED)
op("Conv2DBackpropInput", const([3, 2]), f32(2, 2, 1, 1), f32(1, 3, 2, 1), **PADDED, name="input_gradient_explicit")
op("Conv2D", bounded(f32(1, 2, 2, 1), 2, 2, 2, 1), f32(2, 2, 1, 1), **STRIDED, name="conv2d_bounded_batch")
op("Conv2DBackpropFilter", f32(2, 4, 3, 1), const([3, 2, 1, 2]), f32(2, 2, 2, 2), **STRIDED)
op("Conv", f32(2, 1, 3, 3, 1), f32(2, 2, 1, 2), **STRIDED, batch_dims=2)
refused(op("Conv2D", f32(1, 3, 3, 3), f32(1, 1, 2, 2), **DENSE, name="conv2d_channels_mismatch"))
refused(op("Conv2D", f32(1, 2, 2, 1), f32(4, 4, 1, 1), **DENSE, name="conv2d_filter_too_large"))

op("Conv3D", f32(1, 2, 3, 2, 1), f32(2, 2, 1, 1, 2), **SOLID)
op("Conv3DBackpropInputV2", const([1, 2, 3, 2, 1]), f32(2, 2, 1, 1, 2), f32(1, 2, 2, 2, 2), **SOLID)
op("Conv3DBackpropFilterV2", f32(1, 2, 3, 2, 1), const([2, 2, 1, 1, 2]), f32(1, 2, 2, 2, 2), **SOLID)

op("DepthwiseConv2dNative", f32(1, 3, 3, 2), f32(2, 2, 2, 2), **STRIDED)
op("DepthwiseConv2dNativeBackpropInput", const([1, 3, 3, 2]), f32(2, 2, 2, 2), f32(1, 2, 2, 4), **STRIDED)
op("DepthwiseConv2dNativeBackpropFilter", f32(2, 3, 3, 2), const([2, 2, 2, 2]), f32(2, 2, 2, 4), **STRIDED)

op("_FusedConv2D", f32(1, 3, 3, 1), f32(2, 2, 1, 2), [f32(2)], [], **DENSE, num_args=1, fused_ops=["BiasAdd", "Relu"])

op("ExtractImagePatches", f32(1, 3, 4, 2), ksizes=[1, 2, 2, 1], rates=[1, 1, 2, 1], **STRIDED)
op("Dilation2D", f64(1, 4, 3, 2), f64(2, 2, 2), rates=[1, 2, 1, 1], **STRIDED)
op("Dilation2DBackpropInput", f32(1, 4, 3, 2), f32(3, 2, 2), f32(1, 2, 2, 2), rates=[1, 1, 1, 1], **STRIDED)
op("Dilation2DBackpropFilter", f32(1, 4, 3, 2), f32(3, 2, 2), f32(1, 2, 2, 2), rates=[1, 1, 1, 1], **STRIDED)

# With few outputs to a channel, these become sums of shifted images.
op("DepthwiseConv2dNative", f32(1, 4, 3, 2), f32(3, 2, 2, 1), **STRIDED, name="unrolled")
op("DepthwiseConv2dNativeBackpropInput", const([1, 4, 3, 2]), f32(3, 2, 2, 1), GRADIENT, **STRIDED, name="unrolled_dx")
op("DepthwiseConv2dNativeBackpropFilter", f32(1, 4, 3, 2), const([3, 2, 2, 1]), GRADIENT, **STRIDED, name="unrolled_dw")
APART: dict[str, Any] = {"strides": [1, 3, 3, 1], "rates": [1] * 4, "padding": "SAME"}
CONSTANTS = const(f32(2, 3, 6, 2)), const(f32(2, 1, 2))
op("Dilation2DBackpropInput", *CONSTANTS, f32(2, 1, 2, 2), **APART, name="dilation_of_constants")
BATCHED = f32(3, 3, 2, 2), const([2, 2, 2, 1]), f32(3, 2, 1, 2)
op("DepthwiseConv2dNativeBackpropFilter", *BATCHED, **DENSE, name="unrolled_dw_batched")
PLANAR = f32(1, 2, 4, 3), const([3, 2, 2, 1]), f32(1, 2, 2, 2)
op("DepthwiseConv2dNativeBackpropFilter", *PLANAR, **DENSE, data_format="NCHW", xla=True, name="unrolled_dw_planar")
op("DepthwiseConv2dNative", f32(1, 3, 3, 2), f32(2, 2, 2, 5), **DENSE, name="many_outputs")
op(
    "DepthwiseConv2dNativeBackpropInput",
    const([1, 3, 3, 2]),
    f32(2, 2, 2, 5),
    f32(1, 2, 2, 10),
    **DENSE,
    name="many_dx",
)
op(
    "DepthwiseConv2dNativeBackpropFilter",
    f32(1, 3, 3, 2),
    const([2, 2, 2, 5]),
    f32(1, 2, 2, 10),
    **DENSE,
    name="many_dw",
)
op("DepthwiseConv2dNative", f32(1, 4, 3, 2), f32(4, 3, 2, 1), **DENSE, name="unrolled_in_two_stages")
graph(
    "unrolled_after_activation",
    lambda x, taps: tf.nn.depthwise_conv2d(tf.tanh(tf.tile(x, [256, 1, 1, 1])), taps, [1] * 4, "SAME")[-1],
    f32(1, 3, 3, 2),
    f32(3, 3, 2, 1),
)
graph(
    "unrolled_after_activation_alone",
    lambda x, taps: tf.nn.depthwise_conv2d(tf.tanh(tf.tile(x, [1, 16, 16, 1])), taps, [1] * 4, "SAME")[0, -2:, :2],
    f32(1, 3, 3, 2),
    f32(3, 3, 2, 1),
)
