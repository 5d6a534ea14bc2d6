"""Ops that work element by element."""

import tensorflow as tf

from tools.recorder import bf16, bounded, c64, c128, f16, f32, f64, graph, i8, i32, i64, inf, nan, op, pred, refused, u8

EDGES = f32.of([-inf, -2.5, -0.0, 0.5, 1.5, inf, nan])
for name in ["Abs", "Neg", "Sign", "Square", "Reciprocal", "Inv", "Ceil", "Floor", "Rint", "Round", "Exp", "Expm1"]:
    op(name, EDGES)
for name in ["Sigmoid", "Erf", "Tanh", "IsFinite", "IsInf", "IsNan"]:
    op(name, EDGES)
for name in ["Sqrt", "Rsqrt", "Log", "Log1p", "Sin", "Cos", "Tan"]:
    op(name, f32(4, low=0.1, high=1.4))
for name in ["Sinh", "Cosh", "Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh"]:
    op(name, f32.of([-inf, -1e30, -1, -1e-6, 0, 0.7, 1, 3, 80, 1e30, nan]))
    op(name, c128(5))
op("LogicalNot", pred(3))
op("Invert", u8(3))
op("PopulationCount", i64(3))
for name in ["Real", "Imag", "Angle", "ComplexAbs", "Conj"]:
    op(name, c64(3))
op("_UnaryOpsComposition", f32(3), op_names=["Abs", "Sqrt", "Neg"])
refused(op("_UnaryOpsComposition", f32(3), op_names=["Shape"], name="unary_ops_composition_of_shape"))

for name in ["Add", "AddV2", "Sub", "Mul", "Div", "RealDiv", "Maximum", "Minimum", "Atan2", "Complex"]:
    op(name, f32(2, 1), f32(3))
for name in ["FloorDiv", "TruncateDiv", "Mod", "TruncateMod", "FloorMod"]:
    op(name, i32.of([7, -7, 7, -7, -6]), i32.of([2, 2, -2, -2, 3]))
    op(name, f32.of([7.5, -7.5, 7.5, -7.5, -6]), f32.of([2, 2, -2, -2, 3]))
for name in ["MulNoNan", "DivNoNan", "Xdivy", "Xlogy", "Xlog1py"]:
    op(name, f32.of([0, 0, inf, 2]), f32.of([0, -1, 0, 3]))
op("Pow", f32.of([2, -2, 0, -2]), f32.of([0.5, 3, 0, 0.5]))
op("Pow", i32.of([-3, 0, 2, 3, -1]), i32.of([3, 64, 64, 70, 4097]))
op("SquaredDifference", c64(3), c64(3))
op("NextAfter", f32.of([0, 0, 1, -1, 2, inf, nan]), f32.of([1, -0.0, 2, 2, 2, 0, 1]), tolerance=0)
for name in ["BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"]:
    op(name, i8.of([-7, 5, 1, -128]), i8.of([1, -1, 9, 8]))
for name in ["LogicalAnd", "LogicalOr"]:
    op(name, pred.of([[False], [True]]), pred.of([False, True]))
for name in ["Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual"]:
    op(name, f32.of([0, 1, 2, nan]), f32.of(1))
op("NotEqual", f32(2), f32(3), incompatible_shape_error=False, name="not_equal_incompatible")
refused(op("AddV2", f32(2), f32(3), name="add_v2_incompatible"))
op("Mul", bounded(f32(2, 3), 4, 3), f32(3), name="mul_bounded")

op("AddN", [f32(2), f32(2), f32(2)])
refused(op("AddN", [f32(2), f32(1)], name="add_n_does_not_broadcast"))
op("Select", pred.of([True, False]), f32(2, 2), f32(2, 2))
op("SelectV2", pred.of([True, False]), f32(2, 2), f32())
op("ClipByValue", f32.of([0, 5, 2, nan]), f32.of([1, 1, 4, 1]), f32.of([3, 3, 3, 3]))
op("ClipByValue", c64(4), c64.of(-1 - 0.5j), c64.of(0.5 + 1j))
op("ApproximateEqual", f32.of([1, 1, 1]), f32.of([1, 1.000001, 1.1]))
op("Cross", i32(2, 3), i32(2, 3))
for name in ["TanhGrad", "SigmoidGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad", "InvGrad"]:
    op(name, c64(3), c64(3))
op("SqrtGrad", f32.of([0, 2]), f32.of([0, 1]), name="sqrt_grad_of_zero")

op("Cast", f32.of([-1.7, 2.9, 300]), DstT=tf.uint8)
op("Cast", c64.of([1j, 1, 0]), DstT=tf.bool)
op("Cast", i32(3), DstT=tf.complex64)
op("Cast", bf16(3), DstT=tf.float16)
op("Cast", f32.of([1.999, -1.999, inf]), DstT=tf.bfloat16, Truncate=True, tolerance=0, name="cast_truncate")
op("Bitcast", f16(2, 2), type=tf.int32)
op("Bitcast", c64(2), type=tf.int16)
op("Bitcast", f64(2, 2), type=tf.complex128)
refused(op("Bitcast", u8(3), type=tf.int32))
DIVIDENDS, DIVISORS = i32.of([7, -7, 7, -7, -6, -(2**31)]), i32.of([2, 2, -2, -2, 3, 3])
graph("floor_div_many", lambda x, y: (tf.tile(x, [700]) // tf.tile(y, [700]))[-6:], DIVIDENDS, DIVISORS)
