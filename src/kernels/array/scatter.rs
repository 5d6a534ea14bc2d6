//! Writing at indices. One that is out of range at run time is skipped, as on TensorFlow's GPU kernels.

use super::{ignores_bad_indices, rows_addressed_by};
use crate::builder::Combiner;
use crate::builder::Extent::Fixed;
use crate::kernels::checks::{check_indices, first, scalar, sizes_in};
use crate::kernels::prelude::*;
use Reducer::{Max, Min, Product, Replace, Sum};
use Update::{By, Divide, Subtract};

pub(in crate::kernels) const KERNELS: &[Kernel] = kernels! { cx;
    #[dynamic] ScatterNd(indices: Int, updates: Any, shape: Int) -> (output: T) { bad_indices_policy: "" }
        => scatter_nd(cx, updates.scalar(0).broadcast_to_extents(&sizes_in(shape)?), indices, updates, By(Sum));
    #[dynamic] ScatterNdNonAliasingAdd(input: Any, indices: Int, updates: Any) -> (output: T) { bad_indices_policy: "" }
        => scatter_nd(cx, input, indices, updates, By(Sum));
    #[dynamic] TensorScatterUpdate(tensor: Any, indices: Int, updates: Any) -> (output: T) { bad_indices_policy: "" }
        => scatter_nd(cx, tensor, indices, updates, By(Replace));
    #[dynamic] TensorScatterAdd(tensor: Any, indices: Int, updates: Any) -> (output: T) { bad_indices_policy: "" }
        => scatter_nd(cx, tensor, indices, updates, By(Sum));
    #[dynamic] TensorScatterSub(tensor: Any, indices: Int, updates: Any) -> (output: T) { bad_indices_policy: "" }
        => scatter_nd(cx, tensor, indices, updates, Subtract);
    #[dynamic] TensorScatterMin(tensor: Any, indices: Int, updates: Any) -> (output: T) { bad_indices_policy: "" }
        => scatter_nd(cx, tensor, indices, updates, By(Min));
    #[dynamic] TensorScatterMax(tensor: Any, indices: Int, updates: Any) -> (output: T) { bad_indices_policy: "" }
        => scatter_nd(cx, tensor, indices, updates, By(Max));

    #[dynamic] #[effectful]
    ResourceScatterNdUpdate(r#ref: Resource, indices: Int, updates: Any) -> () { bad_indices_policy: "" }
        => r#ref.update(scatter_nd(cx, r#ref.read()?, indices, updates, By(Replace))?);
    #[dynamic] #[effectful]
    ResourceScatterNdAdd(r#ref: Resource, indices: Int, updates: Any) -> () { bad_indices_policy: "" }
        => r#ref.update(scatter_nd(cx, r#ref.read()?, indices, updates, By(Sum))?);
    #[dynamic] #[effectful]
    ResourceScatterNdSub(r#ref: Resource, indices: Int, updates: Any) -> () { bad_indices_policy: "" }
        => r#ref.update(scatter_nd(cx, r#ref.read()?, indices, updates, Subtract)?);
    #[dynamic] #[effectful]
    ResourceScatterNdMin(r#ref: Resource, indices: Int, updates: Any) -> () { bad_indices_policy: "" }
        => r#ref.update(scatter_nd(cx, r#ref.read()?, indices, updates, By(Min))?);
    #[dynamic] #[effectful]
    ResourceScatterNdMax(r#ref: Resource, indices: Int, updates: Any) -> () { bad_indices_policy: "" }
        => r#ref.update(scatter_nd(cx, r#ref.read()?, indices, updates, By(Max))?);

    #[dynamic] #[effectful] ResourceScatterUpdate(resource: Resource, indices: Int, updates: Any) -> ()
        => scatter_into(cx, resource, indices, updates, By(Replace));
    #[dynamic] #[effectful] ResourceScatterAdd(resource: Resource, indices: Int, updates: Number) -> ()
        => scatter_into(cx, resource, indices, updates, By(Sum));
    #[dynamic] #[effectful] ResourceScatterSub(resource: Resource, indices: Int, updates: Number) -> ()
        => scatter_into(cx, resource, indices, updates, Subtract);
    #[dynamic] #[effectful] ResourceScatterMul(resource: Resource, indices: Int, updates: Number) -> ()
        => scatter_into(cx, resource, indices, updates, By(Product));
    #[dynamic] #[effectful] ResourceScatterDiv(resource: Resource, indices: Int, updates: Number) -> ()
        => scatter_into(cx, resource, indices, updates, Divide);
    #[dynamic] #[effectful] ResourceScatterMin(resource: Resource, indices: Int, updates: Number) -> ()
        => scatter_into(cx, resource, indices, updates, By(Min));
    #[dynamic] #[effectful] ResourceScatterMax(resource: Resource, indices: Int, updates: Number) -> ()
        => scatter_into(cx, resource, indices, updates, By(Max));

    InplaceUpdate(x: Any, i: Int, v: Any) -> (y: T) => in_place(x, i, v, By(Replace));
    InplaceAdd(x: Any, i: Int, v: Any) -> (y: T) => in_place(x, i, v, By(Sum));
    InplaceSub(x: Any, i: Int, v: Any) -> (y: T) => in_place(x, i, v, Subtract);

    #[dynamic]
    SparseToDense(sparse_indices: Int, output_shape: Int, sparse_values: Any, default_value: Any) -> (dense: T)
        { validate_indices: true }
        => sparse_to_dense(
            cx, sparse_indices, &sizes_in(output_shape)?, sparse_values, scalar(default_value, "default_value")?,
        );
    #[dynamic] DynamicStitch(indices: [Int; N], data: [Any; N]) -> (merged: T) => stitch(cx, &indices, &data);
    #[dynamic] ParallelDynamicStitch(indices: [Int; N], data: [Any; N]) -> (merged: T) => stitch(cx, &indices, &data);
};

/// How an update meets the element that it lands on.
#[derive(Clone, Copy)]
enum Update {
    By(Reducer),
    Subtract,
    Divide,
}

impl Update {
    fn combiner(self, array: Value<'_>) -> Combiner {
        let (builder, element) = (array.builder(), array.element());
        match self {
            // A NaN in the array stays, and one among the updates is skipped.
            By(Max) if element.is_float() => builder.pairwise("raise", element, Value::or_greater),
            By(Min) if element.is_float() => builder.pairwise("lower", element, Value::or_lesser),
            By(reducer) => builder.reducer(reducer, element),
            Subtract => builder.pairwise("difference", element, |old, new| old - new),
            Divide => builder.pairwise("quotient", element, |old, new| old / new),
        }
    }
}

fn scatter_nd<'b>(
    cx: &OpContext<'b>,
    array: Value<'b>,
    indices: Value<'b>,
    updates: Value<'b>,
    how: Update,
) -> Result<Value<'b>> {
    ensure!(array.rank().min(indices.rank()) > 0, "cannot scatter into {} at {}", array.shape(), indices.shape());
    if indices.count() == 0 && updates.count() == 0 {
        return Ok(array);
    }
    // A vector holds one index for each update.
    let indices = if indices.rank() == 1 { indices.expand(1) } else { indices };
    let (depth, sizes) = (indices.static_dim(indices.last_axis()?)?, array.extents());
    ensure!(array.count() > 0 && depth > 0, "cannot scatter into {} at {}", array.shape(), indices.shape());
    if !ignores_bad_indices(cx)? {
        check_indices(cx, indices, sizes.get(..depth as usize).unwrap_or_default())?;
    }
    Ok(array.scatter_nd_with(indices, updates, how.combiner(array)))
}

fn scatter_rows<'b>(array: Value<'b>, indices: Value<'b>, updates: Value<'b>, how: Update) -> Value<'b> {
    array.scatter_nd_with(indices.expand(indices.rank()), updates, how.combiner(array))
}

fn scatter_into<'b>(
    cx: &OpContext<'b>,
    variable: Resource<'b>,
    indices: Value<'b>,
    updates: Value<'b>,
    how: Update,
) -> Result<()> {
    let array = variable.read()?;
    check_indices(cx, indices, &[Fixed(array.dim(0)?)])?;
    let sizes = [&indices.extents()[..], &array.extents()[1..]].concat();
    let updates = if updates.rank() == 0 { updates.broadcast_to_extents(&sizes) } else { updates };
    variable.update(if indices.count() == 0 { array } else { scatter_rows(array, indices, updates, how) })
}

