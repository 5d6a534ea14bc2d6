//! HLO operations and their attributes. XLA's operation semantics define what each computes.
#![allow(missing_docs, reason = "variants and fields carry the names in XLA's operation semantics")]

use smallvec::SmallVec;

use super::{Annotation, Axes, ComputationId, CustomCall, Dims, LiteralId, ReplicaGroups};

/// What an instruction does. The result's shape is on the instruction, not here.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Parameter(usize),
    /// Once a module is finished, its constants are scalars or have all their elements stored.
    Constant(LiteralId),
    Iota {
        axis: usize,
    },

    Unary(UnaryOp),
    Binary(BinaryOp),
    Compare {
        direction: Direction,
        total_order: bool,
    },
    /// Operands: predicate, on true, on false; all of the same sizes.
    Select,
    /// Operands: low, value, high; all of the same shape.
    Clamp,
    Convert,
    BitcastConvert,
    ReducePrecision {
        exponent_bits: u32,
        mantissa_bits: u32,
    },
    /// Operands: array, then the scale, offset, mean and variance of each position along `axis`.
    /// `epsilon` is the bits of an `f32`.
    BatchNormInference {
        axis: usize,
        epsilon: u32,
    },
    /// Applies a computation on scalars to each position of the operands.
    Map {
        function: ComputationId,
    },

    /// Operand axis `i` becomes result axis `axes[i]`. The axes increase.
    Broadcast {
        axes: Axes,
    },
    Reshape,
    Transpose {
        permutation: Axes,
    },
    Reverse {
        axes: Axes,
    },
    Slice(Box<[SliceDim]>),
    /// Operands: array, then a scalar start for each axis.
    DynamicSlice,
    /// Operands: array, update, then a scalar start for each axis.
    DynamicUpdateSlice,
    Concatenate {
        axis: usize,
    },
    /// Operands: array, scalar.
    Pad(Box<[PadDim]>),
    /// Operands: array, indices.
    Gather(Box<GatherDims>),
    /// Operands: array, indices, updates.
    Scatter {
        dims: Box<ScatterDims>,
        combiner: ComputationId,
    },

    Dot(Box<DotDims>, [Precision; 2]),
    Convolution(Box<Convolution>, [Precision; 2]),
    /// The lengths are those of the transformed (last) axes, on the real side if there is one.
    Fft {
        kind: FftKind,
        lengths: Box<[i64]>,
    },

    /// Operands: N arrays, then N scalars. The result is a tuple unless N is one.
    Reduce {
        axes: Box<[usize]>,
        combiner: ComputationId,
    },
    /// Operands: N arrays, then N scalars. The result is a tuple unless N is one.
    ReduceWindow {
        window: Box<[WindowDim]>,
        combiner: ComputationId,
    },
    /// Operands: array, source, scalar.
    SelectAndScatter {
        window: Box<[WindowDim]>,
        select: ComputationId,
        scatter: ComputationId,
    },
    /// Always stable. Operands: N arrays. The result is a tuple unless N is one.
    Sort {
        axis: usize,
        comparator: ComputationId,
    },
    /// Along the last axis, in total order, lowest index first. The result is (values, s32 indices).
    TopK {
        k: i64,
        largest: bool,
    },

    Tuple,
    GetTupleElement(usize),
    /// The operand, the result, both parameters and the body's root are tuples of one shape.
    While {
        condition: ComputationId,
        body: ComputationId,
    },
    /// Operands: a predicate (true picks the first branch) or an s32 index, then a tuple for each branch.
    Conditional {
        branches: Box<[ComputationId]>,
    },
    /// The operand and the result are tuples.
    OptimizationBarrier,

    /// Operands: two scalars, the bounds or the mean and deviation.
    Rng(Distribution),

    ReplicaId,
    PartitionId,
    AllReduce {
        groups: ReplicaGroups,
        combiner: ComputationId,
        across_partitions: bool,
    },
    ReduceScatter {
        groups: ReplicaGroups,
        combiner: ComputationId,
        axis: usize,
    },
    /// Block `i` of the axis goes to member `i` of the group, and block `i` of the result comes from it.
    AllToAll {
        groups: ReplicaGroups,
        axis: usize,
    },
    /// Each pair is a source and a target. There is at least one.
    CollectivePermute(Box<[[i64; 2]]>),
    /// Makes a token. It has no operands.
    AfterAll,
    /// Operands: array, token. Only a `SendDone` uses the result.
    Send {
        channel: i64,
    },
    SendDone {
        channel: i64,
    },
    /// The operand is a token. Only a `RecvDone` uses the result.
    Recv {
        channel: i64,
    },
    /// The result is (array, token).
    RecvDone {
        channel: i64,
    },
    Annotation(Box<Annotation>),
    /// The result is a tuple unless it is one array.
    CustomCall(Box<CustomCall>),

    /// Operands: array, s32 size. Only a module's results pass through it.
    SetDimensionSize {
        axis: usize,
    },
    /// Only a module's parameters pass through it.
    GetDimensionSize {
        axis: usize,
    },
}

