//! What lowerings assume of XLA's CPU backend. Only speed depends on it; `benches/single_ops.py` measures that.

/// The elements in one of XLA's vectors.
pub(super) const LANES: i64 = 8;

/// The most terms of a sum that LLVM unrolls, which lets it vectorize the loop around that sum.
pub(super) const LONGEST_UNROLLED_SUM: i64 = 16;

/// From this many elements, an op's speed is worth a few more instructions.
pub(super) const MANY: i64 = 1 << 12;
