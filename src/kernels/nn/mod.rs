//! The layers of neural networks, and their gradients.

pub(super) mod activations;
pub(super) mod average_pool;
pub(super) mod batch_norm;
pub(super) mod bias;
pub(super) mod blocks;
pub(super) mod convolution;
pub(super) mod ctc;
mod depthwise;
pub(super) mod formats;
mod layout;
pub(super) mod local_response;
pub(super) mod max_pool;
pub(super) mod patches;
mod pooling;
mod shifts;
pub(super) mod softmax;
mod window;

use crate::kernels::checks::{check_dims, ints};
use crate::kernels::prelude::*;

/// The sizes that an input spells out, as a vector known at compile time.
fn given_dims(sizes: Value<'_>) -> Result<Vec<i64>> {
    let dims = ints(sizes)?;
    ArrayShape::new(sizes.element(), &dims)?;
    Ok(dims)
}

/// Like [`given_dims`], for images whose batch size may be known only at run time. It gives that size's bound.
fn given_image_dims(sizes: Value<'_>) -> Result<Vec<i64>> {
    let [rank] = sizes.dims_exactly()?;
    if sizes.is_constant() || rank <= 2 {
        return given_dims(sizes);
    }
    let mut dims = given_dims(sizes.slice_axis(0, 1..rank))?;
    dims.insert(0, sizes.index_axis(0, 0).to_extent()?.bound()?);
    ArrayShape::new(sizes.element(), &dims)?;
    Ok(dims)
}

/// Repeats a vector with one element for each position of `axis` to the sizes of `like`.
fn per_channel<'b>(name: &str, vector: Value<'b>, axis: usize, like: Value<'b>) -> Result<Value<'b>> {
    check_dims(name, vector, &[like.dim(axis)?])?;
    Ok(vector.along(axis, like))
}

/// The sum of the `terms`, which have the element type of `like`.
fn total<'b>(terms: impl Iterator<Item = Value<'b>>, like: Value<'b>) -> Value<'b> {
    terms.reduce(|sum, term| sum + term).unwrap_or_else(|| like.scalar(0))
}
