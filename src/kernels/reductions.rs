//! Reductions along axes, and their running forms.

use super::checks::{axes_of, check_positions_fit, scalar};
use super::elementwise::binary::squared_magnitude;
use super::prelude::*;

pub(super) const KERNELS: &[Kernel] = kernels! { cx;
    #[dynamic] Sum(input: Number, reduction_indices: Int) -> (output: T) { keep_dims: false }
        => reduce(cx, input, reduction_indices, Value::sum_over);
    #[dynamic] Prod(input: Number, reduction_indices: Int) -> (output: T) { keep_dims: false }
        => reduce(cx, input, reduction_indices, |x, axes| x.reduce_over(Reducer::Product, axes));
    #[dynamic] Max(input: Real, reduction_indices: Int) -> (output: T) { keep_dims: false }
        => reduce(cx, input, reduction_indices, Value::max_over);
    #[dynamic] Min(input: Real, reduction_indices: Int) -> (output: T) { keep_dims: false }
        => reduce(cx, input, reduction_indices, Value::min_over);
    #[dynamic] Any(input: Bool, reduction_indices: Int) -> (output: bool) { keep_dims: false }
        => reduce(cx, input, reduction_indices, Value::max_over);
    #[dynamic] All(input: Bool, reduction_indices: Int) -> (output: bool) { keep_dims: false }
        => reduce(cx, input, reduction_indices, Value::min_over);
    #[dynamic] Mean(input: Number, reduction_indices: Int) -> (output: T) { keep_dims: false }
        => reduce(cx, input, reduction_indices, mean);
    #[dynamic] EuclideanNorm(input: Number, reduction_indices: Int) -> (output: T) { keep_dims: false }
        => reduce(cx, input, reduction_indices, euclidean_norm);
    #[dynamic] L2Loss(t: Float) -> (output: T) => t.widened(|t| t.square().sum_over(&t.all_axes()) * 0.5);

    #[dynamic] ArgMax(input: Any, dimension: Int) -> (output: output_type) { output_type: DataType::Int64 }
        => first_extreme(input, one_axis(input, dimension)?, Direction::Gt, cx.attr("output_type")?);
    #[dynamic] ArgMin(input: Any, dimension: Int) -> (output: output_type) { output_type: DataType::Int64 }
        => first_extreme(input, one_axis(input, dimension)?, Direction::Lt, cx.attr("output_type")?);

    #[dynamic] Cumsum(x: Number, axis: Int) -> (out: T) { exclusive: false, reverse: false }
        => scan(cx, x, axis, 0.0, |x, axis, order| Ok(x.running(Reducer::Sum, axis, order)));
    #[dynamic] Cumprod(x: Number, axis: Int) -> (out: T) { exclusive: false, reverse: false }
        => scan(cx, x, axis, 1.0, |x, axis, order| Ok(x.running(Reducer::Product, axis, order)));
    #[dynamic] CumulativeLogsumexp(x: Float, axis: Int) -> (out: T) { exclusive: false, reverse: false }
        => scan(cx, x, axis, f64::NEG_INFINITY, log_sum_exp);
};

/// XLA's CPU backend searches rows up to this length side by side, in vectors.
const LONGEST_UNROLLED_SEARCH: i64 = 40;

/// The axes of `input` that a constant names, in increasing order.
pub(super) fn reduced_axes(input: Value<'_>, indices: Value<'_>) -> Result<Axes> {
    let mut axes = axes_of(input, &indices.to_ints()?)?;
    input.check_axes(&axes)?;
    axes.sort_unstable();
    Ok(axes)
}

fn one_axis(input: Value<'_>, axis: Value<'_>) -> Result<usize> {
    input.axis(scalar(axis, "the axis")?.to_int()?)
}

fn reduce<'b>(
    cx: &OpContext<'b>,
    input: Value<'b>,
    indices: Value<'b>,
    reduction: fn(Value<'b>, &[usize]) -> Value<'b>,
) -> Result<Value<'b>> {
    let axes = reduced_axes(input, indices)?;
    let reduced = reduction(input, &axes);
    Ok(if cx.attr("keep_dims")? { axes.iter().fold(reduced, |kept, &axis| kept.expand(axis)) } else { reduced })
}

