//! What an instruction's value depends on, worked out as it is added.

use crate::hlo::{ArrayShape, Module, Op};

/// The most elements in a constant that is hashed, shared and folded by default. Larger ones are weights.
const SMALL_COUNT: i64 = 32;

pub(crate) fn is_small(shape: &ArrayShape) -> bool {
    shape.count() <= SMALL_COUNT
}

/// A summary of everything that an instruction reads, directly or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dependence {
    /// The depth of the outermost region whose parameters are read. Impurity counts as the entry's.
    outermost: u16,
    reads_weights: bool,
    /// The most conditionals on one path that leads here.
    conditionals: u8,
}

impl Dependence {
    pub const NONE: Self = Self { outermost: u16::MAX, reads_weights: false, conditionals: 0 };

    /// What an operation at a region depth adds to its operands' dependence.
    pub fn of(op: &Op, depth: usize, module: &Module) -> Self {
        match *op {
            Op::Parameter(_) => Self { outermost: depth as u16, ..Self::NONE },
            Op::Constant(literal) => Self { reads_weights: !is_small(module[literal].shape()), ..Self::NONE },
            _ if op.is_impure() => Self { outermost: 0, ..Self::NONE },
            _ => Self::NONE,
        }
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            outermost: self.outermost.min(other.outermost),
            reads_weights: self.reads_weights | other.reads_weights,
            conditionals: self.conditionals.max(other.conditionals),
        }
    }

    /// The dependence of `op`'s result, if this is that of all that it reads.
    pub fn through(self, op: &Op) -> Self {
        Self { conditionals: self.conditionals.saturating_add(matches!(op, Op::Conditional { .. }).into()), ..self }
    }

    /// What remains for the caller of a region at `depth`, which supplies that region's parameters.
    pub fn outside(self, depth: usize) -> Self {
        if usize::from(self.outermost) >= depth { Self { outermost: u16::MAX, ..self } } else { self }
    }

    pub fn is_constant(self) -> bool {
        self.outermost == u16::MAX
    }

    pub fn reads_weights(self) -> bool {
        self.reads_weights
    }

    pub fn conditionals(self) -> u8 {
        self.conditionals
    }
}