/// Indices wrap around.
fn in_place<'b>(array: Value<'b>, indices: Value<'b>, rows: Value<'b>, how: Update) -> Result<Value<'b>> {
    indices.dims_exactly::<1>()?;
    let size = array.dim(0)?.max(1);
    Ok(scatter_rows(array, (indices % size + size) % size, rows, how))
}

fn sparse_to_dense<'b>(
    cx: &OpContext<'b>,
    indices: Value<'b>,
    sizes: &[Extent<'b>],
    values: Value<'b>,
    default: Value<'b>,
) -> Result<Value<'b>> {
    let (count, depth) = (indices.extent(0), indices.extent(1));
    let fits = indices.rank() <= 2 && depth == Fixed(sizes.len() as i64);
    ensure!(fits, "the indices {} cannot address an array of sizes {sizes:?}", indices.shape());
    let indices = indices.reshape_to_extents(&[count, depth]);
    let is_known = check_indices(cx, indices, sizes)?;
    if is_known && cx.attr("validate_indices")? && !sizes.is_empty() {
        let flat = indices.to_ints()?;
        ensure!(flat.chunks(sizes.len()).is_sorted_by(|a, b| a < b), "the indices are repeated or out of order");
    }
    let values = if values.rank() == 0 { values.broadcast_to_extents(&[count]) } else { values };
    Ok(default.broadcast_to_extents(sizes).scatter_nd(indices, values, Replace))
}

/// Puts each row of the data at its index. The last of those with one index wins.
fn stitch<'b>(cx: &OpContext<'b>, indices: &[Value<'b>], data: &[Value<'b>]) -> Result<Value<'b>> {
    let builder = first(data)?.builder();
    let rows_of = |(&indices, &data): (&Value<'b>, &Value<'b>)| rows_addressed_by(indices, data);
    let rows = builder.concatenate(&indices.iter().zip(data).map(rows_of).collect::<Result<Vec<_>>>()?, 0);
    let indices = builder.concatenate(&indices.iter().map(|part| part.flatten()).collect::<Vec<_>>(), 0);
    let size = (indices.filled(&[0], -1).max_over(&[0]).max(-1).to_extent()? + 1).max(0);
    check_indices(cx, indices, &[size])?;
    // Reading by the inverse, unlike writing, lets what is known of single elements through, as in shapes.
    let zero_row = indices.scalar(rows.dim(0)?).broadcast_to_extents(&[size]);
    let sources = zero_row.scatter_rows(indices, indices.positions(0), Replace);
    Ok(rows.resized(0, None).pad_axis(0, 0, 1, 0).take(0, sources))
}
