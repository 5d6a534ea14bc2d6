"""Calls, branches, loops, lists and variables, in both of TensorFlow's styles of control flow."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as xla_ops

from tools.recorder import const_feed, f32, graph, i32, op, pred, refused, var

raw = tf.raw_ops


def both(name: str, body: Callable[..., Any], *inputs: Any, **settings: Any) -> None:
    """One case with If, While and TensorLists, and one with Switch, Merge and TensorArrays."""
    graph(name, body, *inputs, **settings)
    graph(f"{name}_tf1", body, *inputs, tf1=True, **settings)


def with_gradient(body: Callable[..., Any]) -> Callable[..., Any]:
    """Also fetches the gradient with respect to the first input."""

    def differentiated(x: Any, *rest: Any) -> Any:
        y = body(x, *rest)
        return y, tf.gradients(y, x)[0]

    return differentiated


def repeat(times: Any, step: Callable[[Any, Any], Any], first: Any, **options: Any) -> Any:
    return tf.while_loop(lambda i, _: i < times, lambda i, state: (i + 1, step(i, state)), (0, first), **options)[1]


def growing_array() -> Any:
    return tf.TensorArray(tf.float32, size=0, dynamic_size=True)


def collect(x: Any, times: Any) -> Any:
    return repeat(times, lambda i, array: array.write(i, x * tf.cast(i, tf.float32)), growing_array()).stack()


def collect_until(x: Any) -> Any:
    def step(i: Any, y: Any, array: Any) -> Any:
        return i + 1, y * 2, array.write(i, y)

    return tf.while_loop(lambda i, y, _: (i < 2000) & (y < 20), step, (0, x, growing_array()))[2].stack()


def grow(x: Any) -> Any:
    invariants = (tf.TensorShape([]), tf.TensorShape([None]))
    return lambda times: repeat(times, lambda _, y: tf.concat([y, x], 0), x, shape_invariants=invariants)


def save_shapes(x: Any, n: Any) -> Any:
    """A loop saves a shape at each round, as for its gradient, and the shape is needed at compile time."""
    shapes = raw.EmptyTensorList(element_shape=[2], max_num_elements=3, element_dtype=tf.int32)
    shapes = repeat(n, lambda _, saved: raw.TensorListPushBack(input_handle=saved, tensor=tf.shape(x)), shapes)
    return tf.fill(raw.TensorListPopBack(input_handle=shapes, element_shape=[2], element_dtype=tf.int32)[1], x[0, 0])


def sum_windows(x: Any) -> Any:
    return repeat(3, lambda i, y: y + tf.reduce_mean(x[i : i + 4]), 0.0)


def after(effect: Any, result: Callable[[], Any]) -> Any:
    with tf.control_dependencies([effect]):
        return tf.identity(result())


def count_in_condition(v: Any) -> Any:
    return tf.while_loop(lambda i: after(v.assign_add(1.0), lambda: i < 3), lambda i: i + 1, [0])


def empty_list(capacity: int = -1) -> Any:
    return raw.EmptyTensorList(element_shape=-1, max_num_elements=capacity, element_dtype=tf.float32)


def list_of(x: Any) -> Any:
    return raw.TensorListFromTensor(tensor=x, element_shape=-1)


def stacked(handle: Any) -> Any:
    return raw.TensorListStack(input_handle=handle, element_shape=-1, element_dtype=tf.float32)


def push_and_pop(x: Any) -> Any:
    pushed = raw.TensorListPushBack(input_handle=raw.TensorListPushBack(input_handle=empty_list(), tensor=x), tensor=-x)
    rest, last = raw.TensorListPopBack(input_handle=pushed, element_shape=-1, element_dtype=tf.float32)
    shape = raw.TensorListElementShape(input_handle=rest, shape_type=tf.int32)
    return last, raw.TensorListLength(input_handle=rest), shape


def split_and_join(x: Any) -> Any:
    parts = raw.TensorListSplit(tensor=x, element_shape=[-1], lengths=tf.constant([1, 3], tf.int64))
    no_sizes = tf.zeros([0], tf.int64)
    joined = raw.TensorListConcatV2(
        input_handle=parts, element_shape=[-1], leading_dims=no_sizes, element_dtype=x.dtype
    )
    return list(joined)


def join_ragged(x: Any, n: Any) -> Any:
    array = tf.TensorArray(tf.float32, size=3, infer_shape=False, element_shape=[None])
    return repeat(3, lambda i, array: array.write(i, x[: n + i]), array).concat()


def scatter_and_gather(x: Any, indices: Any) -> Any:
    handle = raw.TensorListScatterV2(tensor=x, indices=indices, element_shape=[2], num_elements=4)
    return raw.TensorListGather(input_handle=handle, indices=[3, 1, 0], element_shape=[2], element_dtype=tf.float32)


def array_split(x: Any) -> Any:
    array = tf.TensorArray(tf.float32, size=2, infer_shape=False).split(x, [1, 3])
    joined, size = array.concat(), array.size()
    return after(tf.group(joined, size), lambda: after(array.close(), lambda: joined)), size


def use_stack(x: Any) -> Any:
    stack = raw.StackV2(max_size=-1, elem_type=tf.float32)
    top = after(raw.StackPushV2(handle=stack, elem=x), lambda: raw.StackPopV2(handle=stack, elem_type=tf.float32))
    return after(top, lambda: after(raw.StackCloseV2(handle=stack), lambda: top))


def exit_early(x: Any, p: Any) -> Any:
    data, go = (raw.Enter(data=value, frame_name="frame") for value in (x, p))
    return raw.Exit(data=raw.Switch(data=data, pred=go)[1])


def scatter_twice(x: Any) -> Any:
    first = raw.TensorListScatter(tensor=x, indices=[2, 0], element_shape=[2])
    second = raw.TensorListScatterIntoExistingList(input_handle=first, tensor=-x, indices=[1, 2])
    return list(raw.TensorListConcat(input_handle=second, element_dtype=x.dtype, element_shape=[2]))


def traced(body: Callable[..., Any], *inputs: Any) -> Any:
    return tf.function(body, autograph=False).get_concrete_function(*inputs)


def xla_while(n: Any, x: Any) -> Any:
    return xla_ops.xla_while([n, x], traced(lambda i, _: i > 0, n, x), traced(lambda i, y: (i - 1, y * y), n, x))


def unlike_branches(x: Any) -> Any:
    """For its gradient, each branch saves values of other types and ranks than the other's."""
    return tf.cond(
        tf.reduce_sum(x) > 0,
        lambda: tf.where(x > 0, x, tf.sin(x)) * tf.exp(tf.reduce_sum(x, 0)),
        lambda: tf.transpose(tf.tanh(tf.transpose(x) * x[:, 0])),
    )


