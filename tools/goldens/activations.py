"""Activations, biases, softmax and its losses."""

import tensorflow as tf

from tools.recorder import bf16, f16, f32, f64, graph, i32, i64, inf, nan, op, refused

EDGES = [-inf, -100, -1, 0, 0.5, 6, 100, inf, nan]

for activation in ("Relu", "Relu6", "Elu", "Selu", "LeakyRelu", "Softplus", "Softsign"):
    op(activation, f32.of(EDGES))
    op(f"{activation}Grad", f32(7), f32.of(EDGES[1:-1]))
op("Relu", i32.of([-3, 0, 4]), name="relu_integers")
op("LeakyRelu", f32(4), alpha=1.5, name="leaky_relu_steep")
op("ReluGrad", f64.of([inf, 1]), f64.of([-1, nan]), name="relu_grad_not_finite")
op("SeluGrad", f32(2), f32.of([nan, 0]), name="selu_grad_nan")
refused(op("ReluGrad", f32(1), f32(3), name="relu_grad_mismatch"))

op("BiasAdd", f32(2, 3), f32(3))
op("BiasAdd", f32(1, 3, 2, 2), f32(3), data_format="NCHW", name="bias_add_channels_first")
op("BiasAddV1", i32(2, 3), i32(3))
op("BiasAddGrad", f32(2, 2, 3))
refused(op("BiasAdd", f32(2, 3), f32(1), name="bias_add_mismatch"))
op("L2Loss", f16(2, 3))

op("Softmax", f32.of([[1.0, 2, 3], [1000, -inf, 999]]))
op("Softmax", bf16(2, 3), name="softmax_narrow")
ROWS = f32.of([[1.0, 2, 3], [1000, -inf, 999], [nan, 1, 2], [1, 2, nan], [-inf, -inf, -inf]])
graph("log_softmax_many", lambda x: tf.nn.log_softmax(tf.tile(x, [1, 300]))[:, :3], ROWS)
op("LogSoftmax", f32(2, 3))
op("SoftmaxCrossEntropyWithLogits", f32(2, 3), f32(1, 3))
op("SparseSoftmaxCrossEntropyWithLogits", f32.of([[1, -inf, 2], [0.0, 1, 2]]), i64.of([2, 0]))
