//! Resizing images, one axis after the other.
//!
//! Each output pixel gathers just the pixels that TensorFlow reads for it, so that infinities and NaNs spread no
//! further. Which those are depends on the sizes alone, and is worked out in TensorFlow's `f32` arithmetic.

mod taps;

use taps::{Grid, Taps};

use crate::kernels::checks::height_and_width;
use crate::kernels::prelude::*;
use crate::kernels::tuning::MANY;

pub(super) const KERNELS: &[Kernel] = kernels! { cx;
    #[dynamic]
    ResizeNearestNeighbor(images: Real, size: Int) -> (resized_images: T)
        { align_corners: false, half_pixel_centers: false }
        => resize(cx, images, size, nearest);
    #[dynamic]
    ResizeBilinear(images: Real, size: Int) -> (resized_images: float32)
        { align_corners: false, half_pixel_centers: false }
        => resize(cx, images.convert(ElementType::F32), size, bilinear);
    #[dynamic]
    ResizeBicubic(images: Real, size: Int) -> (resized_images: float32)
        { align_corners: false, half_pixel_centers: false }
        => resize(cx, images.convert(ElementType::F32), size, |images, grids| resample(images, grids.map(Grid::cubic)));
    #[dynamic]
    ResizeArea(images: Real, size: Int) -> (resized_images: float32) { align_corners: false }
        => resize(cx, images.convert(ElementType::F32), size, area);

    ResizeNearestNeighborGrad(grads: Real, size: Int) -> (output: T)
        { align_corners: false, half_pixel_centers: false }
        => gradient(cx, grads.widen(), height_and_width(size)?, Grid::nearest)?.convert(grads.element());
    ResizeBilinearGrad(grads: Float, original_image: Float) -> (output: T)
        { align_corners: false, half_pixel_centers: false }
        => gradient(cx, grads, image_size(original_image)?, Grid::linear)?.convert(original_image.element());
    ResizeBicubicGrad(grads: Float, original_image: Float) -> (output: T)
        { align_corners: false, half_pixel_centers: false }
        => gradient(cx, grads, image_size(original_image)?, Grid::cubic)?.convert(original_image.element());
};

const HEIGHT: usize = 1;
const WIDTH: usize = 2;

fn image_size(images: Value<'_>) -> Result<[i64; 2]> {
    images.dims_exactly::<4>()?;
    Ok([images.static_dim(HEIGHT)?, images.static_dim(WIDTH)?])
}

fn resize<'b>(
    cx: &OpContext<'b>,
    images: Value<'b>,
    size: Value<'b>,
    method: fn(Value<'b>, [Grid; 2]) -> Value<'b>,
) -> Result<Value<'b>> {
    let grids = Grid::both(cx, image_size(images)?, height_and_width(size)?)?;
    Ok(method(images, grids))
}

fn nearest(images: Value<'_>, [rows, columns]: [Grid; 2]) -> Value<'_> {
    columns.nearest().pick(rows.nearest().pick(images, HEIGHT), WIDTH)
}

fn bilinear(images: Value<'_>, [rows, columns]: [Grid; 2]) -> Value<'_> {
    if rows.input == rows.output && columns.input == columns.output {
        return images;
    }
    // XLA would repeat an activation for each pixel that reads it.
    let enlarges = rows.output * columns.output >= 4 * rows.input * columns.input;
    let images = if enlarges && images.count() >= MANY { images.stored() } else { images };
    [(WIDTH, columns), (HEIGHT, rows)].into_iter().fold(images, |images, (axis, grid)| {
        let taps = grid.linear();
        let (before, after) = (taps.read(images, axis, 0), taps.read(images, axis, 1));
        before + (after - before) * taps.weights(after, axis, 1)
    })
}

fn area(images: Value<'_>, grids: [Grid; 2]) -> Value<'_> {
    resample(images, grids.map(Grid::area)) * f64::from((grids[0].scale * grids[1].scale).recip())
}

fn resample(images: Value<'_>, [rows, columns]: [Taps; 2]) -> Value<'_> {
    columns.apply(rows.apply(images, HEIGHT), WIDTH)
}

/// Carries gradients back to images of the size `original`.
fn gradient<'b>(
    cx: &OpContext<'b>,
    gradients: Value<'b>,
    original: [i64; 2],
    taps: fn(Grid) -> Taps,
) -> Result<Value<'b>> {
    let grids = Grid::both(cx, original, image_size(gradients)?)?;
    Ok(resample(gradients, grids.map(|grid| taps(grid).transposed())))
}
