//! Einstein summation: products of arrays whose axes are paired by label.

use smallvec::SmallVec;

use super::orientation::dot;
use crate::hlo::DotDims;
use crate::kernels::prelude::*;

/// The most labels that one part of an equation holds, which is more than any array has axes.
const MAX_LABELS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Label {
    Named(char),
    /// An axis under an ellipsis, counted from the last. Only these broadcast.
    Batch(usize),
}

pub(super) type Labels = SmallVec<[Label; 6]>;

/// An array with a label for each axis.
pub(super) struct Term<'b> {
    pub value: Value<'b>,
    pub labels: Labels,
}

/// Evaluates an equation such as `...ij,...jk->...ik` on one or two operands.
///
/// A label that an input repeats takes a diagonal, and one that the output repeats makes a diagonal.
pub(in crate::kernels) fn einsum<'b>(equation: &str, operands: &[Value<'b>]) -> Result<Value<'b>> {
    let Some((inputs, output)) = equation.split_once("->") else { bail!("the equation {equation:?} has no \"->\"") };
    let (first, second) = match (operands, inputs.split_once(',')) {
        (&[only], None) => (Term::parse(inputs, only)?, None),
        (&[left, right], Some((first, second))) => (Term::parse(first, left)?, Some(Term::parse(second, right)?)),
        _ => bail!("the equation {equation:?} does not take {} operands", operands.len()),
    };
    let batch_rank = first.batch_rank().max(second.as_ref().map_or(0, Term::batch_rank));
    ensure!(batch_rank == 0 || output.contains("..."), "the output of {equation:?} lacks the inputs' ellipsis");
    let output = parse_labels(output, |_| batch_rank)?;
    match second {
        Some(second) => first.times(second, &output)?.arranged(&output),
        None => first.summed(|label| output.contains(label)).arranged(&output),
    }
}

/// `batch_rank` gives the number of axes under the ellipsis from the number of named ones.
fn parse_labels(text: &str, batch_rank: impl FnOnce(usize) -> usize) -> Result<Labels> {
    ensure!(text.len() <= MAX_LABELS, "a part of the equation is past the limit of {MAX_LABELS} labels");
    let (before, after, batch_rank) = match text.split_once("...") {
        Some((before, after)) => (before, after, batch_rank(text.len() - "...".len())),
        None => (text, "", 0),
    };
    let is_label = |letter: char| letter.is_ascii() && !".,->".contains(letter);
    ensure!(before.chars().chain(after.chars()).all(is_label), "{text:?} is not a list of labels");
    let [before, after] = [before, after].map(|letters| letters.chars().map(Label::Named));
    Ok(before.chain(Label::batch(batch_rank)).chain(after).collect())
}

impl Label {
    /// The labels of an ellipsis that covers `rank` axes.
    pub fn batch(rank: usize) -> impl Iterator<Item = Self> {
        (0..rank).rev().map(Self::Batch)
    }
}

impl<'b> Term<'b> {
    /// Labels an operand, and takes the diagonals that repeated labels ask for.
    fn parse(text: &str, value: Value<'b>) -> Result<Self> {
        let labels = parse_labels(text, |named| value.rank().saturating_sub(named))?;
        ensure!(labels.len() == value.rank(), "the labels {text:?} do not fit {}", value.shape());
        let mut term = Self { value, labels };
        for (first, again) in repeats(&term.labels).into_iter().rev() {
            ensure!(
                term.value.dim(first)? == term.value.dim(again)?,
                "{text:?} pairs unequal axes of {}",
                value.shape()
            );
            term.value = keep_diagonal(term.value, first, again).sum_over(&[again]);
            term.labels.remove(again);
        }
        Ok(term)
    }

