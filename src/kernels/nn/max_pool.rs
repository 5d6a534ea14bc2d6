//! Maxima under a sliding window, and their gradients.

use super::total;
use super::window::Sliding;
use crate::hlo::WindowDim;
use crate::kernels::checks::check_dims;
use crate::kernels::prelude::*;
use crate::kernels::tuning::MANY;

pub(in crate::kernels) const KERNELS: &[Kernel] = kernels! { cx;
    #[dynamic]
    MaxPool(input: Real) -> (output: T) { T: DataType::Float32, explicit_paddings: [0; 0], data_format: "NHWC" }
        => max(Sliding::pool(cx, 2, input.dims())?, input);
    #[dynamic]
    MaxPoolV2(input: Real, ksize: Int, strides: Int) -> (output: T) { T: DataType::Float32, data_format: "NHWC" }
        => max(given_window(cx, input, ksize, strides)?, input);
    #[dynamic] MaxPool3D(input: Float) -> (output: T) { data_format: "NDHWC" }
        => max(Sliding::pool(cx, 3, input.dims())?, input);

    #[dynamic] MaxPoolGrad(orig_input: Real, orig_output: Real, grad: Real) -> (output: T)
        { explicit_paddings: [0; 0], data_format: "NHWC", T: DataType::Float32 }
        => max_gradient(Sliding::pool(cx, 2, orig_input.dims())?, orig_input, orig_output, grad);
    #[dynamic] MaxPoolGradV2(orig_input: Real, orig_output: Real, grad: Real, ksize: Int, strides: Int) -> (output: T)
        { data_format: "NHWC", T: DataType::Float32 }
        => max_gradient(given_window(cx, orig_input, ksize, strides)?, orig_input, orig_output, grad);
    #[dynamic] MaxPool3DGrad(orig_input: Float, orig_output: Float, grad: Float) -> (output: T)
        { data_format: "NDHWC", T: DataType::Float32 }
        => tied_max_gradient(Sliding::pool(cx, 3, orig_input.dims())?, orig_input, orig_output, grad);

    MaxPoolGradGrad(orig_input: Real, orig_output: Real, grad: Real) -> (output: T) { data_format: "NHWC" }
        => at_maxima(Sliding::pool(cx, 2, orig_input.dims())?, orig_input, orig_output, grad);
    MaxPoolGradGradV2(orig_input: Real, orig_output: Real, grad: Real, ksize: Int, strides: Int) -> (output: T)
        { data_format: "NHWC" }
        => at_maxima(given_window(cx, orig_input, ksize, strides)?, orig_input, orig_output, grad);
    MaxPool3DGradGrad(orig_input: Real, orig_output: Real, grad: Real) -> (output: T) { data_format: "NDHWC" }
        => at_maxima(Sliding::pool(cx, 3, orig_input.dims())?, orig_input, orig_output, grad);

    MaxPoolWithArgmax(input: Real) -> (output: T, argmax: Targmax)
        { Targmax: DataType::Int64, include_batch_in_index: false }
        => max_with_argmax(cx, input);
    MaxPoolGradWithArgmax(input: Real, grad: Real, argmax: Int) -> (output: T) { include_batch_in_index: false }
        => scatter_to_argmax(cx, input, grad, argmax);
};

/// The position of an element that is not there, which comes after all others.
const NOWHERE: i64 = i64::MAX;

/// How near to a maximum an element must be to tie with it.
const TIE_MARGIN: f64 = 1e-5;

/// The largest window, in elements, whose gradient is spelt out over shifted images.
/// XLA's CPU backend runs that up to ten times as fast as a scatter.
const MAX_UNROLLED_AREA: i64 = 25;

/// Up to this area, that takes few enough instructions for an input of any size.
const SMALL_AREA: i64 = 9;

/// The most windows over an element in 3D whose gradients are added one by one.
const MAX_UNROLLED_DEPTH: i64 = 27;

fn given_window(cx: &OpContext<'_>, input: Value<'_>, sizes: Value<'_>, strides: Value<'_>) -> Result<Sliding> {
    Sliding::undilated(cx, 2, input.dims(), &sizes.to_ints()?, &strides.to_ints()?)
}

