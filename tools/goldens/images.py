"""Colours, warps and boxes."""

from tools.recorder import bounded, const, f16, f32, i32, inf, nan, op, refused, u8

pixels = f32.of([[[0.1, 0.5, 0.9], [0.8, 0.2, 0.3], [0.4, 0.7, 0.1]], [[0.5, 0.5, 0.5], [0.0, 0, 0], [-1.0, 2, 2]]])
op("RGBToHSV", pixels)
op("HSVToRGB", f32(5, 3, low=0, high=1))
op("AdjustHue", pixels, f32.of(-0.7))
op("AdjustSaturation", pixels, f32.of(1.4))
op("AdjustContrastv2", f32(2, 2, 3, 2), f32.of(1.5))
refused(op("RGBToHSV", f16(2, 4), name="four_channels"))

crops = f32.of([[0.3, 0.1, 1, 1], [0.9, 1.2, -0.1, 0.2]]), i32.of([1, 0])
op("CropAndResize", f32(2, 4, 5, 2), *crops, const([4, 3]), extrapolation_value=7.0)
op("CropAndResize", u8(2, 4, 5, 1), *crops, const([1, 4]), method="nearest")
op(
    "CropAndResize",
    f32(1, 3, 3, 1),
    bounded(f32(2, 4, low=0, high=1), 3, 4),
    bounded(i32.of([0, 0]), 4),
    const([2, 2]),
    name="crop_bounded",
)
warp = (
    f32(2, 3, 4, 1),
    f32.of([[2.1, 0.7, -5.3, -1.9, 2.4, 0.6, 0.1, 0], [1, 0, 0.3, 0, 1, 0.2, -0.5, 0]]),
    const([4, 5]),
)
op("ImageProjectiveTransformV2", *warp, interpolation="NEAREST")
for mode in ["CONSTANT", "NEAREST", "REFLECT", "WRAP"]:
    name = f"project_{mode.lower()}"
    op("ImageProjectiveTransformV3", *warp, f32.of(9), interpolation="BILINEAR", fill_mode=mode, name=name)

boxes = f32.of([[0.0, 0, 1, 1], [1, 1.1, 0, 0.1], [0, 0.6, 1, 1.6], [0.0, 5, 1, 6], [0.0, 5, 0, 6], [0, 5.1, 1, 6]])
scores = f32.of([0.8, 0.9, 0.5, 0.5, 0.1, 0.5])
thresholds = const(0.5), const(0.2)
op("NonMaxSuppression", boxes, scores, const(9))
op("NonMaxSuppressionV2", boxes, scores, i32.of(2), f32.of(0.5))
op("NonMaxSuppressionV3", bounded(boxes, 8, 4), bounded(scores, 8), const(5), *thresholds)
op("NonMaxSuppressionV3", f32(0, 4), f32(0), const(5), *thresholds, name="no_boxes")
op("NonMaxSuppressionV4", boxes, scores, const(8), *thresholds, pad_to_max_output_size=True)
op("NonMaxSuppressionV5", boxes, scores, const(6), *thresholds, f32.of(0.5))
signed = f32.of([-2, -0.0, 0, -1e30, nan, inf])
op("NonMaxSuppressionV5", boxes, signed, const(6), const(0.9), const(-inf), const(0.0), name="scores_of_any_sign")
broken = f32.of([[0.0, 0, 1, 1], [nan, 2, 1, 3], [0, 4, nan, 5], [0, 6, inf, 7], [0, 6, inf, 8], [0.0, 9, 1, 10]])
for way, sigma in ("hard", 0.0), ("soft", 0.5):
    settings = const(6), const(0.5), const(-1.0), const(sigma)
    op("NonMaxSuppressionV5", broken, f32.of([0.9, 0.8, 0.7, 0.6, 0.5, 0.4]), *settings, name=f"{way}_overlap_of_nan")
refused(op("NonMaxSuppressionV2", boxes, scores, const(2), const(1.5), name="overlap_above_one"))
by_class = f32(2, 5, 3, low=0, high=1), const(2), const(7), const(0.1), const(0.4)
op("CombinedNonMaxSuppression", f32(2, 5, 1, 4), *by_class)
op("CombinedNonMaxSuppression", f32(2, 5, 3, 4), *by_class, pad_per_class=True, clip_boxes=False, name="own_boxes")
