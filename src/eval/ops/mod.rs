//! The operations on arrays. Each relies on the builder's checks of shapes and attributes.

mod contraction;
mod elementwise;
mod fourier;
mod indexing;
mod movement;
mod random;
mod reduction;
mod scalar;
mod sort;

use std::num::Wrapping;

pub(super) use elementwise::{apply as apply_elementwise, holds};

use super::array::{Array, Arrays, Datum};
use super::budget::{Metered, OverBudget};
use super::layout::Layout;
use super::machine::Machine;
use crate::hlo::axes::other_axes;
use crate::hlo::{ArrayShape, Op, Shape};

/// A combiner, applied at each position of arrays that have the same sizes.
type Combine<'a> = &'a dyn Fn(&[Array]) -> Metered<Arrays>;

/// Applies an operation whose operands are arrays.
pub(super) fn apply(machine: &Machine<'_>, op: &Op, shape: &Shape, mut operands: Arrays) -> Metered<Datum> {
    let meter = machine.meter;
    let result = shape.members().first().unwrap_or(shape).as_array().ok_or(OverBudget)?;
    let (arrays, initial) = operands.split_at(operands.len() / 2);
    let results = match *op {
        Op::Reduce { ref axes, combiner } => reduction::reduce(arrays, initial, axes, &machine.combiner(combiner)),
        Op::ReduceWindow { ref window, combiner } => {
            reduction::reduce_window(arrays, initial, window, result.dims(), &machine.combiner(combiner), meter)
        }
        Op::Sort { axis, comparator } => sort::sort(&operands, axis, &machine.combiner(comparator), meter),
        Op::TopK { largest, .. } => sort::top_k(&operands[0], largest, result.dims(), meter),
        _ => return apply_single(machine, op, result, &mut operands).map(Datum::Array),
    };
    results.map(Datum::variadic)
}

/// An operation that may update its first operand in place takes it out of `operands`.
fn apply_single(machine: &Machine<'_>, op: &Op, result: &ArrayShape, operands: &mut Arrays) -> Metered<Array> {
    let (element, dims, meter) = (result.element(), result.dims(), machine.meter);
    match *op {
        // An array with a dynamic shape has its real sizes.
        Op::GetDimensionSize { axis } => Ok(Array::from_lanes(element, &[], vec![Wrapping(operands[0].dims()[axis])])),
        Op::SetDimensionSize { axis } => {
            movement::resize(&operands[0], axis, operands[1].integer(meter)?.clamp(0, dims[axis]), meter)
        }
        _ if dims.contains(&0) => Ok(Array::zeros(element, dims)),

        Op::Constant(literal) => Ok(Array::from_literal(&machine.module[literal])),
        Op::Iota { axis } => Ok(Array::counting(element, Layout::row_major(&[dims[axis]]).broadcast(dims, &[axis]))),
        Op::Rng(distribution) => random::draw(&mut machine.rng.borrow_mut(), distribution, operands, result, meter),

        // Only the interpreter meets these, and it has checked that one device is all that they involve.
        Op::ReplicaId | Op::PartitionId => Ok(Array::zeros(element, dims)),
        Op::AllReduce { .. } | Op::ReduceScatter { .. } | Op::AllToAll { .. } | Op::CollectivePermute(_) => {
            Ok(operands.remove(0))
        }
        Op::Annotation(_) => Ok(operands.remove(0)),

        Op::BitcastConvert => elementwise::bitcast(&operands[0], result, meter),
        Op::BatchNormInference { axis, epsilon } => {
            elementwise::batch_norm(operands, axis, f32::from_bits(epsilon), meter)
        }
        Op::Map { function } => {
            elementwise::on_varying_axes(operands, |operands| Ok(machine.combiner(function)(operands)?.remove(0)))
        }

        Op::Broadcast { ref axes } => Ok(operands[0].view(operands[0].layout.broadcast(dims, axes))),
        Op::Reshape => operands[0].reshape(dims, meter),
        Op::Transpose { ref permutation } => Ok(operands[0].transpose(permutation)),
        Op::Reverse { ref axes } => {
            Ok(axes.iter().fold(operands.remove(0), |array, &axis| array.narrow(axis, dims[axis] - 1, dims[axis], -1)))
        }
        Op::Slice(ref ranges) => {
            let mut array = operands.remove(0);
            for (axis, range) in ranges.iter().enumerate() {
                array.layout.narrow(axis, range.start, dims[axis], range.stride);
            }
            Ok(array)
        }
        Op::DynamicSlice => movement::dynamic_slice(&operands[0], &operands[1..], dims, meter),
        Op::DynamicUpdateSlice => {
            movement::dynamic_update_slice(operands.remove(0), &operands[0], &operands[1..], meter)
        }
        Op::Concatenate { axis } => movement::concatenate(operands, axis, dims, meter),
        Op::Pad(ref padding) => movement::pad(&operands[0], &operands[1], padding, meter),
        Op::Gather(ref gather) => indexing::gather(&operands[0], &operands[1], gather, dims, meter),
        Op::Scatter { ref dims, combiner } => {
            indexing::scatter(operands.remove(0), &operands[0], &operands[1], dims, &machine.combiner(combiner), meter)
        }
        Op::SelectAndScatter { ref window, select, scatter } => {
            let (array, source, initial) = (&operands[0], &operands[1], &operands[2]);
            let targets = reduction::select_in_windows(array, window, source.dims(), &machine.combiner(select), meter)?;
            indexing::combine_at(initial.splat(dims), &targets, source, &machine.combiner(scatter), meter)
        }

        Op::Dot(ref dot, _) => contraction::dot(&operands[0], &operands[1], dot, dims, meter),
        Op::Convolution(ref attributes, _) => {
            contraction::convolution(&operands[0], &operands[1], attributes, dims, meter)
        }
        Op::Fft { kind, ref lengths } => fourier::fft(&operands[0], kind, lengths, result, meter),
        _ => elementwise::apply(op, element, operands, meter),
    }
}
