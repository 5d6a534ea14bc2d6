//! Finds the instructions that the results need or that have side effects, stopping at those that fold to constants.

use foldhash::HashMap;

use super::Fold;
use super::misfolding::Fates;
use super::patterns::fused_patterns;
use crate::eval::{Budget, Dependence, Folder, Program, is_small};
use crate::hlo::{ArrayShape, ComputationId, InstructionId, Literal, LiteralId, Module, Op};

pub(super) struct Survivors {
    /// By instruction.
    pub live: Vec<bool>,
    /// By computation.
    pub called: Vec<bool>,
    /// Live instructions that become constants, and so need no operands.
    pub folded: HashMap<InstructionId, Literal>,
    /// By computation: the instructions that must run whenever it does. Empty if there are none at all.
    effects: Vec<Vec<InstructionId>>,
}

/// One backward pass suffices, since operands and callees precede their users.
pub(super) fn sweep(
    module: &Module,
    dependence: &[Dependence],
    effects: &[InstructionId],
    mut folder: Folder,
    fold: Fold,
) -> Survivors {
    let mut survivors = Survivors {
        live: vec![false; module.instruction_count()],
        called: vec![false; module.computations.len()],
        folded: HashMap::default(),
        effects: if effects.is_empty() { Vec::new() } else { effects_by_computation(module, effects) },
    };
    survivors.call(module, module.entry());
    let (program, mut reshapes) = (Program { module, dependence }, WeightReshapes::default());
    let fates = Fates::of(program);
    let patterns = if fold == Fold::All { fused_patterns(program) } else { Vec::new() };
    for id in (0..module.instruction_count()).rev().map(InstructionId::new) {
        if !survivors.live[id.index()] {
            continue;
        }
        let level = if fates.is_trap(id) || is_evaluated_loop_result(module, id, &folder) {
            Fold::All
        } else if patterns.get(id.index()) == Some(&true) {
            Fold::Small
        } else {
            fold
        };
        if let Some(literal) = folded(program, id, &mut folder, level) {
            survivors.folded.insert(id, literal);
            continue;
        }
        for &operand in module.operands(id) {
            let is_shared = std::mem::replace(&mut survivors.live[operand.index()], true);
            if fold != Fold::None && dependence[operand.index()].reads_weights() {
                reshapes.note_use(module, operand, id, is_shared);
            }
        }
        module[id].op.callees().into_iter().for_each(|callee| survivors.call(module, callee));
    }
    reshapes.fold(module, &mut survivors);
    survivors
}

/// By weight: the reshape that is its only user. That only gives the bytes other sizes, so it folds for free.
#[derive(Default)]
struct WeightReshapes(HashMap<InstructionId, (LiteralId, InstructionId)>);

impl WeightReshapes {
    fn note_use(&mut self, module: &Module, operand: InstructionId, user: InstructionId, is_shared: bool) {
        let Op::Constant(weight) = module[operand].op else { return };
        if is_shared {
            self.0.remove(&operand);
        } else if module[user].op == Op::Reshape && module[module.entry()].instructions.binary_search(&user).is_ok() {
            self.0.insert(operand, (weight, user));
        }
    }

    fn fold(self, module: &Module, survivors: &mut Survivors) {
        for (operand, (weight, reshape)) in self.0 {
            let dims = module.shape_of(reshape).as_array().map(ArrayShape::dims);
            if let Some(Ok(reshaped)) = dims.map(|dims| module[weight].with_dims(dims)) {
                survivors.live[operand.index()] = false;
                survivors.folded.insert(reshape, reshaped);
            }
        }
    }
}

/// A loop or a branch has a side effect if anything inside it has.
fn effects_by_computation(module: &Module, own: &[InstructionId]) -> Vec<Vec<InstructionId>> {
    let mut effects: Vec<Vec<InstructionId>> = Vec::new();
    for (_, computation) in module.computations() {
        let has_effect = |id: &InstructionId| {
            own.binary_search(id).is_ok()
                || module[*id].op.callees().iter().any(|callee| !effects[callee.index()].is_empty())
        };
        effects.push(computation.instructions.iter().copied().filter(has_effect).collect());
    }
    effects
}

impl Survivors {
    fn call(&mut self, module: &Module, callee: ComputationId) {
        self.called[callee.index()] = true;
        let computation = &module[callee];
        let effects = self.effects.get(callee.index()).into_iter().flatten();
        computation
            .parameters
            .iter()
            .chain([&computation.root])
            .chain(effects)
            .for_each(|id| self.live[id.index()] = true);
    }
}

/// A loop's results fold together or not at all. XLA rounds differently, so its run of the loop could reach other
/// eigenvectors, say, which are as right by themselves but do not go with ours.
fn is_evaluated_loop_result(module: &Module, id: InstructionId, folder: &Folder) -> bool {
    let is_evaluated = |&tuple: &InstructionId| !module[tuple].op.callees().is_empty() && folder.has_evaluated(tuple);
    matches!(module[id].op, Op::GetTupleElement(_)) && module.operands(id).iter().all(is_evaluated)
}

fn folded(program: Program<'_>, id: InstructionId, folder: &mut Folder, fold: Fold) -> Option<Literal> {
    let dependence = program.dependence[id.index()];
    if !dependence.is_constant() {
        return None;
    }
    let shape = program.module.shape_of(id).as_array().filter(|shape| shape.is_static())?;
    match (&program.module[id].op, fold) {
        // These are smaller than their values, and their operands fold in their turn.
        (Op::Constant(_) | Op::Iota { .. } | Op::Broadcast { .. }, _) | (_, Fold::None) => None,
        (_, Fold::Small) if dependence.reads_weights() => None,
        (_, Fold::Small) => {
            folder.value(program, id, Budget::SMALL).filter(|value| is_small(shape) || value.is_splat())
        }
        (_, Fold::All) => folder.value(program, id, Budget::FULL),
    }
    .map(Literal::compacted)
}
