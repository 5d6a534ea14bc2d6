//! Softmax, and the losses built on it.

use crate::kernels::checks::check_dims;
use crate::kernels::prelude::*;

pub(in crate::kernels) const KERNELS: &[Kernel] = kernels! { cx;
    #[dynamic] Softmax(logits: Float) -> (softmax: T) => Softmax::of(logits)?.probabilities().convert(logits.element());
    #[dynamic] LogSoftmax(logits: Float) -> (logsoftmax: T) => Softmax::of(logits)?.logs().convert(logits.element());
    #[dynamic] SoftmaxCrossEntropyWithLogits(features: Float, labels: Float) -> (loss: T, backprop: T)
        => cross_entropy(cx.builder().broadcast_together([features, labels]));
    #[dynamic] SparseSoftmaxCrossEntropyWithLogits(features: Float, labels: Int) -> (loss: T, backprop: T)
        => sparse_cross_entropy(features, labels);
};

/// The terms of a softmax over the last axis, in `f32` or wider.
pub(super) struct Softmax<'b> {
    classes: [usize; 1],
    /// The logits less their peak, so that no weight overflows.
    shifted: Value<'b>,
    weights: Value<'b>,
    total: Value<'b>,
}

impl<'b> Softmax<'b> {
    pub fn of(logits: Value<'b>) -> Result<Self> {
        let (logits, classes) = (logits.widen(), [logits.last_axis()?]);
        // A NaN reaches every result through the total.
        let shifted = logits - logits.peak_over(&classes).spread(&classes, logits);
        let weights = shifted.exp();
        Ok(Self { classes, shifted, weights, total: weights.sum_over(&classes) })
    }

    pub fn probabilities(&self) -> Value<'b> {
        self.weights / self.total.spread(&self.classes, self.weights)
    }

    pub fn logs(&self) -> Value<'b> {
        self.shifted - self.total.log().spread(&self.classes, self.shifted)
    }
}

fn cross_entropy([logits, labels]: [Value<'_>; 2]) -> Result<[Value<'_>; 2]> {
    logits.dims_exactly::<2>()?;
    let (softmax, labels) = (Softmax::of(logits)?, labels.widen());
    let loss = (labels * -softmax.logs()).sum_over(&[1]);
    Ok([loss, softmax.probabilities() - labels].map(|result| result.convert(logits.element())))
}

/// A label that is out of range makes its row NaN, as on TensorFlow's GPUs.
fn sparse_cross_entropy<'b>(logits: Value<'b>, labels: Value<'b>) -> Result<[Value<'b>; 2]> {
    let [batch, classes] = logits.dims_exactly()?;
    ensure!(classes > 0, "expected at least one class, got the logits {}", logits.shape());
    let labels = labels.conformed_on(0, logits, 0);
    check_dims("labels", labels, &[batch])?;
    let mut softmax = Softmax::of(logits)?;
    // Read as unsigned, a negative label is past every class.
    let unsigned = labels.element().unsigned();
    let is_invalid = labels.convert(unsigned).ge(logits.size(1).convert(unsigned));
    softmax.total = softmax.total.replace_where(is_invalid, f64::NAN);
    let is_label = logits.positions(1).eq(labels.convert(ElementType::S32).along(0, logits));
    let loss = softmax.total.log() - is_label.select(softmax.shifted, 0).sum_over(&[1]);
    let backprop = softmax.probabilities() - is_label.convert(loss.element());
    Ok([loss, backprop].map(|result| result.convert(logits.element())))
}