fn max(sliding: Sliding, input: Value<'_>) -> Result<Value<'_>> {
    let feature = sliding.layout.feature();
    let WindowDim { size, stride, .. } = sliding.window[feature];
    ensure!(
        size == stride && input.dim(feature)? % size == 0,
        "a window of {size} channels, {stride} apart, must tile the channels of {}",
        input.shape()
    );
    Ok(sliding.maxima(input))
}

/// Sends each gradient to the first greatest element of its window.
fn max_gradient<'b>(sliding: Sliding, input: Value<'b>, output: Value<'b>, gradient: Value<'b>) -> Result<Value<'b>> {
    let sliding = sliding.within_channels()?;
    check_dims("an output", output, &sliding.output)?;
    check_dims("a gradient", gradient, &sliding.output)?;
    if sliding.unrolls(if input.count() >= MANY { MAX_UNROLLED_AREA } else { SMALL_AREA }, &[input, gradient]) {
        return Ok(unrolled_max_gradient(&sliding, input, gradient));
    }
    // Where there is padding, XLA's select-and-scatter on a CPU does not keep the first of equals.
    if sliding.is_padded() {
        if (1..input.rank()).any(|axis| input.shape().is_dynamic(axis)) {
            return Err(Error::unsupported("with padding, only the batch may have a dynamic size"));
        }
        let [_, positions] = first_maxima(&sliding, input, flat_positions(input, 0));
        return Ok(sum_at(positions, gradient, input.convert(gradient.element())));
    }
    let (builder, element) = (input.builder(), input.element());
    let keeps_first = builder.pairwise("not_less", element, |first, second| !first.lt(second));
    let sum = builder.reducer(Reducer::Sum, element);
    let sums = input.select_and_scatter(gradient.convert(element), input.scalar(0), &sliding.window, keeps_first, sum);
    Ok(sums.convert(gradient.element()))
}

/// Gives each element the gradients of the windows that it won.
fn unrolled_max_gradient<'b>(sliding: &Sliding, input: Value<'b>, gradient: Value<'b>) -> Value<'b> {
    let (reversed, taps) = (sliding.reversed(), (1..=sliding.area()).rev());
    let windows = reversed.shifts(winning_taps(sliding, input)).zip(reversed.shifts(gradient));
    total(taps.zip(windows).map(|(tap, (winner, dy))| winner.eq(tap).select(dy, 0)), gradient)
}

/// Which element of each window is its first greatest. They count from one, which leaves zero for padding.
fn winning_taps<'b>(sliding: &Sliding, input: Value<'b>) -> Value<'b> {
    let builder = input.builder();
    let inside = sliding.shifts(builder.full(ElementType::Pred, input.dims(), true));
    let (mut greatest, mut winner) = (input.scalar(0), builder.scalar(ElementType::S32, 0));
    for (tap, (x, is_inside)) in (1..).zip(sliding.shifts(input).zip(inside)) {
        if tap == 1 && !sliding.is_padded() {
            (greatest, winner) = (x, winner.scalar(tap).broadcast_like(x));
            continue;
        }
        let wins = if sliding.is_padded() { is_inside & (winner.eq(0) | greatest.lt(x)) } else { greatest.lt(x) };
        (greatest, winner) = (wins.select(x, greatest), winner.replace_where(wins, tap));
    }
    winner
}

/// Sends each gradient to every element of its window that ties with the maximum, as TensorFlow does in 3D.
fn tied_max_gradient<'b>(
    sliding: Sliding,
    input: Value<'b>,
    maxima: Value<'b>,
    gradient: Value<'b>,
) -> Result<Value<'b>> {
    let sliding = sliding.within_channels()?;
    check_dims("an output", maxima, &sliding.output)?;
    check_dims("a gradient", gradient, &sliding.output)?;
    sliding.layout.check_static_pixels(input)?;
    let share = |x: Value<'b>, maxima: Value<'b>, dy: Value<'b>| (x - maxima).abs().lt(TIE_MARGIN).select(dy, 0);
    let depth = sliding.layout.spatial().map(|axis| sliding.depth(axis)).fold(1, i64::saturating_mul);
    if depth <= MAX_UNROLLED_DEPTH && sliding.is_plain(&[input, maxima, gradient]) {
        let mut windows = vec![(maxima, gradient)];
        for axis in sliding.layout.spatial() {
            let along = |(maxima, dy)| sliding.handed_back(maxima, axis).zip(sliding.handed_back(dy, axis));
            windows = windows.into_iter().flat_map(along).collect();
        }
        let shares = windows.into_iter().map(|(maxima, dy)| share(input, maxima, dy).widen());
        return Ok(total(shares, gradient).convert(gradient.element()));
    }
    let (reversed, taps) = (sliding.reversed(), sliding.taps());
    let [maxima, gradients] = [maxima, gradient].map(|array| reversed.patches(array, 0));
    Ok(share(input.spread(&taps, maxima), maxima, gradients).sum_over(&taps))
}

