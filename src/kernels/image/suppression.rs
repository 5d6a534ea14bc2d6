//! Non-maximum suppression: takes the best box, drops or demotes those that overlap it, and repeats.

use crate::graph::DataType::Float32;
use crate::hlo::ElementType::{F32, S32, S64};
use crate::kernels::checks::scalar;
use crate::kernels::prelude::*;
use crate::kernels::top_k::{from_ordinals, ordinals};

pub(in crate::kernels) const KERNELS: &[Kernel] = kernels! { cx;
    #[dynamic] NonMaxSuppression(boxes: Float, scores: Float, max_output_size: Int) -> (selected_indices: int32)
        { iou_threshold: 0.5 }
        => suppress(
            boxes, scores, max_output_size, Rule::new(boxes.scalar(cx.attr::<f64>("iou_threshold")?))?, false,
        )?[0];
    #[dynamic] NonMaxSuppressionV2(boxes: Float, scores: Float, max_output_size: Int, iou_threshold: Float)
        -> (selected_indices: int32) => suppress(boxes, scores, max_output_size, Rule::new(iou_threshold)?, false)?[0];
    #[dynamic]
    NonMaxSuppressionV3(boxes: Float, scores: Float, max_output_size: Int, iou_threshold: Float, score_threshold: Float)
        -> (selected_indices: int32)
        => suppress(boxes, scores, max_output_size, Rule::new(iou_threshold)?.above(score_threshold)?, false)?[0];
    #[dynamic]
    NonMaxSuppressionV4(boxes: Float, scores: Float, max_output_size: Int, iou_threshold: Float, score_threshold: Float)
        -> (selected_indices: int32, valid_outputs: int32) { pad_to_max_output_size: false } => {
            let rule = Rule::new(iou_threshold)?.above(score_threshold)?;
            let [indices, _, count] = suppress(
                boxes, scores, max_output_size, rule, cx.attr("pad_to_max_output_size")?,
            )?;
            [indices, count]
        };
    #[dynamic] NonMaxSuppressionV5(
        boxes: Float, scores: Float, max_output_size: Int, iou_threshold: Float, score_threshold: Float,
        soft_nms_sigma: Float,
    ) -> (selected_indices: int32, selected_scores: T, valid_outputs: int32)
        { T: Float32, pad_to_max_output_size: false }
        => {
        let rule = Rule::new(iou_threshold)?.above(score_threshold)?.softened(soft_nms_sigma)?;
        suppress(boxes, scores, max_output_size, rule, cx.attr("pad_to_max_output_size")?)
    };
    CombinedNonMaxSuppression(
        boxes: Float, scores: Float, max_output_size_per_class: Int, max_total_size: Int, iou_threshold: Float,
        score_threshold: Float,
    ) -> (nmsed_boxes: float32, nmsed_scores: float32, nmsed_classes: float32, valid_detections: int32)
        { pad_per_class: false, clip_boxes: true } => {
            let rule = Rule { ignores_nan: true, ..Rule::new(iou_threshold)?.above(score_threshold)? };
            suppress_by_class(cx, boxes, scores, [max_output_size_per_class, max_total_size], rule)
        };
};

/// The score of a box that is out of the running, and of a place that no box has taken.
const GONE: f64 = f64::NEG_INFINITY;

/// What becomes of the boxes that overlap a chosen one. The values are `f32` scalars.
#[derive(Clone, Copy)]
struct Rule<'b> {
    max_overlap: Value<'b>,
    min_score: Value<'b>,
    /// Where this is positive, overlap lowers a score by a Gaussian, and `max_overlap` is ignored.
    sigma: Option<Value<'b>>,
    /// Whether an overlap of NaN leaves a box alone. Otherwise it takes its score down to zero.
    ignores_nan: bool,
}

impl<'b> Rule<'b> {
    fn new(max_overlap: Value<'b>) -> Result<Self> {
        let max_overlap = setting(max_overlap, "iou_threshold", 1.0)?;
        Ok(Self { max_overlap, min_score: max_overlap.scalar(GONE), sigma: None, ignores_nan: false })
    }

    fn above(self, min_score: Value<'b>) -> Result<Self> {
        Ok(Self { min_score: scalar(min_score, "score_threshold")?.widen(), ..self })
    }

    fn softened(self, sigma: Value<'b>) -> Result<Self> {
        let sigma = setting(sigma, "soft_nms_sigma", f64::INFINITY)?;
        Ok(Self { sigma: (sigma.known_float() != Some(0.0)).then_some(sigma), ..self })
    }

