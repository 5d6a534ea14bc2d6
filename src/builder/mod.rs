//! Builds HLO through cheap handles, with immediate shape inference.
//!
//! Building never fails on the spot: the first error is remembered, later operations give
//! placeholders, and [`Builder::check`] or [`Builder::finish`] reports it. Asking a question about
//! a value returns a `Result`. A module that `finish` returns is valid HLO.
//!
//! ```
//! use tf2hlo::builder::{Builder, Fold};
//! use tf2hlo::hlo::{ArrayShape, ElementType};
//!
//! let builder = Builder::new("softmax");
//! let logits = builder.parameter(&ArrayShape::new(ElementType::F32, &[8, 10])?);
//! let weight = (logits - logits.max_over(&[1]).spread(&[1], logits)).exp();
//! let softmax = (weight / weight.sum_over(&[1]).spread(&[1], weight)).id();
//! let module = builder.finish(&[softmax], Fold::Small)?;
//! assert_eq!(module.computations().count(), 3);
//! # Ok::<(), tf2hlo::Error>(())
//! ```

mod combiner;
mod composite;
mod constants;
mod contraction;
mod control;
mod cumulative;
mod devices;
mod dynamic;
mod elementwise;
mod extremes;
mod finish;
mod indexing;
mod known;
mod lookahead;
mod movement;
mod operators;
mod reduction;
mod region;
mod sharing;
mod value;

use std::cell::RefCell;
use std::sync::Arc;

use bytes::Bytes;
pub use combiner::{Combiner, Reducer};
pub(crate) use dynamic::MAX_INFERRED_BOUND;
pub use dynamic::{Extent, Extents};
use elsa::FrozenVec;
pub use finish::Fold;
use foldhash::HashMap;
pub use operators::IntoValue;
pub use region::{MAX_NESTING, Region};
pub use value::{Value, ValueId};

use crate::eval::{Dependence, Folder};
pub use crate::hlo::axes::{broadcast_dims, other_axes, select_axes};
use crate::hlo::{
    Alias, ArrayShape, Computation, ElementType, InstructionId, Literal, Module, Op, Origin, OriginId, Shape, ShapeId,
};
use crate::{Error, Result, ensure};
use region::Home;

/// The most instructions that one builder holds, dead ones included. So many fit in 2 GiB of memory.
pub const MAX_INSTRUCTIONS: usize = 1 << 22;

/// An HLO module under construction.
pub struct Builder {
    state: RefCell<State>,
    /// Mirrors the module's shapes at stable addresses, so that handles can lend out their sizes.
    shapes: FrozenVec<Arc<Shape>>,
    folder: RefCell<Folder>,
    error: RefCell<Option<Error>>,
}

/// Until it is finished, the module has dead instructions, and regions use outer values freely.
struct State {
    module: Module,
    /// Side tables, by instruction.
    homes: Vec<Home>,
    dependence: Vec<Dependence>,
    links: Vec<sharing::Links>,
    /// The instructions that have side effects of their own.
    effects: Vec<InstructionId>,
    /// The entry, then each region that is open inside it.
    open: Vec<Region>,
    regions_made: u32,
    origin: Option<OriginId>,
    small_constants: HashMap<Literal, InstructionId>,
    /// Large constants, by the address of their bytes.
    weights: HashMap<(usize, ShapeId), InstructionId>,
    combiners: HashMap<(&'static str, ElementType), Combiner>,
    sizes: Vec<dynamic::Sizes>,
}

impl Builder {
    /// Starts a module.
    pub fn new(name: &str) -> Self {
        let mut module = Module::default();
        module.name = name.to_owned();
        let state = State {
            module,
            homes: Vec::new(),
            dependence: Vec::new(),
            links: Vec::new(),
            effects: Vec::new(),
            open: vec![Region::entry()],
            regions_made: 1,
            origin: None,
            small_constants: HashMap::default(),
            weights: HashMap::default(),
            combiners: HashMap::default(),
            sizes: vec![dynamic::Sizes::new()],
        };
        let builder =
            Self { state: state.into(), shapes: FrozenVec::new(), folder: RefCell::default(), error: None.into() };
        // The first instruction and shape are those of the placeholder.
        let _placeholder = builder.scalar(ElementType::F32, f32::NAN);
        builder
    }