def chain_of_conditionals(x: Any) -> Any:
    """Each predicate depends on the conditional before it, and their values alternate."""
    for _ in range(6):
        x = tf.cond(x > 0, lambda x=x: x * -2, lambda x=x: 1 - x)
    return x


def add_positive_rows(x: Any) -> Any:
    return x + tf.reduce_sum(tf.sin(tf.boolean_mask(x, x[:, 0] > 0)), 0)


def collect_sines(x: Any) -> Any:
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=x.shape)
    return repeat(3, lambda i, array: array.write(i, tf.sin(x * tf.cast(i, tf.float32))), array).stack()


def fake_in_other_branch(p: Any, x: Any) -> Any:
    return tf.cond(p, lambda: x * 2, lambda: raw.FakeParam(dtype=x.dtype, shape=x.shape))


def adjust_reference(make: Callable[..., Any]) -> Callable[[Any], Any]:
    def adjusted(x: Any) -> Any:
        assigned = raw.Assign(ref=make(shape=x.shape, dtype=x.dtype), value=x * 3)
        last = raw.AssignSub(ref=raw.AssignAdd(ref=raw.RefIdentity(input=assigned), value=x * x), value=x)
        return tf.identity(last), raw.IsVariableInitialized(ref=last)

    return adjusted


def loop_on_reference(x: Any, n: Any) -> Any:
    """A loop whose state is a reference goes through the Ref forms of Enter, Merge, Switch, NextIteration and Exit."""
    assigned = raw.Assign(ref=raw.VariableV2(shape=x.shape, dtype=x.dtype), value=x)
    return tf.identity(repeat(n, lambda _, ref: raw.AssignAdd(ref=ref, value=x), assigned))


