//! What a computation needs from outside it, what it runs, and when each value dies.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::hlo::{ComputationId, InstructionId, Module, Op, Shape};

/// A computation's values lie in slots: first its captures, then one for each step.
pub(super) struct Plan {
    /// The outer instructions that it uses. In a finished module there are none.
    pub captures: Vec<InstructionId>,
    /// The instructions that the root needs, in order.
    pub steps: Vec<Step>,
    pub root: usize,
    /// Whether it only maps scalars to scalars, and so can run on whole arrays at once.
    pub is_elementwise: bool,
}

pub(super) struct Step {
    pub id: InstructionId,
    pub inputs: SmallVec<[Input; 3]>,
}

#[derive(Clone, Copy)]
pub(super) struct Input {
    pub slot: usize,
    pub is_last_use: bool,
}

/// The plans of a module's computations, each made when it is first needed.
#[derive(Default)]
pub(super) struct Plans(RefCell<HashMap<ComputationId, Arc<Plan>>>);

impl Plans {
    pub fn get(&self, module: &Module, id: ComputationId) -> Arc<Plan> {
        let known = self.0.borrow().get(&id).cloned();
        known.unwrap_or_else(|| {
            let plan = Arc::new(self.make(module, id));
            self.0.borrow_mut().insert(id, Arc::clone(&plan));
            plan
        })
    }

    /// What an instruction reads: its operands, then the captures of each of its callees.
    pub fn inputs(&self, module: &Module, id: InstructionId) -> SmallVec<[InstructionId; 4]> {
        let mut inputs = SmallVec::from_slice(module.operands(id));
        for callee in module[id].op.callees() {
            inputs.extend_from_slice(&self.get(module, callee).captures);
        }
        inputs
    }

    fn make(&self, module: &Module, id: ComputationId) -> Plan {
        let computation = &module[id];
        let (mut captures, mut own) = (Vec::new(), Vec::new());
        let (mut pending, mut seen) = (vec![computation.root], HashSet::default());
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            if matches!(module[id].op, Op::Constant(_)) || computation.instructions.binary_search(&id).is_ok() {
                own.push(id);
                pending.extend(self.inputs(module, id));
            } else {
                captures.push(id);
            }
        }
        own.sort_unstable();
        let slots: HashMap<_, _> = captures.iter().chain(&own).copied().zip(0..).collect();
        let step = |&id: &InstructionId| {
            let input = |id| Input { slot: slots[&id], is_last_use: false };
            Step { id, inputs: self.inputs(module, id).into_iter().map(input).collect() }
        };
        let mut steps: Vec<_> = own.iter().map(step).collect();
        let mut used_later = vec![false; slots.len()];
        for input in steps.iter_mut().flat_map(|step| &mut step.inputs).rev() {
            input.is_last_use = !std::mem::replace(&mut used_later[input.slot], true);
        }
        let is_elementwise = own.iter().all(|&id| maps_scalars(module, id));
        Plan { captures, steps, root: slots[&computation.root], is_elementwise }
    }
}

fn maps_scalars(module: &Module, id: InstructionId) -> bool {
    let op = &module[id].op;
    match module.shape_of(id) {
        Shape::Array(shape) if shape.rank() == 0 => {
            op.is_elementwise()
                || matches!(op, Op::Parameter(_) | Op::Constant(_) | Op::BitcastConvert | Op::Map { .. })
        }
        _ => *op == Op::Tuple,
    }
}