    /// Makes room for what so many source operations usually become, which saves copying the tables as they grow.
    pub(crate) fn reserve(&self, operations: usize) {
        let (state, instructions) =
            (&mut *self.state.borrow_mut(), (operations + operations / 2).min(MAX_INSTRUCTIONS));
        state.module.reserve(instructions);
        state.module.origins.reserve(operations);
        state.module.literals.reserve(operations / 4);
        state.homes.reserve(instructions);
        state.dependence.reserve(instructions);
        state.links.reserve(instructions);
    }

    /// The first error so far, if there is one.
    pub fn check(&self) -> Result<()> {
        self.error.borrow().clone().map_or(Ok(()), Err)
    }

    /// Remembers an error, unless there is an earlier one, and gives a placeholder.
    #[cold]
    pub fn fail(&self, error: Error) -> Value<'_> {
        self.error.borrow_mut().get_or_insert(error);
        self.value(ValueId::PLACEHOLDER)
    }

    /// Runs `build`, and turns its error into a remembered one.
    #[inline]
    pub fn attempt<'b>(&'b self, build: impl FnOnce() -> Result<Value<'b>>) -> Value<'b> {
        build().unwrap_or_else(|error| self.fail(error))
    }

    /// Like [`attempt`](Self::attempt), for `count` results.
    fn attempt_many<'b>(&'b self, count: usize, build: impl FnOnce() -> Result<Vec<Value<'b>>>) -> Vec<Value<'b>> {
        build().unwrap_or_else(|error| vec![self.fail(error); count])
    }

