"""Resizing images."""

import tensorflow as tf

from tools.recorder import bounded, const, f32, f64, graph, inf, op, refused, u8

IMAGE, SIZE = f32(1, 3, 4, 1), const([5, 3])
SPOILED = f32.of([[[[1.0], [2.0], [3.0], [4.0], [5.0], [inf]]]])

op("ResizeNearestNeighbor", u8(1, 3, 4, 1), SIZE)
op("ResizeNearestNeighbor", IMAGE, SIZE, align_corners=True, name="nearest_corners")
op("ResizeNearestNeighbor", IMAGE, SIZE, half_pixel_centers=True, name="nearest_half_pixels")
op("ResizeBilinear", u8(1, 3, 4, 1), SIZE)
op("ResizeBilinear", IMAGE, SIZE, align_corners=True, name="bilinear_corners")
op("ResizeBilinear", SPOILED, const([1, 9]), half_pixel_centers=True, name="bilinear_infinity")
graph("bilinear_many", lambda x: tf.image.resize(tf.tile(x, [1, 1, 1, 512]), [6, 8])[..., -1], IMAGE)
op("ResizeBicubic", IMAGE, SIZE)
op("ResizeBicubic", IMAGE, SIZE, half_pixel_centers=True, name="bicubic_half_pixels")
op("ResizeArea", IMAGE, SIZE)
op("ResizeArea", f32(1, 1, 19, 1), const([1, 2]), name="area_wide")
op("ResizeArea", SPOILED, const([1, 4]), name="area_infinity")
refused(op("ResizeBilinear", IMAGE, const([0, 2]), name="bilinear_empty"))

op("ResizeNearestNeighborGrad", IMAGE, SIZE)
op("ResizeBilinearGrad", IMAGE, f64(1, 5, 2, 1), half_pixel_centers=True, tolerance=1e-6)
op("ResizeBicubicGrad", IMAGE, f32(1, 5, 2, 1))
op("ResizeBilinear", bounded(f32(1, 2, 2, 1), 3, 2, 2, 1), const([3, 1]), name="bilinear_bounded_batch")
