//! Works out what is known of an instruction from what is known of those that it reads.

use smallvec::SmallVec;

use super::fact::{Fact, Range};
use super::rules::Rule;
use super::{Analysis, Knowledge, TRACKED_COUNT, is_tracked};
use crate::eval::array::{Array, Datum};
use crate::eval::budget::{Budget, Meter};
use crate::eval::layout::Layout;
use crate::eval::machine::Machine;
use crate::eval::ops;
use crate::hlo::axes::other_axes;
use crate::hlo::{AnnotationKind, ArrayShape, BinaryOp, ComputationId, ElementType, InstructionId, Module, Op, Scalar};

/// The instructions that an instruction's knowledge comes from.
pub(super) fn sources(module: &Module, id: InstructionId) -> SmallVec<[InstructionId; 4]> {
    let operands = module.operands(id);
    match module[id].op {
        _ if !module.shape_of(id).as_array().is_some_and(is_tracked) => SmallVec::new(),
        Op::Annotation(ref note) if note.kind == AnnotationKind::Sharding => SmallVec::from_slice(operands),
        ref op if op.is_impure() => SmallVec::new(),
        Op::GetTupleElement(index) => match &module[operands[0]].op {
            Op::Conditional { branches } => {
                let results = branches.iter().map(|&branch| module.operands(module[branch].root)[index]);
                module.operands(operands[0])[..1].iter().copied().chain(results).collect()
            }
            _ => SmallVec::new(),
        },
        _ => SmallVec::from_slice(operands),
    }
}