    /// Adds a parameter to the entry computation, after those that it has.
    pub fn parameter(&self, shape: &ArrayShape) -> Value<'_> {
        self.in_entry(|| self.attempt(|| self.import(self.append_parameter(shape.clone().into())?, shape)))
    }

    /// Adds one tuple parameter to the entry computation, and gives its members.
    pub fn tuple_parameter(&self, shapes: &[ArrayShape]) -> Vec<Value<'_>> {
        let unpack = || {
            let tuple = self.append_parameter(Shape::Tuple(shapes.iter().cloned().map(Shape::from).collect()))?;
            let member = |(index, shape): (usize, &ArrayShape)| {
                self.import(self.append(Op::GetTupleElement(index), self.intern(shape.clone()), &[tuple])?, shape)
            };
            shapes.iter().enumerate().map(member).collect()
        };
        self.in_entry(|| self.attempt_many(shapes.len(), unpack))
    }

    /// Lets a result of the module reuse a parameter's buffer. [`finish`](Self::finish) checks their shapes.
    pub fn alias(&self, alias: Alias) {
        self.state.borrow_mut().module.aliases.push(alias);
    }

    /// Attributes the instructions that `build` adds to a source operation, inside the current one.
    #[inline]
    pub fn with_origin<T>(&self, kind: &'static str, name: Bytes, build: impl FnOnce() -> T) -> T {
        let caller = {
            let state = &mut *self.state.borrow_mut();
            state.module.origins.push(Origin { kind, name, caller: state.origin });
            state.origin.replace(OriginId::new(state.module.origins.len() - 1))
        };
        let built = build();
        self.state.borrow_mut().origin = caller;
        built
    }

    fn intern(&self, shape: impl Into<Shape>) -> ShapeId {
        let module = &mut self.state.borrow_mut().module;
        let id = module.intern_shape(shape.into());
        if id.index() == self.shapes.len() {
            self.shapes.push(Arc::clone(&module.shapes[id.index()]));
        }
        id
    }

    fn shape(&self, id: ShapeId) -> &Shape {
        self.shapes.get(id.index()).unwrap_or(&Shape::Token)
    }

    fn shape_id_of(&self, id: InstructionId) -> ShapeId {
        self.state.borrow().module[id].shape
    }

    /// Adds an instruction, whose static shape the caller has inferred, to the innermost open region.
    fn append(&self, op: Op, shape: ShapeId, operands: &[InstructionId]) -> Result<InstructionId> {
        self.check()?;
        let state = &mut *self.state.borrow_mut();
        if state.homes.len() >= MAX_INSTRUCTIONS {
            return Err(Error::limit(format_args!("the module is past the limit of {MAX_INSTRUCTIONS} instructions")));
        }
        let depth = state.open.len() - 1;
        let mut dependence = Dependence::of(&op, depth, &state.module);
        for &operand in operands {
            let visible = state.homes.get(operand.index()).is_some_and(|home| home.is_visible_in(&state.open));
            ensure!(visible, "{} uses a value from outside its scope", op.opcode());
            dependence = dependence.join(state.dependence[operand.index()]);
        }
        for callee in op.callees() {
            let Computation { root, parameters, .. } = &state.module[callee];
            // A shared combiner may have been built at another depth.
            let callee_depth = parameters.first().map_or(depth + 1, |first| state.homes[first.index()].depth());
            dependence = dependence.join(state.dependence[root.index()].outside(callee_depth));
        }
        let id = state.module.add_instruction(op, shape, operands.iter().copied(), state.origin);
        state.homes.push(state.open[depth].adopt(id));
        state.dependence.push(dependence.through(&state.module[id].op));
        if state.module[id].op.has_side_effect() {
            state.effects.push(id);
        }
        Ok(id)
    }

    /// Adds an operation with one array result, whose shape is inferred from the operands' bounds.
    fn apply<'b>(&'b self, op: Op, shape: ShapeId, operands: &[Value<'b>]) -> Result<Value<'b>> {
        if !operands.iter().all(|operand| operand.is_static()) {
            return dynamic::apply(self, op, shape, operands);
        }
        Ok(self.value(ValueId::new(self.append_once(op, shape, &self.instructions_of(operands)?)?, shape)))
    }

    /// Like [`apply`](Self::apply), for a result of the given type and sizes.
    fn apply_as<'b>(&'b self, op: Op, element: ElementType, dims: &[i64], operands: &[Value<'b>]) -> Result<Value<'b>> {
        self.apply(op, self.intern(ArrayShape::new(element, dims)?), operands)
    }

    /// Like [`apply`](Self::apply), for an operation that returns a tuple unless it has one result.
    fn apply_variadic<'b>(&'b self, op: Op, shapes: Vec<ArrayShape>, operands: &[Value<'b>]) -> Result<Vec<Value<'b>>> {
        if let [shape] = &shapes[..] {
            return Ok(vec![self.apply(op, self.intern(shape.clone()), operands)?]);
        }
        if !operands.iter().all(|operand| operand.is_static()) {
            return dynamic::apply_variadic(self, op, shapes, operands);
        }
        let shape = self.intern(Shape::Tuple(shapes.into_iter().map(Shape::from).collect()));
        self.unpack(self.append(op, shape, &self.instructions_of(operands)?)?)
    }

    fn instructions_of(&self, values: &[Value<'_>]) -> Result<smallvec::SmallVec<[InstructionId; 4]>> {
        ensure!(values.iter().all(|value| std::ptr::eq(value.builder(), self)), "a value comes from another builder");
        Ok(values.iter().map(|value| value.instruction()).collect())
    }

    /// A tuple of instructions.
    fn tuple(&self, members: &[InstructionId]) -> Result<InstructionId> {
        let shapes = members.iter().map(|&member| self.shape(self.shape_id_of(member)).clone()).collect();
        self.append(Op::Tuple, self.intern(Shape::Tuple(shapes)), members)
    }

    /// The members of a tuple of static arrays.
    fn unpack(&self, tuple: InstructionId) -> Result<Vec<Value<'_>>> {
        let member = |(index, shape): (usize, &Shape)| {
            let shape = self.intern(shape.clone());
            Ok(self.value(ValueId::new(self.append(Op::GetTupleElement(index), shape, &[tuple])?, shape)))
        };
        self.shape(self.shape_id_of(tuple)).members().iter().enumerate().map(member).collect()
    }
}
