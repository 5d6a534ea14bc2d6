//! Functions of two numbers, whose operands broadcast.

use crate::kernels::prelude::*;
use crate::kernels::tuning::MANY;

pub(in crate::kernels) const KERNELS: &[Kernel] = kernels! { cx;
    #[dynamic] Add(x: Number, y: Number) -> (z: T) => x + y;
    #[dynamic] AddV2(x: Number, y: Number) -> (z: T) => x + y;
    #[dynamic] Sub(x: Number, y: Number) -> (z: T) => x - y;
    #[dynamic] Mul(x: Number, y: Number) -> (z: T) => x * y;
    #[dynamic] Div(x: Number, y: Number) -> (z: T) => x / y;
    #[dynamic] RealDiv(x: Number, y: Number) -> (z: T) => x / y;
    #[dynamic] FloorDiv(x: Real, y: Real) -> (z: T) => floor_div(x, y);
    #[dynamic] TruncateDiv(x: Real, y: Real) -> (z: T) => truncate_div(x, y);
    #[dynamic] Mod(x: Real, y: Real) -> (z: T) => x % y;
    #[dynamic] TruncateMod(x: Real, y: Real) -> (z: T) => x % y;
    #[dynamic] FloorMod(x: Real, y: Real) -> (z: T) => floor_mod(x, y);
    #[dynamic] Pow(x: Number, y: Number) -> (z: T)
        => if x.element().is_integer() { integer_power(x, y) } else { Ok(x.pow(y)) };
    #[dynamic] Maximum(x: Real, y: Real) -> (z: T) => x.max(y);
    #[dynamic] Minimum(x: Real, y: Real) -> (z: T) => x.min(y);
    #[dynamic] SquaredDifference(x: Number, y: Number) -> (z: T) => squared_magnitude(x - y).convert(x.element());
    #[dynamic] MulNoNan(x: Inexact, y: Inexact) -> (z: T) => (x * y).replace_where(y.eq(0), 0);
    #[dynamic] DivNoNan(x: Inexact, y: Inexact) -> (z: T) => (x / y).replace_where(y.eq(0), 0);
    #[dynamic] Xdivy(x: Inexact, y: Inexact) -> (z: T) => (x / y).replace_where(x.eq(0), 0);
    #[dynamic] Xlogy(x: Inexact, y: Inexact) -> (z: T) => (x * y.log()).replace_where(x.eq(0), 0);
    #[dynamic] Xlog1py(x: Inexact, y: Inexact) -> (z: T) => (x * y.log1p()).replace_where(x.eq(0), 0);
    #[dynamic] Atan2(y: Float, x: Float) -> (z: T) => y.atan2(x);
    #[dynamic] NextAfter(x1: Float, x2: Float) -> (output: T) { T: DataType::Float32 } => next_after(x1, x2);
    #[dynamic] Complex(real: Float, imag: Float) -> (out: Tout) { Tout: DataType::Complex64 } => real.complex(imag);

    #[dynamic] BitwiseAnd(x: Int, y: Int) -> (z: T) => x & y;
    #[dynamic] BitwiseOr(x: Int, y: Int) -> (z: T) => x | y;
    #[dynamic] BitwiseXor(x: Int, y: Int) -> (z: T) => x ^ y;
    #[dynamic] LeftShift(x: Int, y: Int) -> (z: T) => x << shift_count(y);
    #[dynamic] RightShift(x: Int, y: Int) -> (z: T) => x >> shift_count(y);

    #[dynamic] LogicalAnd(x: Bool, y: Bool) -> (z: bool) => x & y;
    #[dynamic] LogicalOr(x: Bool, y: Bool) -> (z: bool) => x | y;
    #[dynamic] Less(x: Real, y: Real) -> (z: bool) => x.lt(y);
    #[dynamic] LessEqual(x: Real, y: Real) -> (z: bool) => x.le(y);
    #[dynamic] Greater(x: Real, y: Real) -> (z: bool) => x.gt(y);
    #[dynamic] GreaterEqual(x: Real, y: Real) -> (z: bool) => x.ge(y);
    #[dynamic] Equal(x: Any, y: Any) -> (z: bool) { incompatible_shape_error: true }
        => equality(cx, Direction::Eq, x, y);
    #[dynamic] NotEqual(x: Any, y: Any) -> (z: bool) { incompatible_shape_error: true }
        => equality(cx, Direction::Ne, x, y);
};