impl Op {
    /// The opcode as XLA spells it.
    pub fn opcode(&self) -> &'static str {
        match self {
            Self::Parameter(_) => "parameter",
            Self::Constant(_) => "constant",
            Self::Iota { .. } => "iota",
            Self::Unary(op) => op.opcode(),
            Self::Binary(op) => op.opcode(),
            Self::Compare { .. } => "compare",
            Self::Select => "select",
            Self::Clamp => "clamp",
            Self::Convert => "convert",
            Self::BitcastConvert => "bitcast-convert",
            Self::ReducePrecision { .. } => "reduce-precision",
            Self::BatchNormInference { .. } => "batch-norm-inference",
            Self::Map { .. } => "map",
            Self::Broadcast { .. } => "broadcast",
            Self::Reshape => "reshape",
            Self::Transpose { .. } => "transpose",
            Self::Reverse { .. } => "reverse",
            Self::Slice(_) => "slice",
            Self::DynamicSlice => "dynamic-slice",
            Self::DynamicUpdateSlice => "dynamic-update-slice",
            Self::Concatenate { .. } => "concatenate",
            Self::Pad(_) => "pad",
            Self::Gather(_) => "gather",
            Self::Scatter { .. } => "scatter",
            Self::Dot(..) => "dot",
            Self::Convolution(..) => "convolution",
            Self::Fft { .. } => "fft",
            Self::Reduce { .. } => "reduce",
            Self::ReduceWindow { .. } => "reduce-window",
            Self::SelectAndScatter { .. } => "select-and-scatter",
            Self::Sort { .. } => "sort",
            Self::TopK { .. } => "topk",
            Self::Tuple => "tuple",
            Self::GetTupleElement(_) => "get-tuple-element",
            Self::While { .. } => "while",
            Self::Conditional { .. } => "conditional",
            Self::OptimizationBarrier => "opt-barrier",
            Self::Rng(_) => "rng",
            Self::ReplicaId => "replica-id",
            Self::PartitionId => "partition-id",
            Self::AllReduce { .. } => "all-reduce",
            Self::ReduceScatter { .. } => "reduce-scatter",
            Self::AllToAll { .. } => "all-to-all",
            Self::CollectivePermute(_) => "collective-permute",
            Self::AfterAll => "after-all",
            Self::Send { .. } => "send",
            Self::SendDone { .. } => "send-done",
            Self::Recv { .. } => "recv",
            Self::RecvDone { .. } => "recv-done",
            Self::Annotation(_) | Self::CustomCall(_) => "custom-call",
            Self::SetDimensionSize { .. } => "set-dimension-size",
            Self::GetDimensionSize { .. } => "get-dimension-size",
        }
    }

    /// The computations that the operation calls, in the order that HloModuleProto lists them.
    pub fn callees(&self) -> SmallVec<[ComputationId; 2]> {
        match *self {
            Self::Map { function: callee }
            | Self::Scatter { combiner: callee, .. }
            | Self::Reduce { combiner: callee, .. }
            | Self::ReduceWindow { combiner: callee, .. }
            | Self::AllReduce { combiner: callee, .. }
            | Self::ReduceScatter { combiner: callee, .. }
            | Self::Sort { comparator: callee, .. } => SmallVec::from_slice(&[callee]),
            Self::SelectAndScatter { select, scatter, .. } => [select, scatter].into(),
            Self::While { condition, body } => [body, condition].into(),
            Self::Conditional { ref branches } => SmallVec::from_slice(branches),
            _ => SmallVec::new(),
        }
    }

    /// Replaces each computation that the operation calls.
    pub(crate) fn map_callees(&mut self, map: impl Fn(ComputationId) -> ComputationId) {
        match self {
            Self::Map { function: callee }
            | Self::Scatter { combiner: callee, .. }
            | Self::Reduce { combiner: callee, .. }
            | Self::ReduceWindow { combiner: callee, .. }
            | Self::AllReduce { combiner: callee, .. }
            | Self::ReduceScatter { combiner: callee, .. }
            | Self::Sort { comparator: callee, .. } => *callee = map(*callee),
            Self::SelectAndScatter { select: first, scatter: second, .. }
            | Self::While { condition: first, body: second } => (*first, *second) = (map(*first), map(*second)),
            Self::Conditional { branches } => branches.iter_mut().for_each(|branch| *branch = map(*branch)),
            _ => {}
        }
    }

    /// Whether each element of the result comes from the operands' at the same position, with no computation to call.
    pub(crate) fn is_elementwise(&self) -> bool {
        use Op::*;
        matches!(self, Unary(_) | Binary(_) | Compare { .. } | Select | Clamp | Convert | ReducePrecision { .. })
    }

    /// Whether there is more to it than a function of the operands, so that it can be neither folded nor shared.
    pub fn is_impure(&self) -> bool {
        use Op::*;
        matches!(self, Rng(_) | ReplicaId | PartitionId | Annotation(_) | CustomCall(_) | AfterAll)
            || matches!(self, AllReduce { .. } | ReduceScatter { .. } | AllToAll { .. } | CollectivePermute(_))
            || matches!(self, Send { .. } | SendDone { .. } | Recv { .. } | RecvDone { .. })
    }

    /// Whether it must run even if nothing uses its result.
    pub fn has_side_effect(&self) -> bool {
        match self {
            Self::SendDone { .. } | Self::RecvDone { .. } => true,
            Self::CustomCall(call) => call.has_side_effect,
            _ => false,
        }
    }
}

