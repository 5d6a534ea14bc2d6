//! Finds the constants that are better left as formulas: XLA computes them inside their users, and never stores them.

use crate::eval::Program;
use crate::hlo::{InstructionId, Op};

/// By instruction: whether it is made element by element from iotas and broadcasts, for a user that is not constant.
pub(super) fn fused_patterns(Program { module, dependence }: Program<'_>) -> Vec<bool> {
    let ids = (0..module.instruction_count()).map(InstructionId::new);
    let mut is_pattern = Vec::with_capacity(ids.len());
    for id in ids.clone() {
        let op = &module[id].op;
        let combines_patterns = op.is_elementwise() && module.operands(id).iter().all(|x| is_pattern[x.index()]);
        let is_source = matches!(op, Op::Iota { .. } | Op::Broadcast { .. });
        is_pattern.push(dependence[id.index()].is_constant() && (is_source || combines_patterns));
    }
    let mut is_fused = vec![false; ids.len()];
    for id in ids.rev().filter(|&id| module[id].op.is_elementwise()) {
        if is_fused[id.index()] || !dependence[id.index()].is_constant() {
            module.operands(id).iter().for_each(|x| is_fused[x.index()] = is_pattern[x.index()]);
        }
    }
    is_fused
}