def report(x: Any) -> Any:
    text = tf.strings.join([tf.strings.format("{}", x), tf.strings.as_string(x[0])])
    return after(raw.PrintV2(input=text), lambda: raw.Print(input=x, data=[x]))


graph("call", lambda x: tf.function(lambda y, shape: tf.reshape(y, shape))(x, tf.constant([3, 2])), f32(6))
graph("call_writes_variable", lambda v, x: tf.function(lambda y: v.assign_add(y) * 2)(x), var(f32(2)), f32(2))

both("cond", lambda p, x: tf.cond(p, lambda: x * 2, lambda: -x), pred(), f32(2))
both("cond_constant", lambda p, x: tf.cond(p, lambda: x * 2, lambda: -x), const_feed(pred.of(False)), f32(2))
both("cond_shapes_differ", lambda p, x: tf.cond(p, lambda: x[:1], lambda: x), pred.of(True), f32(3))
both("cond_gradient", with_gradient(lambda x, p: tf.cond(p, lambda: tf.exp(x) * x, lambda: -x)), f32(2), pred.of(True))
both(
    "cond_nested",
    lambda p, q, x: tf.cond(p, lambda: tf.cond(q, lambda: x + 1, lambda: x * 3), lambda: -x),
    pred.of(True),
    pred.of(False),
    f32(2),
)
both(
    "cond_gather_gradient",
    lambda x, p: tf.convert_to_tensor(tf.gradients(tf.cond(p, lambda: tf.gather(x, [1, 1]), lambda: x[:2] * 3), x)[0]),
    f32(3),
    pred.of(True),
)
both("cond_writes_variable", lambda p, v: tf.cond(p, lambda: v.assign_add(1.0), lambda: 0.0), pred.of(True), var(f32()))
graph("case", lambda i, x: tf.switch_case(i, [lambda: x, lambda: -x, lambda: x * x]), i32.of(7), f32(2))
graph("cond_chain", chain_of_conditionals, f32())
graph("cond_saves_unlike_values", with_gradient(unlike_branches), f32(2, 3))
graph(
    "while_cond_saves_unlike_values",
    with_gradient(lambda x: repeat(2, lambda _, y: unlike_branches(y), x)),
    f32(2, 3),
    tolerance=1e-4,
)
graph("fake_param", fake_in_other_branch, pred.of(True), f32(2))
refused(graph("cond_ranks_differ", lambda p, x: tf.cond(p, lambda: x[0], lambda: x), pred(), f32(3)))

both("while", lambda x, n: repeat(n, lambda _, y: y * x, x), f32(2), i32.of(3))
both("while_nested", lambda x, n: repeat(n, lambda i, y: repeat(i, lambda _, z: z + x, y), x), f32(2), i32.of(3))
both("while_never_runs", lambda x: repeat(0, lambda _, y: y * x, x), f32(2))
both("while_gradient", with_gradient(lambda x: repeat(3, lambda _, y: tf.sin(y) * x, x)), f32(2))
both("while_saves_dynamic_shape", with_gradient(lambda x: repeat(2, lambda _, y: add_positive_rows(y), x)), f32(3, 2))
graph("growing_array_gradient", with_gradient(collect_sines), f32(2), max_list_length=4)
graph("while_saves_square_shape", save_shapes, f32(2, 2), i32.of(2))
both(
    "while_nested_gradient",
    with_gradient(lambda x: repeat(2, lambda _, y: repeat(3, lambda _, z: tf.tanh(z) * x, y), x)),
    f32(2),
)
both(
    "while_cond_gradient",
    with_gradient(lambda x: repeat(3, lambda _, y: tf.cond(y > 0, lambda: -y * x, lambda: y * y), x)),
    f32.of(0.5),
)
both("while_writes_variable", lambda v, n: repeat(n, lambda _, y: y + v.assign_add(1.0), 0.0), var(f32()), i32.of(3))
both("while_condition_writes", count_in_condition, var(f32()))
both("while_window", sum_windows, f32(6))
both("while_window_cut", sum_windows, f32(5))
graph("window_cut", lambda x, i: x[i : i + 3], f32(5), i32.of(3))
graph("xla_while", xla_while, i32.of(2), f32(2), xla=True)
both("while_unrolled", lambda x: grow(x)(3), f32(2))
refused(graph("while_grows", lambda x, n: grow(x)(n), f32(2), i32.of(3)))
refused(
    graph(
        "while_needs_constant",
        lambda x, n: repeat(n, lambda i, y: y + tf.reduce_max(tf.reduce_sum(x, i)), 0.0),
        f32(2, 2),
        i32.of(2),
    )
)
refused(graph("unstructured", exit_early, f32(2), pred.of(True), tf1=True))