/// `|x|²`, which is real for a complex number.
pub(in crate::kernels) fn squared_magnitude(x: Value<'_>) -> Value<'_> {
    if x.element().is_complex() { x.real().square() + x.imag().square() } else { x.square() }
}

/// XLA reads only the six lowest bits of an integer exponent, so a larger one is applied a digit at a time.
fn integer_power<'b>(x: Value<'b>, y: Value<'b>) -> Result<Value<'b>> {
    const DIGIT_BITS: i64 = 6;
    const DIGIT: i64 = (1 << DIGIT_BITS) - 1;
    if y.known_int().is_some_and(|exponent| exponent <= DIGIT) {
        return Ok(x.pow(y));
    }
    let [x, y] = x.builder().broadcast_together([x, y]);
    let [power, ..] = x.builder().while_loop(
        [x.pow(y.gt(DIGIT).select(y & DIGIT, y)), x, y.max(0) >> DIGIT_BITS],
        |[.., rest]| Ok(rest.gt(0).max_over(&rest.all_axes())),
        |[power, base, rest]| {
            let base = base.pow(DIGIT) * base;
            Ok([power * base.pow(rest & DIGIT), base, rest >> DIGIT_BITS])
        },
    )?;
    Ok(power)
}

fn floor_div<'b>(x: Value<'b>, y: Value<'b>) -> Value<'b> {
    match x.element() {
        element if element.is_float() => (x / y).floor(),
        element if element.is_unsigned() => x / y,
        element => {
            let quotient = x / y;
            // A second division doubles XLA's time, but gives the bounds of a size more tightly.
            let remainder = if quotient.count() >= MANY { x - quotient * y } else { x % y };
            quotient - opposes(remainder, y).convert(element)
        }
    }
}

fn truncate_div<'b>(x: Value<'b>, y: Value<'b>) -> Value<'b> {
    let quotient = x / y;
    if x.element().is_float() { quotient.lt(0).select(quotient.ceil(), quotient.floor()) } else { quotient }
}

fn floor_mod<'b>(x: Value<'b>, y: Value<'b>) -> Value<'b> {
    let remainder = x % y;
    if x.element().is_unsigned() { remainder } else { opposes(remainder, y).select(remainder + y, remainder) }
}

/// Whether a remainder and its divisor lie on opposite sides of zero, so that truncation rounded up.
fn opposes<'b>(remainder: Value<'b>, divisor: Value<'b>) -> Value<'b> {
    remainder.ne(0) & remainder.lt(0).ne(divisor.lt(0))
}

/// TensorFlow keeps a shift within the type's width, where XLA shifts everything out.
fn shift_count(count: Value<'_>) -> Value<'_> {
    count.clamp(0, count.element().bits() - 1)
}

fn equality<'b>(cx: &OpContext<'b>, direction: Direction, x: Value<'b>, y: Value<'b>) -> Result<Value<'b>> {
    if x.shape() != y.shape() && !cx.attr::<bool>("incompatible_shape_error")? {
        if x.rank().min(y.rank()) > 0 && !(x.is_static() && y.is_static()) {
            return Err(Error::unsupported("whether dynamic sizes are compatible would decide the result's rank"));
        }
        if broadcast_dims(x.dims(), y.dims()).is_err() {
            return Ok(cx.builder().scalar(ElementType::Pred, direction == Direction::Ne));
        }
    }
    Ok(x.compare(direction, y))
}

/// Works on the bits, since XLA's arithmetic and comparisons treat subnormal numbers as zero.
fn next_after<'b>(from: Value<'b>, toward: Value<'b>) -> Value<'b> {
    let integer = from.element().signed();
    let (bits, target) = (from.bitcast(integer), toward.bitcast(integer));
    let (magnitude, target_magnitude) = (bits & integer.highest(), target & integer.highest());
    let shrinks = magnitude.gt(target_magnitude) | (bits ^ target).lt(0);
    let next = shrinks.select(bits - 1, bits + 1).replace_where(magnitude.eq(0), target & integer.lowest() | 1);
    let arrived = bits.eq(target) | (magnitude | target_magnitude).eq(0);
    arrived.select(target, next).bitcast(from.element()).replace_where(from.is_nan() | toward.is_nan(), f64::NAN)
}
