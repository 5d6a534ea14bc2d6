"""Times XLA's CPU run of single ops, lowered by tf2hlo and by tf2xla. Needs tensorflow-cpu and xla-cpu-pjrt."""

import argparse
import functools
import pathlib
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from xla_timer import Xla

Array = NDArray[Any]
# The op, its size in words, a function that uses it, and that function's arguments.
Case = tuple[str, str, Callable[..., Any], list[Array]]

ops, random, partial = tf.raw_ops, np.random.default_rng(0), functools.partial

# The plugin runs a module of under 1,000 arithmetic operations on the caller's thread, and hands any other to a worker,
# which costs 10 microseconds. So that all take the way that a model does, every module also squares this array.
BALLAST = np.ones(1024, np.float32)


def floats(*shape: int) -> Array:
    return random.random(shape, np.float32)


def indices(limit: int, *shape: int) -> Array:
    return random.integers(limit, size=shape, dtype=np.int32)


def sizes(array: Array) -> str:
    return "x".join(map(str, array.shape))


def gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    """The gradient by the first argument, given the result's gradient as a last argument."""
    return lambda *arguments: tf.gradients(function(*arguments[:-1]), arguments[0], arguments[-1])


def images() -> Iterator[Case]:
    for method in ("bilinear", "nearest"):
        for x, side in ((floats(2, 64, 64, 32), 128), (floats(2, 500, 500, 3), 224)):
            resize = partial(tf.image.resize, size=(side, side), method=method)
            yield f"resize, {method}", f"{sizes(x)} to {side}x{side}", resize, [x]

    def suppress(limit: int, boxes: Any, scores: Any) -> Any:
        limits = {"max_output_size": limit, "iou_threshold": 0.5, "score_threshold": 0.1}
        return ops.NonMaxSuppressionV4(boxes=boxes, scores=scores, pad_to_max_output_size=True, **limits)

    for limit, count in ((100, 2000), (100, 100), (1000, 1000)):
        corners = floats(count, 2)
        boxes = np.hstack([corners, corners + floats(count, 2) / 4])
        yield "NMS", f"{limit} of {count}", partial(suppress, limit), [boxes, floats(count)]


def windows() -> Iterator[Case]:
    maps, batch, volumes = floats(2, 56, 56, 64), floats(16, 32, 32, 16), floats(2, 16, 32, 32, 16)
    for x, width, stride in ((maps, 3, 1), (maps, 3, 2), (floats(8, 14, 14, 480), 5, 1), (batch, 3, 1)):
        yield from depthwise_convolutions(x, floats(width, width, x.shape[3], 1), stride)
    yield from depthwise_convolutions(floats(1, 32, 32, 16), floats(3, 3, 16, 2), 1)
    for x, width, stride in ((maps, 3, 1), (maps, 3, 2), (maps, 2, 2), (maps, 4, 4), (maps, 5, 1), (volumes, 2, 2)):
        yield from pools(x, width, stride)


def depthwise_convolutions(x: Array, taps: Array, stride: int) -> Iterator[Case]:
    def depthwise(x: Any, taps: Any) -> Any:
        return tf.nn.depthwise_conv2d(x, taps, [1, stride, stride, 1], "SAME")

    size, dy = f"{sizes(x)}, {sizes(taps)} by {stride}", floats(*depthwise(x, taps).shape)
    yield "depthwise convolution", size, depthwise, [x, taps]
    yield "depthwise input gradient", size, gradient(depthwise), [x, taps, dy]
    yield "depthwise filter gradient", size, gradient(lambda taps, x: depthwise(x, taps)), [taps, x, dy]


def pools(x: Array, width: int, stride: int) -> Iterator[Case]:
    size = f"{sizes(x)}, {width} wide by {stride}"
    for op, function in (("max pool", tf.nn.max_pool), ("average pool", tf.nn.avg_pool)):
        pool = partial(function, ksize=width, strides=stride, padding="SAME")
        yield op, size, pool, [x]
        yield f"{op} gradient", size, gradient(pool), [x, floats(*pool(x).shape)]


def activated_windows() -> Iterator[Case]:
    """XLA may fuse an op's producer into it, and so repeat that work or lose its vectors."""
    x, scale = floats(2, 56, 56, 64), floats(64)
    enlarge: Case = "resize, bilinear", f"{sizes(x)} to 112x112", partial(tf.image.resize, size=(112, 112)), [x]
    for op, size, function, arrays in (*depthwise_convolutions(x, floats(3, 3, 64, 1), 1), *pools(x, 3, 1), enlarge):

        def activated(scale: Any, *arguments: Any, function: Callable[..., Any] = function) -> Any:
            return function(*(tf.nn.silu(a * scale) if a.shape == x.shape else a for a in arguments))

        yield f"{op}, after swish", size, activated, [scale, *arrays]