/// Reads `values` where each window of `input` first equals `maxima`. Zero if it never does.
fn at_maxima<'b>(sliding: Sliding, input: Value<'b>, maxima: Value<'b>, values: Value<'b>) -> Result<Value<'b>> {
    let sliding = sliding.within_channels()?;
    check_dims("an output", maxima, &sliding.output)?;
    check_dims("a gradient", values, input.dims())?;
    let (patches, taps) = (sliding.patches(input, 0), sliding.taps());
    let positions = sliding.patches(flat_positions(input, 0), NOWHERE);
    let first = patches.eq(maxima.spread(&taps, patches)).select(positions, NOWHERE).min_over(&taps);
    Ok(values.flatten().take(0, first).replace_where(first.eq(NOWHERE), 0))
}

/// The window of the ops with positions. TensorFlow's kernels for them ignore one that lies over the channels alone.
fn argmax_window(cx: &OpContext<'_>, input: Value<'_>) -> Result<Sliding> {
    let sliding = Sliding::pool(cx, 2, input.dims())?;
    if sliding.layout.spatial().all(|axis| sliding.window[axis] == WindowDim::of(1)) {
        return Sliding::undilated(cx, 2, input.dims(), &[1; 4], &[1; 4]);
    }
    sliding.within_channels()
}

fn max_with_argmax<'b>(cx: &OpContext<'b>, input: Value<'b>) -> Result<[Value<'b>; 2]> {
    let sliding = argmax_window(cx, input)?;
    let positions = flat_positions(input, if cx.attr("include_batch_in_index")? { 0 } else { 1 });
    let [maxima, positions] = first_maxima(&sliding, input, positions);
    Ok([maxima, positions.convert(cx.attr("Targmax")?)])
}

fn scatter_to_argmax<'b>(
    cx: &OpContext<'b>,
    input: Value<'b>,
    gradient: Value<'b>,
    argmax: Value<'b>,
) -> Result<Value<'b>> {
    let sliding = argmax_window(cx, input)?;
    check_dims("a gradient", gradient, &sliding.output)?;
    check_dims("positions", argmax, &sliding.output)?;
    let mut positions = argmax.convert(ElementType::S64);
    if !cx.attr::<bool>("include_batch_in_index")? {
        let per_image = input.count() / input.dim(0)?.max(1);
        positions = positions + positions.positions(0).convert(ElementType::S64) * per_image;
    }
    Ok(sum_at(positions, gradient, input))
}

/// Each element's row-major position among the axes from `first` on.
fn flat_positions(like: Value<'_>, first: usize) -> Value<'_> {
    let dims = like.dims().get(first..).unwrap_or_default();
    like.builder().iota(ElementType::S64, &[dims.iter().product()], 0).reshape(dims).broadcast_like(like)
}

/// The greatest element of each window, and the least of the `positions` that hold it.
fn first_maxima<'b>(sliding: &Sliding, input: Value<'b>, positions: Value<'b>) -> [Value<'b>; 2] {
    let (builder, element) = (input.builder(), input.element());
    // The later element wins only if it is greater.
    let first_greatest = builder.combiner("first_greatest", &[element, ElementType::S64].repeat(2), |scalars| {
        let [old, old_at, new, new_at] = std::array::from_fn(|index| scalars[index]);
        let wins = new_at.gt(old_at).select(old.lt(new), !new.lt(old));
        Ok(vec![wins.select(new, old), wins.select(new_at, old_at)])
    });
    let initial = [input.scalar(element.lowest()), positions.scalar(NOWHERE)];
    let found = builder.reduce_window(&[input, positions], &initial, &sliding.window, first_greatest);
    [found[0], found[1]]
}

/// An array like `like`, with the sum of the `values` that name each flat position.
fn sum_at<'b>(positions: Value<'b>, values: Value<'b>, like: Value<'b>) -> Value<'b> {
    let zeros = like.builder().zeros(like.element(), &[like.count()]);
    zeros.scatter_rows(positions, values, Reducer::Sum).reshape(like.dims()).with_extent(0, like.extent(0))
}