/// Integers are summed in 64 bits, and the mean of none is zero.
fn mean<'b>(x: Value<'b>, axes: &[usize]) -> Value<'b> {
    let wide = match x.element() {
        _ if axes.is_empty() => return x,
        element if element.is_signed() => ElementType::S64,
        element if element.is_unsigned() => ElementType::U64,
        _ => return x.mean_over(axes),
    };
    (x.convert(wide).sum_over(axes) / x.count_over(axes, wide).max(1)).convert(x.element())
}

fn euclidean_norm<'b>(x: Value<'b>, axes: &[usize]) -> Value<'b> {
    let squares = squared_magnitude(x.widen()).sum_over(axes);
    let squares = if x.element().is_integer() { squares.convert(ElementType::F64) } else { squares };
    squares.sqrt().convert(x.element())
}

/// The position of the first element that none `beats`.
pub(super) fn first_extreme(x: Value<'_>, axis: usize, beats: Direction, index: ElementType) -> Result<Value<'_>> {
    let size = x.dim(axis)?;
    ensure!(size > 0, "axis {axis} of {} is empty", x.shape());
    check_positions_fit(size - 1, index)?;
    check_positions_fit(size - 1, ElementType::S32)?;
    if size <= LONGEST_UNROLLED_SEARCH || !x.repays_comparing(&[axis]) {
        return Ok(least_label_of_extreme(x, x.positions(axis), axis, beats).convert(index));
    }
    // These two reductions are several times as fast as one over pairs.
    let merits = x.scalar(x.element().min_finite()).or_greater(if beats == Direction::Gt { x } else { -x });
    let is_best = merits.eq(merits.peak_over(&[axis]).spread(&[axis], x));
    Ok(is_best.select(x.positions(axis), size - 1).min_over(&[axis]).convert(index))
}

/// The least of the `s32` labels of the elements that none `beats`.
pub(super) fn least_label_of_extreme<'b>(x: Value<'b>, labels: Value<'b>, axis: usize, beats: Direction) -> Value<'b> {
    let (builder, element) = (x.builder(), x.element());
    let (role, worst) = match beats {
        Direction::Gt => ("arg_max", x.scalar(element.min_finite())),
        _ => ("arg_min", x.scalar(element.max_finite())),
    };
    let combiner = builder.cached_combiner(role, element, || {
        builder.combiner(role, &[element, ElementType::S32, element, ElementType::S32], |pairs| {
            let (a, at_a, b, at_b) = (pairs[0], pairs[1], pairs[2], pairs[3]);
            let b_wins = b.compare(beats, a);
            Ok(vec![b_wins.select(b, a), (b_wins | b.eq(a) & at_b.lt(at_a)).select(at_b, at_a)])
        })
    });
    // TensorFlow starts from the worst finite number, which neither NaN nor an infinity beyond it displaces.
    let x = if element.is_float() { x.compare(beats, worst).select(x, worst) } else { x };
    let start = [worst, builder.scalar(ElementType::S32, 0)];
    builder.reduce(&[x, labels], &start, &[axis], combiner)[1]
}

/// A running combination from either end of an axis. `combine` takes the arguments of [`Value::running`].
fn scan<'b>(
    cx: &OpContext<'b>,
    x: Value<'b>,
    axis: Value<'b>,
    identity: f64,
    combine: fn(Value<'b>, usize, Direction) -> Result<Value<'b>>,
) -> Result<Value<'b>> {
    let axis = one_axis(x, axis)?;
    let order = match (cx.attr("reverse")?, cx.attr("exclusive")?) {
        (false, false) => Direction::Le,
        (false, true) => Direction::Lt,
        (true, false) => Direction::Ge,
        (true, true) => Direction::Gt,
    };
    if x.count() == 0 {
        return Ok(x);
    }
    Ok(combine(x.filled(&[axis], identity).padded(), axis, order)?.with_sizes_of(x))
}

fn log_sum_exp(x: Value<'_>, axis: usize, order: Direction) -> Result<Value<'_>> {
    let (builder, element, identity) = (x.builder(), x.element().widened(), x.widen().scalar(f64::NEG_INFINITY));
    let combiner = builder.pairwise("log_add_exp", element, |a, b| {
        // Equal infinities would otherwise leave NaN.
        let gap = (a - b).abs().replace_where(a.eq(b), 0);
        a.max(b) + (-gap).exp().log1p()
    });
    let (terms, window) = x.widen().running_window(axis, order, identity)?;
    Ok(builder.reduce_window(&[terms], &[identity], &window, combiner)[0].convert(x.element()))
}