    /// The product, summed over the labels that are not in `output`.
    pub fn times(self, other: Self, output: &[Label]) -> Result<Self> {
        let left = self.stretched_at_run_time(&other).without_stretched_axes(&other);
        let right = other.stretched_at_run_time(&left).without_stretched_axes(&left);
        let left = left.summed(|label| output.contains(label) || right.labels.contains(label));
        let right = right.summed(|label| output.contains(label) || left.labels.contains(label));
        // A dot puts its right operand's axes last, so the better order may save a transpose.
        let ends_on_left = output.last().is_some_and(|label| !right.labels.contains(label));
        let (left, right) = if ends_on_left { (right, left) } else { (left, right) };

        let (mut dims, mut labels) = (DotDims::default(), Labels::new());
        for (axis, &label) in left.labels.iter().enumerate() {
            let Some(paired) = right.axis_of(label) else { continue };
            if output.contains(&label) {
                dims.lhs_batch.push(axis);
                dims.rhs_batch.push(paired);
                labels.push(label);
            } else {
                dims.lhs_contracting.push(axis);
                dims.rhs_contracting.push(paired);
            }
        }
        for (own, other) in [(&left, &right), (&right, &left)] {
            labels.extend(own.labels.iter().copied().filter(|label| !other.labels.contains(label)));
        }
        let value = dot(left.value, right.value, dims);
        value.builder().check()?;
        Ok(Self { value, labels })
    }

    /// The array whose axes have the labels `output`, which holds all of this term's.
    pub fn arranged(self, output: &[Label]) -> Result<Value<'b>> {
        let Some(sources) = output.iter().map(|&label| self.axis_of(label)).collect::<Option<Axes>>() else {
            bail!("the output has a label that no input has");
        };
        let repeats = repeats(output);
        if repeats.is_empty() {
            return Ok(self.value.transpose(&sources));
        }
        if !self.value.is_static() {
            return Err(Error::unsupported("an output that repeats a label cannot honour a dynamic size"));
        }
        let firsts = other_axes(output.len(), &repeats.iter().map(|&(_, again)| again).collect::<Axes>());
        let ordered = self.value.transpose(&firsts.iter().map(|&axis| sources[axis]).collect::<Axes>());
        let repeated = ordered.broadcast_in_dim(&select_axes(self.value.dims(), &sources), &firsts);
        Ok(repeats.into_iter().fold(repeated, |value, (first, again)| keep_diagonal(value, first, again)))
    }

    fn axis_of(&self, label: Label) -> Option<usize> {
        self.labels.iter().position(|&own| own == label)
    }

    fn batch_rank(&self) -> usize {
        self.labels.iter().filter(|label| matches!(label, Label::Batch(_))).count()
    }

    fn size_of(&self, label: Label) -> Option<Extent<'b>> {
        Some(self.value.extent(self.axis_of(label)?))
    }

    /// Broadcasts each batch axis whose dynamic size may be one where that of `other` is not.
    fn stretched_at_run_time(self, other: &Self) -> Self {
        if self.value.is_static() {
            return self;
        }
        let size = |(own, &label): (Extent<'b>, &Label)| match (own, label, other.size_of(label)) {
            (Extent::Varying(_), Label::Batch(_), Some(other)) => own.broadcast(other),
            _ => own,
        };
        let sizes: Extents = self.value.extents().into_iter().zip(&self.labels).map(size).collect();
        Self { value: self.value.broadcast_to_extents(&sizes), ..self }
    }

    /// Drops each batch axis of size one that `other` would stretch.
    fn without_stretched_axes(&self, other: &Self) -> Self {
        let stretches = |&label: &Label| {
            matches!(label, Label::Batch(_))
                && self.size_of(label) == Some(Extent::Fixed(1))
                && other.size_of(label).is_some_and(|size| size != Extent::Fixed(1))
        };
        self.without(stretches, Value::squeeze)
    }

    fn summed(&self, keep: impl Fn(&Label) -> bool) -> Self {
        self.without(|label| !keep(label), Value::sum_over)
    }

    fn without(&self, unwanted: impl Fn(&Label) -> bool, remove: fn(Value<'b>, &[usize]) -> Value<'b>) -> Self {
        let (removed, kept): (Axes, Axes) = (0..self.labels.len()).partition(|&axis| unwanted(&self.labels[axis]));
        let value = if removed.is_empty() { self.value } else { remove(self.value, &removed) };
        Self { value, labels: kept.iter().map(|&axis| self.labels[axis]).collect() }
    }
}

/// For each label that has occurred before: where it first was, and where it is.
fn repeats(labels: &[Label]) -> Vec<(usize, usize)> {
    let earlier = |(axis, label)| Some((labels[..axis].iter().position(|other| other == label)?, axis));
    labels.iter().enumerate().filter_map(earlier).collect()
}

fn keep_diagonal(value: Value<'_>, first: usize, second: usize) -> Value<'_> {
    value.positions(first).eq(value.positions(second)).select(value, 0)
}
