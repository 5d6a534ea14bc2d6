//! The vocabulary of the algorithms.

use std::ops::Range;

use crate::kernels::prelude::*;
use crate::kernels::tuning::LANES;

/// One side of a matrix, with its diagonal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Triangle {
    Lower,
    Upper,
}

impl Triangle {
    pub fn opposite(self) -> Self {
        if self == Self::Lower { Self::Upper } else { Self::Lower }
    }
}

/// Operations on an array of sizes `[batch, rows, columns]`, or on one that is [interleaved](Self::interleaved).
pub(super) trait Matrix: Sized {
    /// Many small matrices as `[1, rows, columns, batch]`, so that a vector spans the batch. Others stay as they are.
    fn interleaved(self) -> Self;
    /// Undoes [`interleaved`](Self::interleaved).
    fn separated(self) -> Self;
    /// The number of each element's row.
    fn i(self) -> Self;
    /// The number of each element's column.
    fn j(self) -> Self;
    /// One row, chosen at run time.
    fn row(self, i: Self) -> Self;
    /// One column, chosen at run time.
    fn column(self, j: Self) -> Self;
    /// A column of each matrix, chosen by a matrix of one.
    fn column_of_each(self, j: Self) -> Self;
    /// Some rows of some columns.
    fn part(self, rows: Range<i64>, columns: Range<i64>) -> Self;
    /// The first rows of the first columns.
    fn corner(self, rows: i64, columns: i64) -> Self;
    /// The matrix product.
    fn times(self, other: Self) -> Self;
    /// The transpose.
    fn transposed(self) -> Self;
    /// The conjugate transpose.
    fn adjoint(self) -> Self;
    /// Ones on the diagonal, and zeros elsewhere.
    fn identity_like(self) -> Self;
    /// This matrix with zeros outside a triangle.
    fn triangle(self, triangle: Triangle) -> Self;
    /// The diagonal, as a column.
    fn diagonal(self) -> Self;
    /// This matrix without the imaginary parts of its diagonal.
    fn with_real_diagonal(self) -> Self;
    /// The sum of each row, as a column.
    fn row_sums(self) -> Self;
    /// The greatest element, as a matrix of one. For predicates, whether any holds.
    fn greatest(self) -> Self;
    /// The product with real factors.
    fn scaled(self, factors: Self) -> Self;
    /// The quotient by real divisors.
    fn divided(self, divisors: Self) -> Self;
    /// This matrix divided by its greatest magnitude, so that squares do not overflow, and that divisor.
    fn normalized(self) -> [Self; 2];
    /// This square matrix as the first block of a diagonal whose second is an identity of size `extra`.
    fn extended(self, extra: i64) -> Self;
}

impl Matrix for Value<'_> {
    fn interleaved(self) -> Self {
        match *self.dims() {
            [batch, rows, columns] if batch >= LANES && rows.max(columns) <= Blocks::LARGEST as i64 => {
                self.move_axis(0, 2).expand(0)
            }
            _ => self,
        }
    }

    fn separated(self) -> Self {
        if self.rank() == 4 { self.squeeze(&[0]).move_axis(2, 0) } else { self }
    }

    fn i(self) -> Self {
        self.positions(1)
    }

    fn j(self) -> Self {
        self.positions(2)
    }

    fn row(self, i: Self) -> Self {
        self.dynamic_slice_axis(1, i, 1)
    }

    fn column(self, j: Self) -> Self {
        self.dynamic_slice_axis(2, j, 1)
    }

    fn column_of_each(self, j: Self) -> Self {
        if self.rank() == 3 {
            return self.take_batched(2, j.squeeze(&[2]), 1);
        }
        // Adding -0 changes no number, not even a zero.
        let (builder, nothing) = (self.builder(), self.scalar(-0.0));
        let sum = builder.reducer(Reducer::Sum, self.element());
        builder.reduce(&[self.j().eq(j).select(self, nothing)], &[nothing], &[2], sum)[0].expand(2)
    }

    fn part(self, rows: Range<i64>, columns: Range<i64>) -> Self {
        self.slice_axis(1, rows).slice_axis(2, columns)
    }

    fn corner(self, rows: i64, columns: i64) -> Self {
        self.part(0..rows, 0..columns)
    }

    fn times(self, other: Self) -> Self {
        if self.rank() == 3 { self.matmul(other) } else { (self.expand(3) * other.expand(1)).sum_over(&[2]) }
    }

    fn transposed(self) -> Self {
        self.move_axis(2, 1)
    }

    fn adjoint(self) -> Self {
        self.transposed().conj()
    }

    fn identity_like(self) -> Self {
        self.i().eq(self.j()).convert(self.element())
    }

    fn triangle(self, triangle: Triangle) -> Self {
        let direction = if triangle == Triangle::Lower { Direction::Ge } else { Direction::Le };
        self.i().compare(direction, self.j()).select(self, 0)
    }

    fn diagonal(self) -> Self {
        self.i().eq(self.j()).select(self, 0).row_sums()
    }

    fn with_real_diagonal(self) -> Self {
        if self.element().is_complex() {
            self.real().complex(self.i().ne(self.j()).select(self.imag(), 0))
        } else {
            self
        }
    }

    fn row_sums(self) -> Self {
        match *self.dims() {
            // XLA vectorizes a product along a row, but not a sum.
            [batch, _, columns] if columns > 2 * LANES => {
                by_parts(self, |part| part.matmul(part.scalar(1).broadcast_to(&[batch, columns, 1])))
            }
            _ => self.sum_over(&[2]).expand(2),
        }
    }

    fn greatest(self) -> Self {
        self.max_over(&[1, 2]).expand(1).expand(2)
    }

    fn scaled(self, factors: Self) -> Self {
        by_parts(self, |part| part * factors)
    }

    fn divided(self, divisors: Self) -> Self {
        by_parts(self, |part| part / divisors)
    }

    fn normalized(self) -> [Self; 2] {
        let peak = self.abs().greatest();
        let scale = peak.replace_where(peak.eq(0), 1);
        [self.divided(scale), scale]
    }

    fn extended(self, extra: i64) -> Self {
        if extra == 0 {
            return self;
        }
        let padded = self.pad_axis(1, 0, extra, 0).pad_axis(2, 0, extra, 0);
        padded.replace_where(padded.i().ge(self.size(1)), padded.identity_like())
    }
}

fn by_parts<'b>(x: Value<'b>, function: impl Fn(Value<'b>) -> Value<'b>) -> Value<'b> {
    if x.element().is_complex() { function(x.real()).complex(function(x.imag())) } else { function(x) }
}

/// How a blocked algorithm divides an axis: into equal blocks, with little padding.
pub(super) struct Blocks {
    pub count: i64,
    pub size: i64,
    pub padding: i64,
}

impl Blocks {
    /// Large enough for matrix products to be efficient, and small enough to leave them most of the work.
    const LARGEST: u64 = 32;

    pub fn covering(length: i64) -> Self {
        let count = length.unsigned_abs().div_ceil(Self::LARGEST).max(1);
        let (count, size) = (count as i64, length.unsigned_abs().div_ceil(count) as i64);
        Self { count, size, padding: count * size - length }
    }
}
