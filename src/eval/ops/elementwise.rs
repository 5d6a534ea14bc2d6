//! Operations that compute each element from the elements at the same position.

use std::cmp::Ordering;
use std::num::Wrapping;

use num_complex::Complex64;
use num_traits::Float;

use super::scalar;
use crate::eval::array::{Array, Arrays};
use crate::eval::budget::{Meter, Metered, OverBudget};
use crate::eval::lane::{Integer, Lane, with_lane};
use crate::eval::layout::with_width;
use crate::hlo::{ArrayShape, Axes, BinaryOp, Dims, Direction, ElementType, Literal, Op, UnaryOp};

/// Runs `compute` on just the axes along which some operand varies, so that splats stay splats.
///
/// Scalar operands stand for splats, which lets a combiner run on whole arrays.
pub(super) fn on_varying_axes(operands: &[Array], compute: impl FnOnce(&[Array]) -> Metered<Array>) -> Metered<Array> {
    let dims = operands.iter().map(Array::dims).max_by_key(|dims| dims.len()).unwrap_or_default();
    let varies = |axis: usize| dims[axis] <= 1 || operands.iter().any(|operand| operand.layout.varies_along(axis));
    if (0..dims.len()).all(varies) && operands.iter().all(|operand| operand.rank() == dims.len()) {
        return compute(operands);
    }
    let axes: Axes = (0..dims.len()).filter(|&axis| varies(axis)).collect();
    let sizes: Dims = axes.iter().map(|&axis| dims[axis]).collect();
    let core = |operand: &Array| if operand.rank() == 0 { operand.splat(&sizes) } else { operand.transpose(&axes) };
    let result = compute(&operands.iter().map(core).collect::<Arrays>())?;
    Ok(result.view(result.layout.broadcast(dims, &axes)))
}

/// Applies an operation for which [`Op::is_elementwise`] holds.
pub(in crate::eval) fn apply(op: &Op, result: ElementType, operands: &[Array], meter: &Meter) -> Metered<Array> {
    let each = Each { result, meter };
    on_varying_axes(operands, |operands| {
        let x = &operands[0];
        match *op {
            Op::Unary(op) => each.unary(op, x),
            Op::Binary(op) => each.binary(op, x, &operands[1]),
            Op::Compare { direction, total_order } => each.compare(direction, total_order, x, &operands[1]),
            Op::Select => each.select(x, &operands[1], &operands[2]),
            Op::Clamp => {
                each.binary(BinaryOp::Minimum, &each.binary(BinaryOp::Maximum, x, &operands[1])?, &operands[2])
            }
            Op::ReducePrecision { exponent_bits, mantissa_bits } => {
                each.map(x, |x| scalar::reduce_precision(x, result, exponent_bits, mantissa_bits))
            }
            _ => each.convert(x),
        }
    })
}

/// Loops over arrays of the same sizes.
struct Each<'a> {
    result: ElementType,
    meter: &'a Meter,
}

