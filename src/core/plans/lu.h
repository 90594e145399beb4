#pragma once

#include <cstdint>

#include "core/fault.h"
#include "core/matrices.h"
#include "core/plans/lu_goal.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// Gaussian elimination of a batch in a dtype of the BLAS. No size is zero, and the tensors that
/// the goal does not name are undefined. Inputs have any strides and perhaps the conjugate flag. A
/// singular or non-finite matrix affects no other member.
struct LuPlan {
  LuGoal goal;
  /// [batch, m, n]. It is square unless the goal is its factors.
  Tensor a;
  /// [batch], int32, contiguous: zero, or the position from 1 of the first pivot that is zero.
  /// Every goal but the determinant has it.
  Tensor info = {};

  /// [batch, m, n], dense by columns: L below the diagonal and U from it on.
  Tensor factors = {};
  /// [batch, min(m, n)], int32, contiguous: the row, from 1, that each step exchanged its own with.
  Tensor pivots = {};
  /// False only where the goal is the factors.
  bool pivoting = true;

  /// [batch, n, k]: the solution of a @ x = b, stored by rows, or the inverse, stored by columns.
  Tensor x = {};
  Tensor b = {};

  /// [batch], contiguous. With the optional, real `logarithm` of its magnitude, it gets the sign.
  Tensor determinant = {};
  Tensor logarithm = {};

  /// Whether the caller is about to look for singular members, so the back end may wait to tell it
  /// that there are none. Otherwise the back end must not wait for the device.
  bool checked = false;

  std::int64_t batch() const { return a.size(kBatchDim); }
  std::int64_t rows() const { return a.size(kRowDim); }
  std::int64_t columns() const { return a.size(kColumnDim); }
  std::int64_t steps() const { return rows() < columns() ? rows() : columns(); }
  std::int64_t right_sides() const { return x.defined() ? x.size(kColumnDim) : 0; }

  /// The same for the members from `begin` up to `end`.
  LuPlan members(std::int64_t begin, std::int64_t end) const;
  /// Stores b, or the identity that stands for it, in matrices of its shape.
  void copy_right_sides(const Tensor& destination) const;
};

/// The permutations that LAPACK's pivots stand for. No size is zero but perhaps that of the pivots.
struct RowOrder {
  /// [batch, rows], int64, contiguous: where each row was before the exchanges.
  Tensor order;
  /// [batch, steps], int32, contiguous, with no more steps than rows.
  Tensor pivots;
  /// Gives instead where each row is after the exchanges.
  bool inverse;
  /// For a pivot that is no row, which is then passed over. Its limit is the number of rows.
  Complaint complain;
};

}  // namespace rushlight
