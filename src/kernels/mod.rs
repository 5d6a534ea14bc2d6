//! One lowering for each TensorFlow op, and the means to add more: see [`kernels!`](crate::kernels!).

mod array;
mod calls;
mod checks;
mod context;
mod control;
mod elementwise;
mod fourier;
mod gradients;
mod image;
mod kernel;
mod linalg;
mod lists;
mod nn;
pub mod operand;
mod optimizers;
mod plumbing;
mod products;
mod quantization;
mod random;
mod ranking;
mod reductions;
mod registry;
mod resize;
mod segments;
mod special;
mod top_k;
mod tuning;
mod variables;
mod xla;

pub(crate) use calls::is_call;
pub(crate) use context::Functions;
pub use context::{IntoOutputs, OpContext};
pub(crate) use gradients::input_gradients;
pub use kernel::{AttrDefault, Kernel, Port};
pub(crate) use registry::Registry;
pub(crate) use variables::shared_name;

/// The built-in kernels, a table for each family.
const FAMILIES: &[&[Kernel]] = &[
    array::creation::KERNELS,
    array::diagonals::KERNELS,
    array::gather::KERNELS,
    array::joining::KERNELS,
    array::padding::KERNELS,
    array::reordering::KERNELS,
    array::scatter::KERNELS,
    array::selection::KERNELS,
    array::shapes::KERNELS,
    array::slicing::KERNELS,
    calls::KERNELS,
    control::KERNELS,
    elementwise::aligned::KERNELS,
    elementwise::binary::KERNELS,
    elementwise::casts::KERNELS,
    elementwise::unary::KERNELS,
    fourier::KERNELS,
    gradients::KERNELS,
    image::colour::KERNELS,
    image::suppression::KERNELS,
    image::warping::KERNELS,
    linalg::KERNELS,
    lists::stack::KERNELS,
    lists::tensor_array::KERNELS,
    lists::tensor_list::KERNELS,
    nn::activations::KERNELS,
    nn::average_pool::KERNELS,
    nn::batch_norm::KERNELS,
    nn::bias::KERNELS,
    nn::blocks::KERNELS,
    nn::convolution::KERNELS,
    nn::ctc::KERNELS,
    nn::formats::KERNELS,
    nn::local_response::KERNELS,
    nn::max_pool::KERNELS,
    nn::patches::KERNELS,
    nn::softmax::KERNELS,
    optimizers::KERNELS,
    plumbing::KERNELS,
    products::KERNELS,
    quantization::fake::KERNELS,
    quantization::ranged::KERNELS,
    quantization::uniform::KERNELS,
    random::KERNELS,
    ranking::KERNELS,
    reductions::KERNELS,
    resize::KERNELS,
    segments::KERNELS,
    special::KERNELS,
    variables::KERNELS,
    xla::devices::KERNELS,
    xla::higher_order::KERNELS,
    xla::operations::KERNELS,
    xla::tiles::KERNELS,
];

/// Every built-in kernel.
pub fn builtin() -> impl Iterator<Item = &'static Kernel> {
    FAMILIES.iter().copied().flatten()
}

/// What a file of kernels usually needs.
pub mod prelude {
    pub use super::{Kernel, OpContext};
    pub use crate::builder::{
        Builder, Extent, Extents, IntoValue, Reducer, Value, broadcast_dims, other_axes, select_axes,
    };
    pub use crate::context::{Expression, Resource};
    pub use crate::graph::{DataType, FunctionRef, PartialShape};
    pub use crate::hlo::{ArrayShape, Axes, Dims, Direction, ElementType, Literal, Scalar};
    pub use crate::{Error, Result, bail, ensure, kernels};
}