    fn admit(self, scores: Value<'b>) -> Value<'b> {
        scores.gt(self.min_score).select(scores, GONE)
    }

    fn demote(self, entries: Value<'b>, overlap: Value<'b>) -> Value<'b> {
        let [positions, scores] = unpack(entries);
        let mut hard = entries.replace_where(overlap.gt(self.max_overlap), no_entry(overlap));
        if !self.ignores_nan {
            hard = hard.replace_where(overlap.is_nan(), entries.min(pack(positions, self.admit(scores.scalar(0)))));
        }
        let soft = |sigma: Value<'b>| pack(positions, self.admit(scores * (-0.5 / sigma * overlap * overlap).exp()));
        self.sigma.map_or(hard, |sigma| sigma.gt(0).select(soft(sigma), hard))
    }
}

/// A box's position and its score as one `s64` entry, so that one maximum finds the best box, and the first of equals.
fn pack<'b>(positions: Value<'b>, scores: Value<'b>) -> Value<'b> {
    ordinals(scores).convert(S64) * (1_i64 << 32) - positions.convert(S64)
}

fn unpack(entries: Value<'_>) -> [Value<'_>; 2] {
    let positions = (-entries).convert(S32);
    [positions, from_ordinals(((entries + positions.convert(S64)) / (1_i64 << 32)).convert(S32))]
}

/// The greatest entry whose score is [`GONE`].
fn no_entry(beside: Value<'_>) -> Value<'_> {
    pack(beside.builder().scalar(S32, 0), beside.builder().scalar(F32, GONE))
}

/// A scalar that must lie between zero and `most`.
fn setting<'b>(value: Value<'b>, name: &str, most: f64) -> Result<Value<'b>> {
    if let Some(known) = scalar(value, name)?.known_float() {
        ensure!((0.0..=most).contains(&known), "{name} must be in [0, {most}], got {known}");
    }
    Ok(value.widen())
}

/// The top, left, bottom and right of boxes that are given by any two opposite corners.
fn sides(boxes: Value<'_>, axis: usize) -> [Value<'_>; 4] {
    let [y1, x1, y2, x2] = [0, 1, 2, 3].map(|index| boxes.index_axis(axis, index));
    [y1.or_lesser(y2), x1.or_lesser(x2), y1.or_greater(y2), x1.or_greater(x2)]
}

/// The area of the intersection over that of the union; zero if either box is empty.
fn overlap<'b>(a: [Value<'b>; 4], b: [Value<'b>; 4]) -> Value<'b> {
    let area = |[top, left, bottom, right]: [Value<'b>; 4]| (bottom - top).or_greater(0) * (right - left).or_greater(0);
    let shared = area([a[0].or_greater(b[0]), a[1].or_greater(b[1]), a[2].or_lesser(b[2]), a[3].or_lesser(b[3])]);
    (shared / (area(a) + area(b) - shared)).replace_where(area(a).eq(0) | area(b).eq(0), 0)
}

/// The indices and scores of up to `limit` boxes, best first, from each list on the last axis of `scores`.
///
/// The boxes broadcast to the scores, with their coordinates on one more axis. A step takes time
/// and memory in proportion to the number of scores, and there is a step for each box chosen.
fn choose<'b>(boxes: Value<'b>, scores: Value<'b>, limit: Extent<'b>, rule: Rule<'b>) -> Result<[Value<'b>; 2]> {
    let (builder, axis, (lists, [count])) = (scores.builder(), scores.last_axis()?, scores.trailing_dims()?);
    let places = [lists, &[limit.bound()?.min(count)]].concat();
    let chosen = no_entry(scores).broadcast_to(&places);
    if chosen.count() == 0 {
        return Ok(unpack(chosen));
    }
    let candidates = sides(boxes, axis + 1);
    // Lists that share their boxes gather from one copy.
    let shared = (0..axis).filter(|&list| boxes.dims()[list] != lists[list]).collect::<Axes>();
    let (table, batch, limit) = (boxes.squeeze(&shared), axis - shared.len(), limit.to_value(builder, S32));
    let entries = pack(scores.positions(axis), rule.admit(scores));
    let best_of = |entries: Value<'b>| entries.max_over(&[axis]).expand(axis);
    let [.., chosen] = builder.while_loop(
        [limit.scalar(0), best_of(entries), entries, chosen],
        |[step, best, ..]| Ok(step.lt(limit) & best.max_over(&best.all_axes()).gt(no_entry(best))),
        |[step, best, entries, chosen]| {
            let winner = sides(table.take_batched(batch, unpack(best)[0], batch), axis + 1);
            let rest =
                rule.demote(entries, overlap(candidates, winner)).replace_where(entries.eq(best), no_entry(best));
            Ok([step + 1, best_of(rest), rest, chosen.dynamic_update_axis(axis, step, best)])
        },
    )?;
    Ok(unpack(chosen))
}

/// The indices and the scores of the boxes that survive in one list, and their number.
fn suppress<'b>(
    boxes: Value<'b>,
    scores: Value<'b>,
    limit: Value<'b>,
    rule: Rule<'b>,
    pads: bool,
) -> Result<[Value<'b>; 3]> {
    let fits = matches!(boxes.dims(), [_, 4]) && Extent::all_may_equal(&scores.extents(), &[boxes.extent(0)]);
    ensure!(fits, "expected 4 coordinates and a score for each box, got {} and {}", boxes.shape(), scores.shape());
    let limit = scalar(limit, "max_output_size")?.to_extent()?;
    ensure!(!limit.is_negative(), "max_output_size must not be negative, got {limit:?}");
    let (boxes, live) = (boxes.conformed_on(0, scores, 0).padded().widen(), scores.widen().filled(&[0], GONE));
    let [indices, chosen] = choose(boxes, live, limit.min(live.count()).max(0), rule)?;
    let count = chosen.gt(GONE).convert(S32).sum_over(&[0]);
    let chosen = chosen.gt(GONE).select(chosen, 0).convert(scores.element());
    let padding = pads.then(|| limit.to_int()).transpose()?.map(|size| size - chosen.count());
    let extent = count.to_extent()?;
    let sized =
        |list: Value<'b>| padding.map_or_else(|| list.with_extent(0, extent), |high| list.pad_axis(0, 0, high, 0));
    Ok([sized(indices), sized(chosen), count])
}