def reductions() -> Iterator[Case]:
    for x, axes in ((floats(32, 7, 7, 512), (1, 2)), (floats(16, 56, 56, 64), (0, 1, 2))):
        yield "mean", f"{sizes(x)}, axes {axes}", partial(tf.reduce_mean, axis=axes), [x]
    x = floats(256, 1000)
    for op, function in (("max", tf.reduce_max), ("argmax", tf.argmax), ("softmax", tf.nn.softmax)):
        yield op, f"{sizes(x)}, axis 1", partial(function, axis=1), [x]


def products() -> Iterator[Case]:
    x, weights = floats(32, 768), floats(8000, 768)
    yield "matmul", f"{sizes(x)} and {sizes(weights)} transposed", partial(tf.matmul, transpose_b=True), [x, weights]
    x, taps = floats(2, 28, 28, 128), floats(3, 3, 32, 128)
    filter_gradient = gradient(lambda taps, x: tf.nn.conv2d(x, taps, 1, "SAME"))
    yield "grouped filter gradient", f"{sizes(x)}, {sizes(taps)}", filter_gradient, [taps, x, x]


def gathers() -> Iterator[Case]:
    tables = ((8000, 768), 512), ((10000, 128), 4096), ((30000, 64), 4096), ((100000, 16), 20000), ((100000, 10), 20000)
    for shape, count in tables:
        table = floats(*shape)
        yield "gather", f"{count} rows of {sizes(table)}", tf.gather, [table, indices(len(table), count)]
    x = floats(4096, 128)
    yield "gather", "256 columns of 4096x128", partial(tf.gather, axis=1), [x, indices(128, 256)]
    batched = [floats(16, 128, 256), indices(128, 16, 20)]
    yield "gather", "20 rows of each of 16x128x256", partial(tf.gather, batch_dims=1), batched
    yield "gather_nd", "100000 elements of 4096x128", tf.gather_nd, [x, indices(128, 100000, 2)]
    yield "gather_nd", "5000 pixels of 128x128x64", tf.gather_nd, [floats(128, 128, 64), indices(128, 5000, 2)]


def scatters() -> Iterator[Case]:
    for table, count in ((floats(10000, 128), 4096), (floats(100000), 50000)):
        arrays = [table, indices(len(table), count, 1), floats(count, *table.shape[1:])]
        yield "scatter, add", f"{count} into {sizes(table)}", tf.tensor_scatter_nd_add, arrays
        yield "scatter, update", f"{count} into {sizes(table)}", tf.tensor_scatter_nd_update, arrays
    for x, count in ((floats(4096, 128), 256), (floats(50000, 16), 5000)):
        size, ids = f"{sizes(x)} to {count}", indices(count, len(x))
        yield "segment sum", size, partial(tf.math.unsorted_segment_sum, num_segments=count), [x, ids]
        yield "segment max", size, partial(tf.math.unsorted_segment_max, num_segments=count), [x, ids]

        def sorted_sum(x: Any, ids: Any, count: int = count) -> Any:
            return ops.SegmentSumV2(data=x, segment_ids=ids, num_segments=count)

        yield "segment sum, sorted", size, sorted_sum, [x, np.sort(ids)]


def scans() -> Iterator[Case]:
    for x, axis in ((floats(128, 4096), 1), (floats(4096, 128), 0), (floats(8192, 64), 1), (floats(4, 50257), 1)):
        yield "cumsum", f"{sizes(x)}, axis {axis}", partial(tf.cumsum, axis=axis), [x]
    for x, k in ((floats(8, 32000), 10), (floats(20000), 1000), (floats(256, 1000), 5), (floats(4096, 64), 2)):
        yield "top-k", f"{k} of {sizes(x)}", partial(tf.math.top_k, k=k), [x]


def positive(*shape: int) -> Array:
    """Positive definite matrices."""
    x = floats(*shape) - 0.5
    return x @ x.swapaxes(-1, -2) + np.eye(shape[-1], dtype=np.float32)