macro_rules! opcodes {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $opcode:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($variant),+
        }

        impl $name {
            /// The name as XLA spells it.
            pub fn opcode(self) -> &'static str {
                match self {
                    $(Self::$variant => $opcode),+
                }
            }
        }
    };
}

opcodes! {
    /// An elementwise operation on one array.
    UnaryOp {
        Abs = "abs", Negate = "negate", Sign = "sign", Not = "not",
        Ceil = "ceil", Floor = "floor", RoundEven = "round-nearest-even", RoundAway = "round-nearest-afz",
        Exp = "exponential", Expm1 = "exponential-minus-one", Log = "log", Log1p = "log-plus-one",
        Logistic = "logistic", Sqrt = "sqrt", Rsqrt = "rsqrt", Cbrt = "cbrt",
        Sin = "sine", Cos = "cosine", Tan = "tan", Tanh = "tanh", Erf = "erf",
        IsFinite = "is-finite", Real = "real", Imag = "imag",
        PopulationCount = "popcnt", CountLeadingZeros = "count-leading-zeros",
    }
}

opcodes! {
    /// An elementwise operation on two arrays of one shape.
    BinaryOp {
        Add = "add", Subtract = "subtract", Multiply = "multiply", Divide = "divide", Remainder = "remainder",
        Power = "power", Maximum = "maximum", Minimum = "minimum", Atan2 = "atan2", Complex = "complex",
        And = "and", Or = "or", Xor = "xor", ShiftLeft = "shift-left",
        ShiftRightArithmetic = "shift-right-arithmetic", ShiftRightLogical = "shift-right-logical",
    }
}

opcodes! {
    /// The relation that a comparison tests.
    Direction { Eq = "EQ", Ne = "NE", Lt = "LT", Le = "LE", Gt = "GT", Ge = "GE" }
}