both("map", with_gradient(lambda x: tf.map_fn(tf.square, x)), f32(3, 2))
graph("scan_gradient", with_gradient(lambda x: tf.scan(lambda y, row: tf.sin(y) * row, x)), f32(4, 2))
both("scan", lambda x: tf.scan(lambda total, row: total + row, x), f32(3, 2))
both("array_grows", lambda x: collect(x, 1500)[-2:], f32(2))
both("array_grows_until", collect_until, f32.of(1.5))
both("array_ragged", join_ragged, f32(4), i32.of(1))
graph("array_split_tf1", array_split, f32(4), tf1=True)
refused(graph("array_unbounded", collect, f32(2), i32.of(3)))

graph("list_push_and_pop", push_and_pop, f32(2))
graph("list_split_and_join", split_and_join, f32(4))
graph("list_scatter_and_gather", scatter_and_gather, f32(2, 2), i32.of([3, 0]))
graph("list_scatter_twice", scatter_twice, f32(2, 2))
graph("list_resize", lambda x: stacked(raw.TensorListResize(input_handle=list_of(x), size=3)), f32(2, 2))
graph("list_sum", lambda x: stacked(raw.AddN(inputs=[list_of(x), list_of(x), raw.ZerosLike(x=list_of(x))])), f32(2, 2))
refused(graph("list_full", lambda x: stacked(raw.TensorListPushBack(input_handle=empty_list(0), tensor=x)), f32(2)))
graph("stack_tf1", use_stack, f32(2), tf1=True)

op("ToBool", f32.of(0.5))
op("DeviceIndex", device_names=["GPU", "CPU"])
op("AssignVariableOp", var(f32(2)), f32(2))
op("AssignSubVariableOp", var(f32(2)), f32(2))
graph("variable_tf1", adjust_reference(raw.Variable), f32(2), tf1=True)
graph("variable_v2_tf1", adjust_reference(raw.VariableV2), f32(2), tf1=True)
graph("while_reference_tf1", loop_on_reference, f32(2), i32.of(3), tf1=True)
op("DisableCopyOnRead", var(f32(2), readonly=True))
op("VarIsInitializedOp", var(f32(2), readonly=True))
op("VariableShape", var(f32(2, 3), readonly=True))
refused(op("AssignVariableOp", var(f32(2), readonly=True), f32(2), name="assign_read_only"))

op("CheckNumerics", f32(2), message="x")
op("CheckNumericsV2", f32(2), message="x")
graph("print", report, f32(2))
op("EnsureShape", f32(2, 3), shape=[None, 3])
op("IdentityN", [f32(2), i32(3)])
op("_ListToArray", [f32(2), f32(3)], T=tf.float32, N=2)
op("_ArrayToList", [f32(2), f32(3)], out_types=[tf.float32] * 2)
for identity in ("Snapshot", "DeepCopy", "StopGradient", "PreventGradient", "GuaranteeConst", "_EagerConst"):
    op(identity, f32(2))
op("HostConst", value=tf.make_tensor_proto([1.5, 2.0]), dtype=tf.float32)
op("PlaceholderWithDefault", f32(2), shape=[2])
graph("assert", lambda x: after(tf.debugging.Assert(tf.reduce_all(x < 99), ["x is", x]), lambda: x), f32(2))
refused(graph("assert_fails", lambda x: after(raw.Assert(condition=tf.size(x) > 2, data=[x]), lambda: x), f32(2)))