impl Analysis<'_> {
    /// Its `sources` have been visited.
    pub(super) fn transfer(&mut self, id: InstructionId, sources: &[InstructionId]) -> Option<Knowledge> {
        let module = self.program.module;
        let (op, shape) = (&module[id].op, module.shape_of(id).as_array().filter(|_| !sources.is_empty())?);
        // Arithmetic on a float that may be NaN tells nothing, and its constants need not be evaluated.
        if shape.element().is_float()
            && matches!(op, Op::Unary(_) | Op::Binary(_))
            && sources.iter().any(|&source| self.is_opaque(source))
        {
            return None;
        }
        if let Some(array) = self.exactly(id, sources) {
            return Some(Knowledge::Exact(array.into()));
        }
        let facts = match *op {
            Op::GetDimensionSize { axis } => {
                vec![Range::between(0, self.shape(sources[0])?.dims()[axis].into()).into()]
            }
            Op::GetTupleElement(_) => self.branch(sources[0], &sources[1..])?,
            Op::Broadcast { .. } | Op::Reshape | Op::Transpose { .. } | Op::Reverse { .. } | Op::Slice(_) => {
                self.moved(op, shape, sources, &[])?
            }
            Op::Concatenate { .. } | Op::Pad(_) => self.moved(op, shape, sources, &[])?,
            Op::DynamicSlice | Op::Gather(_) => self.moved(op, shape, &sources[..1], &sources[1..])?,
            Op::DynamicUpdateSlice => self.moved(op, shape, &sources[..2], &sources[2..])?,
            Op::Reduce { ref axes, combiner } if !shape.element().is_float() => {
                self.reduced(shape, sources, axes, combiner)?
            }
            _ if op.is_elementwise() => {
                let rule = Rule { op, operand: self.shape(*sources.last()?)?.element(), result: shape.element() };
                let operands = sources.iter().map(|&source| self.facts(source)).collect::<Option<Vec<_>>>()?;
                let at = |index| rule.apply(&operands.iter().map(|facts| facts[index]).collect::<SmallVec<[_; 3]>>());
                (0..operands[0].len()).map(at).collect()
            }
            _ => return None,
        };
        Some(Knowledge::from_facts(id, shape, facts))
    }

    /// Evaluates an instruction whose operands are all known.
    fn exactly(&mut self, id: InstructionId, sources: &[InstructionId]) -> Option<Array> {
        let module = self.program.module;
        let known = |&source: &InstructionId| self.is_constant(source) || self.is_exact(source);
        if sources != module.operands(id) || !sources.iter().all(known) {
            return None;
        }
        let inputs = sources.iter().map(|&source| self.array(source).map(Datum::Array)).collect::<Option<_>>()?;
        let meter = Meter::new(Budget::SMALL);
        Machine::new(module, &self.constants.plans, &meter, 0).evaluate(id, inputs).ok()?.into_arrays().pop()
    }

    fn branch(&mut self, selector: InstructionId, results: &[InstructionId]) -> Option<Vec<Fact>> {
        let (choice, last) = (*self.facts(selector)?.first()?, results.len() - 1);
        let possible = match choice.range.exact() {
            Some(Scalar::Int(truth)) if self.shape(selector)?.element() == ElementType::Pred => {
                &results[usize::from(truth == 0)..][..1]
            }
            Some(Scalar::Int(index)) => &results[usize::try_from(index).map_or(last, |index| index.min(last))..][..1],
            _ => results,
        };
        if self.shape(possible[0])?.element().is_float() && possible.iter().any(|&result| self.is_opaque(result)) {
            return None;
        }
        let mut facts = self.facts(possible[0])?;
        for &result in &possible[1..] {
            facts.iter_mut().zip(self.facts(result)?).for_each(|(fact, other)| *fact = fact.union(other));
        }
        Some(facts)
    }

    /// Moves facts by running the operation on their numbers, where `indices` are known.
    fn moved(
        &mut self,
        op: &Op,
        shape: &ArrayShape,
        data: &[InstructionId],
        indices: &[InstructionId],
    ) -> Option<Vec<Fact>> {
        let (mut table, mut operands) = (Vec::new(), Vec::new());
        for &source in data {
            let (dims, facts) = (self.shape(source)?.dims(), self.facts(source)?);
            let layout = if facts.len() == 1 { Layout::repeating(dims) } else { Layout::row_major(dims) };
            operands.push(Some(Array::counting(ElementType::S64, Layout { offset: table.len() as i64, ..layout })));
            table.extend(facts);
        }
        operands.extend(indices.iter().map(|&index| self.array(index)));
        if let Some(operands) = operands.into_iter().collect::<Option<_>>().filter(|_| shape.count() <= TRACKED_COUNT) {
            let meter = Meter::new(Budget::SMALL);
            let machine = Machine::new(self.program.module, &self.constants.plans, &meter, 0);
            let numbers = ops::apply(&machine, op, &shape.with_element(ElementType::S64).into(), operands).ok()?;
            let numbers = numbers.into_arrays().pop()?.integers(&meter).ok()?;
            return numbers.into_iter().map(|number| table.get(number as usize).copied()).collect();
        }
        Some(vec![table.into_iter().reduce(Fact::union)?])
    }

    fn reduced(
        &mut self,
        shape: &ArrayShape,
        sources: &[InstructionId],
        axes: &[usize],
        combiner: ComputationId,
    ) -> Option<Vec<Fact>> {
        use BinaryOp::*;
        let (module, element) = (self.program.module, shape.element());
        let (op, combiner) = (&module[module[combiner].root].op, &module[combiner]);
        let plain = matches!(op, Op::Binary(Add | Multiply | Maximum | Minimum | And | Or));
        (plain && module.operands(combiner.root) == combiner.parameters).then_some(())?;
        let combine = |x, y| Rule { op, operand: element, result: element }.apply(&[x, y]);
        let (input, facts, initial) = (self.shape(sources[0])?, self.facts(sources[0])?, self.facts(sources[1])?[0]);
        let layout = Layout::row_major(input.dims());
        let length = layout.select(axes).count();
        if input.count() > TRACKED_COUNT || input.count() == 0 {
            // One fact holds for all the elements, so doubling covers them.
            let (mut total, mut span) = (initial, facts.first().copied().unwrap_or(initial));
            for bit in 0..i64::BITS - length.leading_zeros() {
                total = if length >> bit & 1 == 1 { combine(total, span) } else { total };
                span = combine(span, span);
            }
            return Some(vec![total]);
        }
        let positions = layout.select(&[&other_axes(input.rank(), axes)[..], axes].concat()).positions();
        let total = |row: &[i64]| row.iter().map(|&position| facts[position as usize]).fold(initial, combine);
        Some(positions.chunks(length as usize).map(total).collect())
    }
}
