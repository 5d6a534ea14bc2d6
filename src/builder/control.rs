//! Loops, branches and barriers.

use super::{Builder, IntoValue, Region, Value};
use crate::hlo::{ArrayShape, ComputationId, ElementType, InstructionId, Op};
use crate::{Result, bail, ensure};

/// The most conditionals in a row that XLA may turn into selects.
///
/// It then repeats all the earlier ones in the fusion for each predicate, which takes quadratic time or worse. It
/// leaves a conditional alone if an index picks the branch.
const LONGEST_SELECT_CHAIN: u8 = 4;

impl Builder {
    /// Replaces the state by `body`'s results for as long as `condition` holds, and gives the last state.
    ///
    /// Both closures run once, now, and may use values from outside the loop.
    pub fn while_loop<'b, const N: usize>(
        &'b self,
        initial: [Value<'b>; N],
        condition: impl FnOnce([Value<'b>; N]) -> Result<Value<'b>>,
        body: impl FnOnce([Value<'b>; N]) -> Result<[Value<'b>; N]>,
    ) -> Result<[Value<'b>; N]> {
        let fixed = |state: &[Value<'b>]| std::array::from_fn(|index| state[index]);
        let last =
            self.while_loop_over(&initial, |state| condition(fixed(state)), |state| Ok(body(fixed(state))?.into()))?;
        Ok(fixed(&last))
    }

    /// Like [`while_loop`](Self::while_loop), for a state whose length is not fixed in the source.
    pub fn while_loop_over<'b>(
        &'b self,
        initial: &[Value<'b>],
        condition: impl FnOnce(&[Value<'b>]) -> Result<Value<'b>>,
        body: impl FnOnce(&[Value<'b>]) -> Result<Vec<Value<'b>>>,
    ) -> Result<Vec<Value<'b>>> {
        let shapes = shapes_of(initial);
        let (mut condition_region, mut body_region) = (self.region("condition", &shapes), self.region("body", &shapes));
        let predicate = self.within(&mut condition_region, condition)?;
        let next = self.within(&mut body_region, body)?;
        self.while_of_regions(initial, (condition_region, predicate), (body_region, next))
    }

    /// Runs `body` with the `s32` indices from zero up to `count`, and gives the last state.
    pub fn for_loop<'b, const N: usize>(
        &'b self,
        count: impl IntoValue<'b>,
        initial: [Value<'b>; N],
        body: impl FnOnce(Value<'b>, [Value<'b>; N]) -> Result<[Value<'b>; N]>,
    ) -> Result<[Value<'b>; N]> {
        let after_index = |state: &[Value<'b>]| std::array::from_fn(|index| state[index + 1]);
        let zero = self.scalar(ElementType::S32, 0);
        let count = count.beside(zero);
        let step = |state: &[Value<'b>]| Ok([&[state[0] + 1], &body(state[0], after_index(state))?[..]].concat());
        let last = self.while_loop_over(&[&[zero], &initial[..]].concat(), |state| Ok(state[0].lt(count)), step)?;
        Ok(after_index(&last))
    }

    /// Makes a loop of two regions, each given with its result. Their inputs have the state's shapes.
    pub fn while_of_regions<'b>(
        &'b self,
        initial: &[Value<'b>],
        (mut condition, predicate): (Region, Value<'b>),
        (body, next): (Region, Vec<Value<'b>>),
    ) -> Result<Vec<Value<'b>>> {
        self.check()?;
        let shapes = shapes_of(initial);
        let inputs = |region: &Region| region.inputs.iter().map(|&id| self.value(id)).collect::<Vec<_>>();
        for state in [&inputs(&condition), &inputs(&body), &next] {
            ensure!(shapes_of(state) == shapes, "a loop's state changes from {shapes:?} to {:?}", shapes_of(state));
        }
        let is_predicate = *predicate.shape() == ArrayShape::scalar(ElementType::Pred);
        ensure!(is_predicate, "a loop's condition must be pred[], got {}", predicate.shape());
        // A tuple that nothing uses checks that the predicate is in scope.
        self.enter(&mut condition, || self.tuple(&self.instructions_of(&[predicate])?))?;
        let op = Op::While {
            condition: self.close(condition, predicate.instruction()),
            body: self.close_with(body, &next)?,
        };
        let state = self.pack(initial)?;
        self.unflatten(&shapes, self.unpack(self.append(op, self.shape_id_of(state), &[state])?)?)
    }

    /// Runs one of two closures' instructions, by a scalar predicate. Their results' shapes must agree.
    pub fn if_else<'b, const N: usize>(
        &'b self,
        predicate: Value<'b>,
        then: impl FnOnce() -> Result<[Value<'b>; N]>,
        otherwise: impl FnOnce() -> Result<[Value<'b>; N]>,
    ) -> Result<[Value<'b>; N]> {
        let (mut first, mut second) = (self.region("then", &[]), self.region("else", &[]));
        let on_true = self.within(&mut first, |_| then())?;
        let on_false = self.within(&mut second, |_| otherwise())?;
        let results = self.conditional(predicate, vec![(first, on_true.into()), (second, on_false.into())])?;
        Ok(std::array::from_fn(|index| results[index]))
    }

    /// Runs one of some regions without inputs, each given with its results.
    ///
    /// A true predicate picks the first of two. An `s32` index that is out of range picks the last.
    pub fn conditional<'b>(
        &'b self,
        selector: Value<'b>,
        branches: Vec<(Region, Vec<Value<'b>>)>,
    ) -> Result<Vec<Value<'b>>> {
        self.check()?;
        let shapes = match (selector.element(), selector.rank(), &branches[..]) {
            (ElementType::Pred, 0, [(_, first), _]) | (ElementType::S32, 0, [(_, first), ..]) => shapes_of(first),
            _ => bail!("{} cannot choose among {} branches", selector.shape(), branches.len()),
        };
        let mut operands = self.instructions_of(&[selector])?;
        let earlier = self.state.borrow().dependence[operands[0].index()].conditionals();
        if selector.element() == ElementType::Pred && earlier >= LONGEST_SELECT_CHAIN {
            return self.conditional(selector.convert(ElementType::S32), branches.into_iter().rev().collect());
        }
        let mut computations = Vec::new();
        for (region, results) in branches {
            ensure!(region.inputs.is_empty(), "a branch takes no inputs");
            ensure!(shapes_of(&results) == shapes, "one branch gives {shapes:?}, another {:?}", shapes_of(&results));
            computations.push(self.close_with(region, &results)?);
            operands.push(self.tuple(&[])?);
        }
        let root = self.state.borrow().module[computations[0]].root;
        let op = Op::Conditional { branches: computations.into() };
        self.unflatten(&shapes, self.unpack(self.append(op, self.shape_id_of(root), &operands)?)?)
    }

    /// The same values, with no optimisation across this point.
    pub fn optimization_barrier<'b>(&'b self, values: &[Value<'b>]) -> Vec<Value<'b>> {
        self.attempt_many(values.len(), || {
            let tuple = self.pack(values)?;
            let barrier = self.append(Op::OptimizationBarrier, self.shape_id_of(tuple), &[tuple])?;
            self.unflatten(&shapes_of(values), self.unpack(barrier)?)
        })
    }

    fn pack<'b>(&'b self, values: &[Value<'b>]) -> Result<InstructionId> {
        self.tuple(&self.instructions_of(&super::dynamic::flatten(values))?)
    }

    fn close_with<'b>(&'b self, mut region: Region, results: &[Value<'b>]) -> Result<ComputationId> {
        let root = self.enter(&mut region, || self.pack(results))?;
        Ok(self.close(region, root))
    }
}

fn shapes_of(values: &[Value<'_>]) -> Vec<ArrayShape> {
    values.iter().map(|value| value.shape().clone()).collect()
}
