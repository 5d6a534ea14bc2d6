//! Computations on scalars, which reductions, scatters and sorts call.

use foldhash::HashMap;

use super::region::Home;
use super::{Builder, Value, ValueId};
use crate::hlo::{ArrayShape, ComputationId, ElementType, Scalar, Shape};
use crate::{Result, bail, ensure};

/// A computation from scalars to scalars. It uses no outer values other than small constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Combiner(Option<ComputationId>);

/// The usual ways to combine an old scalar with a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reducer {
    /// Addition; `or` on predicates.
    Sum,
    /// Multiplication; `and` on predicates.
    Product,
    /// The greater; `or` on predicates.
    Max,
    /// The lesser; `and` on predicates.
    Min,
    /// The new one.
    Replace,
}

impl Reducer {
    /// The value that leaves any other unchanged.
    pub fn identity(self, element: ElementType) -> Scalar {
        match self {
            Self::Sum | Self::Replace => Scalar::Int(0),
            Self::Product => Scalar::Int(1),
            Self::Max => element.lowest(),
            Self::Min => element.highest(),
        }
    }

    /// Combines two arrays, element by element.
    pub fn combine<'b>(self, old: Value<'b>, new: Value<'b>) -> Value<'b> {
        match (self, old.element() == ElementType::Pred) {
            (Self::Sum | Self::Max, true) => old | new,
            (Self::Product | Self::Min, true) => old & new,
            (Self::Sum, false) => old + new,
            (Self::Product, false) => old * new,
            (Self::Max, false) => old.max(new),
            (Self::Min, false) => old.min(new),
            (Self::Replace, _) => new,
        }
    }

    /// The type to combine elements in: sums and products of narrow floats accumulate in `f32`.
    pub fn accumulator(self, element: ElementType) -> ElementType {
        if matches!(self, Self::Sum | Self::Product) { element.widened() } else { element }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Product => "product",
            Self::Max => "max",
            Self::Min => "min",
            Self::Replace => "replace",
        }
    }
}

impl Builder {
    /// Builds a combiner whose parameters have the given types. `build` gets exactly one value for each.
    pub fn combiner<'b>(
        &'b self,
        role: &'static str,
        parameters: &[ElementType],
        build: impl FnOnce(&[Value<'b>]) -> Result<Vec<Value<'b>>>,
    ) -> Combiner {
        let mut region = self.empty_region(role);
        let root = self.enter(&mut region, || {
            let parameter = |&element| {
                let id = self.append_parameter(ArrayShape::scalar(element).into())?;
                Ok(self.value(ValueId::new(id, self.shape_id_of(id))))
            };
            let results = build(&parameters.iter().map(parameter).collect::<Result<Vec<_>>>()?)?;
            let tuple = self.tuple(&self.instructions_of(&results)?)?;
            Ok(if let [only] = results[..] { only.instruction() } else { tuple })
        });
        let home = region.home;
        let closed = root.map(|root| self.close(region, root)).and_then(|id| self.check_self_contained(id, home));
        Combiner(closed.map_err(|error| self.fail(error)).ok())
    }

    /// The combiner with this role and element type, built by `build` when it is first asked for.
    pub fn cached_combiner(
        &self,
        role: &'static str,
        element: ElementType,
        build: impl FnOnce() -> Combiner,
    ) -> Combiner {
        let cached = self.state.borrow().combiners.get(&(role, element)).copied();
        cached.unwrap_or_else(|| {
            let combiner = build();
            self.state.borrow_mut().combiners.insert((role, element), combiner);
            combiner
        })
    }

    /// The shared combiner for a reducer on one element type.
    pub fn reducer(&self, reducer: Reducer, element: ElementType) -> Combiner {
        self.pairwise(reducer.name(), element, |old, new| reducer.combine(old, new))
    }

    /// A function of two scalars of one type, which is built once for each role and type.
    pub(crate) fn pairwise<'b>(
        &'b self,
        role: &'static str,
        element: ElementType,
        function: impl FnOnce(Value<'b>, Value<'b>) -> Value<'b>,
    ) -> Combiner {
        let build = || self.combiner(role, &[element; 2], |pair| Ok(vec![function(pair[0], pair[1])]));
        self.cached_combiner(role, element, build)
    }

    /// Repeats a combiner's instructions here, on other scalars. It must have one result.
    pub(super) fn inline<'b>(&'b self, id: ComputationId, arguments: &[Value<'b>]) -> Result<Value<'b>> {
        let callee = self.state.borrow().module[id].clone();
        let mut copies: HashMap<_, _> =
            callee.parameters.iter().copied().zip(self.instructions_of(arguments)?).collect();
        for &step in callee.instructions.iter().filter(|step| !callee.parameters.contains(step)) {
            let (op, operands) = {
                let module = &self.state.borrow().module;
                let operands = module.operands(step).iter().map(|operand| *copies.get(operand).unwrap_or(operand));
                (module[step].op.clone(), operands.collect::<Vec<_>>())
            };
            copies.insert(step, self.append(op, self.shape_id_of(step), &operands)?);
        }
        let result = *copies.get(&callee.root).unwrap_or(&callee.root);
        Ok(self.value(ValueId::new(result, self.shape_id_of(result))))
    }

    fn check_self_contained(&self, id: ComputationId, home: Home) -> Result<ComputationId> {
        let state = self.state.borrow();
        let mut pending = vec![id];
        let mut homes = vec![home, Home::ANYWHERE];
        while let Some(next) = pending.pop() {
            let computation = &state.module[next];
            homes.extend(computation.parameters.first().map(|parameter| state.homes[parameter.index()]));
            let operands = computation.instructions.iter().flat_map(|&id| state.module.operands(id));
            let contained = operands.chain([&computation.root]).all(|id| homes.contains(&state.homes[id.index()]));
            ensure!(contained, "the combiner {:?} uses a value from outside it", state.module[id].role);
            pending.extend(computation.instructions.iter().flat_map(|&id| state.module[id].op.callees()));
        }
        Ok(id)
    }

    /// The element types of a combiner's results, given that it must take `parameters`.
    pub(super) fn results_of(
        &self,
        combiner: Combiner,
        parameters: &[ElementType],
    ) -> Result<(ComputationId, Vec<ElementType>)> {
        self.check()?;
        let module = &self.state.borrow().module;
        let Some(id) = combiner.0.filter(|id| id.index() < module.computations.len()) else {
            bail!("a combiner comes from another builder");
        };
        let scalar = |shape: &Shape| shape.as_array().filter(|array| array.rank() == 0).map(ArrayShape::element);
        let taken: Vec<_> = module[id].parameters.iter().filter_map(|&id| scalar(module.shape_of(id))).collect();
        ensure!(taken == parameters, "the combiner {:?} takes {taken:?}, not {parameters:?}", module[id].role);
        let root = module.shape_of(module[id].root);
        let results = scalar(root).map(|only| vec![only]).or_else(|| root.members().iter().map(scalar).collect());
        match results {
            Some(results) => Ok((id, results)),
            None => bail!("the combiner {:?} must give scalars, got {root}", module[id].role),
        }
    }

    /// The computation of a combiner that must take `parameters` and give `results`.
    pub(super) fn callee(
        &self,
        combiner: Combiner,
        parameters: &[ElementType],
        results: &[ElementType],
    ) -> Result<ComputationId> {
        let (id, given) = self.results_of(combiner, parameters)?;
        ensure!(given == results, "a combiner gives {given:?}, not {results:?}");
        Ok(id)
    }
}