/// Suppresses within each class of each image, and keeps each image's best: their boxes, scores, classes and number.
fn suppress_by_class<'b>(
    cx: &OpContext<'b>,
    boxes: Value<'b>,
    scores: Value<'b>,
    [per_class, total]: [Value<'b>; 2],
    rule: Rule<'b>,
) -> Result<[Value<'b>; 4]> {
    let [batch, count, classes] = scores.dims_exactly()?;
    let fits = [1, classes].iter().any(|&copies| boxes.dims() == [batch, count, copies, 4]);
    ensure!(fits, "the boxes {} do not fit the scores {}", boxes.shape(), scores.shape());
    let per_class = scalar(per_class, "max_output_size_per_class")?.to_int()?;
    let total = scalar(total, "max_total_size")?.to_int()?;
    ensure!(per_class > 0 && total > 0, "the limits must be positive, got {per_class} for a class and {total} in all");
    let size = if cx.attr("pad_per_class")? { total.min(per_class.saturating_mul(classes)) } else { total };
    if scores.count() == 0 {
        let zeros = |element, rank: usize| cx.builder().zeros(element, &[batch, size, 4][..rank]);
        return Ok([zeros(F32, 3), zeros(F32, 2), zeros(F32, 2), zeros(S32, 1)]);
    }

    let (boxes, per_class) = (boxes.move_axis(2, 1), per_class.min(total).min(count));
    let pooled = |lists: Value<'b>| lists.reshape(&[batch, classes * per_class]);
    let [indices, chosen] = choose(boxes, scores.move_axis(2, 1), Extent::Fixed(per_class), rule)?.map(pooled);
    let kept = size.min(classes * per_class);
    let [best, places] = chosen.top_k(kept, true);
    let (indices, labels, is_valid) = (indices.take_batched(1, places, 1), places / per_class, best.gt(GONE));
    let copies = boxes.dim(1)?;
    let rows = if copies == 1 { indices } else { labels * count + indices };
    let corners = boxes.reshape(&[batch, copies * count, 4]).take_batched(1, rows, 1);
    let corners = if cx.attr("clip_boxes")? { corners.clamp(0, 1) } else { corners };
    let padded = |list: Value<'b>| {
        is_valid.broadcast_in_dim(list.dims(), &[0, 1]).select(list, 0).pad_axis(1, 0, size - kept, 0)
    };
    Ok([padded(corners), padded(best), padded(labels.convert(F32)), is_valid.convert(S32).sum_over(&[1])])
}