impl Each<'_> {
    fn map<L: Lane>(&self, x: &Array, function: impl Fn(L) -> L) -> Metered<Array> {
        let lanes = x.elements(self.meter)?.lanes().iter().map(|&x| function(x)).collect();
        Ok(Array::from_lanes::<L>(self.result, x.dims(), lanes))
    }

    fn pairs<L: Lane, T>(&self, x: &Array, y: &Array, function: impl Fn(L, L) -> T) -> Metered<Vec<T>> {
        let ((x, x_layout), (y, y_layout)) = (x.strided_lanes(self.meter)?, y.strided_lanes(self.meter)?);
        Ok(x_layout.zip(&x, &y_layout, &y, function))
    }

    fn zip<L: Lane, M: Lane>(&self, x: &Array, y: &Array, function: impl Fn(L, L) -> M) -> Metered<Array> {
        Ok(Array::from_lanes(self.result, x.dims(), self.pairs(x, y, function)?))
    }

    fn unary(&self, op: UnaryOp, x: &Array) -> Metered<Array> {
        match x.element {
            element if element.is_float() => self.map(x, scalar::float_unary(op)),
            element if element.is_complex() => self.map(x, scalar::complex_unary(op)),
            element => self.map(x, |Wrapping(x)| Wrapping(scalar::integer_unary(op, element, x))),
        }
    }

    fn binary(&self, op: BinaryOp, x: &Array, y: &Array) -> Metered<Array> {
        match x.element {
            ElementType::F64 => self.float_binary::<f64>(op, x, y),
            element if element.is_float() => self.float_binary::<f32>(op, x, y),
            element if element.is_complex() => self.zip(x, y, scalar::complex_binary(op)),
            element => self.zip(x, y, |Wrapping(x), Wrapping(y)| Wrapping(scalar::integer_binary(op, element, x, y))),
        }
    }

    fn float_binary<F: Lane + Float>(&self, op: BinaryOp, x: &Array, y: &Array) -> Metered<Array> {
        let costly: fn(f64, f64) -> f64 = match op {
            BinaryOp::Add => return self.zip(x, y, F::add),
            BinaryOp::Subtract => return self.zip(x, y, F::sub),
            BinaryOp::Multiply => return self.zip(x, y, F::mul),
            BinaryOp::Divide => return self.zip(x, y, F::div),
            BinaryOp::Maximum => return self.zip(x, y, scalar::maximum::<F>),
            BinaryOp::Minimum => return self.zip(x, y, scalar::minimum::<F>),
            BinaryOp::Complex => return self.zip(x, y, Complex64::new),
            BinaryOp::Power => libm::pow,
            BinaryOp::Atan2 => libm::atan2,
            _ => libm::fmod,
        };
        self.zip(x, y, costly)
    }

    fn compare(&self, direction: Direction, total_order: bool, x: &Array, y: &Array) -> Metered<Array> {
        let orders = match x.element {
            ElementType::U64 => self.pairs(x, y, |x: Integer, y| Some((x.0 as u64).cmp(&(y.0 as u64)))),
            element if element.is_complex() => self.pairs(x, y, |z: Complex64, w| (z == w).then_some(Ordering::Equal)),
            _ if total_order => self.pairs(x, y, |x: f64, y| Some(x.total_cmp(&y))),
            element if element.is_float() => self.pairs(x, y, |x: f64, y| x.partial_cmp(&y)),
            _ => self.pairs(x, y, |x: Integer, y| Some(x.cmp(&y))),
        }?;
        let truths: Vec<u8> = orders.into_iter().map(|order| holds(direction, order).into()).collect();
        Ok(Array::from_bytes(self.result, x.dims(), truths))
    }

    fn select(&self, predicate: &Array, on_true: &Array, on_false: &Array) -> Metered<Array> {
        let (truths, x, y) = (predicate.bytes(self.meter)?, on_true.bytes(self.meter)?, on_false.bytes(self.meter)?);
        let bytes = with_width!(self.result.size(), N => {
            let choices = truths.iter().zip(x.as_chunks::<N>().0).zip(y.as_chunks::<N>().0);
            choices.map(|((&truth, &x), &y)| if truth != 0 { x } else { y }).collect::<Vec<_>>().into_flattened()
        });
        Ok(Array::from_bytes(self.result, predicate.dims(), bytes))
    }

    fn convert(&self, x: &Array) -> Metered<Array> {
        if x.element != ElementType::U64 {
            return with_lane!(x.element, L => self.map(x, |x: L| x));
        }
        // The integer lane would take the upper half of the range for negative.
        let shape = ArrayShape::new(self.result, x.dims()).map_err(|_| OverBudget)?;
        let converted = Literal::from_scalars(shape, x.to_literal(self.meter)?.scalars()).map_err(|_| OverBudget)?;
        Ok(Array::from_literal(&converted))
    }
}

/// Whether two values in this order, or in none, stand in a relation.
pub(in crate::eval) fn holds(direction: Direction, order: Option<Ordering>) -> bool {
    order.map_or(direction == Direction::Ne, |order| match direction {
        Direction::Eq => order.is_eq(),
        Direction::Ne => order.is_ne(),
        Direction::Lt => order.is_lt(),
        Direction::Le => order.is_le(),
        Direction::Gt => order.is_gt(),
        Direction::Ge => order.is_ge(),
    })
}

/// Reinterprets bits. Between types of one width, the operand may have any sizes.
pub(super) fn bitcast(x: &Array, result: &ArrayShape, meter: &Meter) -> Metered<Array> {
    let element = result.element();
    if element.size() == x.element.size() {
        return on_varying_axes(std::slice::from_ref(x), |x| {
            Ok(Array::from_bytes(element, x[0].dims(), x[0].bytes(meter)?))
        });
    }
    Ok(Array::from_bytes(element, result.dims(), x.bytes(meter)?))
}

/// `(x - mean) * (scale / sqrt(variance + epsilon)) + offset`, in `f32`.
pub(super) fn batch_norm(operands: &[Array], axis: usize, epsilon: f32, meter: &Meter) -> Metered<Array> {
    let x = &operands[0];
    let [scale, offset, mean, variance] =
        [1, 2, 3, 4].map(|index| operands[index].view(operands[index].layout.broadcast(x.dims(), &[axis])));
    let binary = |op, a, b| apply(&Op::Binary(op), ElementType::F32, &[a, b], meter);
    let shifted = binary(BinaryOp::Add, variance, Array::from_literal(&Literal::scalar(epsilon)))?;
    let gain =
        binary(BinaryOp::Multiply, apply(&Op::Unary(UnaryOp::Rsqrt), ElementType::F32, &[shifted], meter)?, scale)?;
    binary(BinaryOp::Add, binary(BinaryOp::Multiply, binary(BinaryOp::Subtract, x.clone(), mean)?, gain)?, offset)
}