def decompositions() -> Iterator[Case]:
    batch = positive(512, 8, 8)
    systems = [(positive(size, size), columns) for size, columns in ((256, 256), (1024, 1024), (1024, 1), (16, 10000))]
    for a, columns in (*systems, (batch, 8)):
        arrays = [a, floats(*a.shape[:-1], columns)]
        yield "triangular solve", " and ".join(map(sizes, arrays)), tf.linalg.triangular_solve, arrays
    distances = np.subtract.outer(np.arange(512), np.arange(512))
    factor = np.linalg.cholesky(np.exp(-(distances**2) / 50) + np.eye(512) / 1000).astype(np.float32)
    yield (
        "triangular solve",
        "512x512, ill-conditioned, and 512x512",
        tf.linalg.triangular_solve,
        [factor, floats(512, 512)],
    )
    for a, columns in ((positive(256, 256), 16), (positive(32, 32), 4000), (batch, 1)):
        arrays = [a, floats(*a.shape[:-1], columns)]
        yield "solve", " and ".join(map(sizes, arrays)), tf.linalg.solve, arrays
    for op, function, sides in (
        ("Cholesky", tf.linalg.cholesky, (256, 2048)),
        ("QR", tf.linalg.qr, (128, 512)),
        ("inverse", tf.linalg.inv, (128, 512)),
        ("determinant", tf.linalg.det, (128,)),
        ("eigh", tf.linalg.eigh, (64, 200)),
        ("SVD", tf.linalg.svd, (32,)),
    ):
        for a in (*(positive(side, side) for side in sides), batch):
            yield op, sizes(a), function, [a]


def lists() -> Iterator[Case]:
    def recur(x: Any) -> Any:
        return tf.scan(lambda state, row: tf.tanh(state + row), x)

    def rnn(weights: Any, x: Any) -> Any:
        return tf.scan(lambda state, row: tf.tanh(state @ weights + row), x, tf.zeros_like(x[0]))

    def indexed(x: Any) -> Any:
        return tf.while_loop(
            lambda i, _: i < 200, lambda i, state: (i + 1, tf.tanh(state + x[i])), (0, x[0]), maximum_iterations=200
        )[1]

    x = floats(200, 32, 128)
    yield "x[i] in a loop, gradient", "200 steps of 32x128", gradient(indexed), [x, x[0]]
    yield "lists in a loop", "200 steps of 32x128", recur, [x]
    yield "lists in a loop, gradient", "200 steps of 32x128", gradient(recur), [x, x]
    weights, x = (floats(256, 256) - 0.5) / 8, floats(50, 16, 256)
    yield "RNN", "50 steps of 16x256", rnn, [weights, x]
    yield "RNN, gradient", "50 steps of 16x256", gradient(rnn), [weights, x, x]


def cases() -> Iterator[Case]:
    dense = images, windows, activated_windows, reductions, products
    for family in (*dense, gathers, scatters, scans, decompositions, lists):
        yield from family()


def lower(compiler: pathlib.Path, function: Callable[..., Any], arrays: list[Array]) -> tuple[bytes, bytes]:
    """tf2hlo's module and tf2xla's, each of which takes all the arrays, of which the last is ballast."""
    specs = [tf.TensorSpec(array.shape, array.dtype, f"x{index}") for index, array in enumerate(arrays)]
    traced = tf.function(lambda *xs: (function(*xs[:-1]), xs[-1] * xs[-1]), autograph=False, jit_compile=True)
    concrete = traced.get_concrete_function(*specs)
    flags = [f"--feed={spec.name}={','.join(map(str, spec.shape))}" for spec in specs]
    flags += [f"--fetch={output.name}" for output in concrete.outputs]
    with tempfile.NamedTemporaryFile(suffix=".pb") as graph:
        pathlib.Path(graph.name).write_bytes(concrete.graph.as_graph_def().SerializeToString())
        ours = subprocess.check_output([compiler, "compile", graph.name, "--format=proto", *flags])
    return ours, traced.experimental_get_compiler_ir(*specs)(stage="hlo_serialized")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="time only the ops whose names match")
    parser.add_argument("--compiler", default=pathlib.Path(__file__).parents[1] / "target/release/tf2hlo")
    parser.add_argument("--seconds", type=float, default=0.5, help="the CPU time to spend on each op's runs")
    options, xla = parser.parse_args(), Xla()
    idle = min(xla.race(lower(options.compiler, tuple, [BALLAST]), [BALLAST], options.seconds))
    print(f"Each time leaves out the {idle * 1e3:.3f} ms that it takes to start a run.\n")
    print("| Op | Size | tf2hlo, ms | tf2xla, ms | Faster by | Noise |\n|---|---|--:|--:|--:|--:|")
    for op, size, function, arrays in cases():
        if re.search(options.pattern, op):
            modules = lower(options.compiler, function, [*arrays, BALLAST])
            # The noise is how far tf2xla's module is from a second copy of itself.
            totals = xla.race([*modules, modules[1]], [*arrays, BALLAST], options.seconds)
            ours, theirs, again = (total - idle for total in totals)
            times = f"{ours * 1e3:.3f} | {theirs * 1e3:.3f} | {theirs / ours:.2f}x | {abs(again / theirs - 1):.1%}"
            print(f"| {op} | {size} | {times} |", flush=True)


if __name__ == "__main__":
    main()