opcodes! {
    /// A Fourier transform: complex to complex, real to complex, or the inverse of either.
    FftKind { Forward = "FFT", Inverse = "IFFT", Real = "RFFT", InverseReal = "IRFFT" }
}

opcodes! {
    /// What `rng` draws from.
    Distribution { Uniform = "rng_uniform", Normal = "rng_normal" }
}

opcodes! {
    /// How exactly an accelerator must treat an operand of a dot or a convolution. The order is XLA's.
    Precision { Default = "default", High = "high", Highest = "highest" }
}

impl Precision {
    /// What holds for two operands unless an op states otherwise.
    pub const UNSTATED: [Self; 2] = [Self::Default; 2];
    /// Keeps every bit of both operands, which accelerators otherwise round to fewer.
    pub const FULL: [Self; 2] = [Self::Highest; 2];
}

/// The elements `start..limit` of one axis, `stride` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SliceDim {
    pub start: i64,
    pub limit: i64,
    pub stride: i64,
}

impl From<std::ops::Range<i64>> for SliceDim {
    fn from(range: std::ops::Range<i64>) -> Self {
        Self { start: range.start, limit: range.end, stride: 1 }
    }
}

/// The padding of one axis. A negative edge removes elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PadDim {
    pub low: i64,
    pub high: i64,
    pub interior: i64,
}

impl From<(i64, i64)> for PadDim {
    fn from((low, high): (i64, i64)) -> Self {
        Self { low, high, interior: 0 }
    }
}

/// One axis of a sliding window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WindowDim {
    pub size: i64,
    pub stride: i64,
    pub low: i64,
    pub high: i64,
    pub window_dilation: i64,
    pub base_dilation: i64,
}

impl WindowDim {
    /// A window of `size` elements that moves by one, with no padding or dilation.
    pub const fn of(size: i64) -> Self {
        Self { size, stride: 1, low: 0, high: 0, window_dilation: 1, base_dilation: 1 }
    }

    /// How many positions the window takes on an axis of `input` elements, if the window is valid.
    pub fn output_size(&self, input: i64) -> Option<i64> {
        if [self.size, self.stride, self.window_dilation, self.base_dilation].iter().any(|&field| field < 1) {
            return None;
        }
        let dilated = |size: i64, by: i64| if size == 0 { Some(0) } else { (size - 1).checked_mul(by)?.checked_add(1) };
        let padded = dilated(input, self.base_dilation)?.checked_add(self.low)?.checked_add(self.high)?;
        let room = padded.checked_sub(dilated(self.size, self.window_dilation)?)?;
        Some(if room < 0 { 0 } else { room / self.stride + 1 })
    }
}

/// How `gather` reads. The result's axes are `offset_dims` and, between them, the indices' batch axes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct GatherDims {
    pub offset_dims: Axes,
    pub collapsed_slice_dims: Axes,
    pub start_index_map: Axes,
    pub operand_batching_dims: Axes,
    pub start_indices_batching_dims: Axes,
    pub index_vector_dim: usize,
    pub slice_sizes: Dims,
}

/// How `scatter` writes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ScatterDims {
    pub update_window_dims: Axes,
    pub inserted_window_dims: Axes,
    pub scatter_dims_to_operand_dims: Axes,
    pub input_batching_dims: Axes,
    pub scatter_indices_batching_dims: Axes,
    pub index_vector_dim: usize,
}

/// The axes that `dot` pairs. The result's axes are the batch, the left's others, the right's others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DotDims {
    pub lhs_contracting: Axes,
    pub rhs_contracting: Axes,
    pub lhs_batch: Axes,
    pub rhs_batch: Axes,
}

/// The roles of the axes of one of a convolution's arrays.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConvolutionAxes {
    /// The batch axis; for the kernel, the axis of output features.
    pub batch: usize,
    /// The feature axis; for the kernel, the axis of input features.
    pub feature: usize,
    pub spatial: Axes,
}

/// The attributes of `convolution`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    pub input: ConvolutionAxes,
    pub kernel: ConvolutionAxes,
    pub output: ConvolutionAxes,
    /// One entry for each spatial axis.
    pub window: Vec<WindowDim>,
    pub feature_group_count: i64,
    pub batch_group_count: i64,
}
