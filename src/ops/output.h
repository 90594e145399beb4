#pragma once

// The rules for writing to a tensor that the caller gave: `out`, or `self` in place.

#include <initializer_list>

#include "core/call.h"
#include "ops/checks.h"
#include "ops/spec.h"

namespace rushlight::ops {

/// Another argument of the same call, which the output must not clobber.
struct Neighbour {
  const char* name;
  TensorList tensors;
  /// Whether the kernel reads each of its elements only before writing the same one of the output.
  bool may_be_output;
};

/// Checks and resizes an output, and stands in for it where a kernel cannot write it directly.
class Output {
 public:
  /// If this throws, `out` is unchanged.
  Output(const Tensor& out, CallForm form, const TensorSpec& spec, ArrayRef<Neighbour> neighbours);

  /// What the kernel is to write.
  const Tensor& target() const { return stand_in_.defined() ? stand_in_ : out_; }
  /// Brings the kernel's result into the output.
  void commit() const;

 private:
  const Tensor& out_;
  Tensor stand_in_;
};

/// Throws if the tensor's memory is read-only.
void check_not_read_only(Named destination);
/// Throws if it is read-only, or if two of its elements lie in one place.
void check_writable(Named destination);
/// Throws if `destination` certainly clobbers its neighbour; returns whether it might.
bool check_overlap(Named destination, const Neighbour& neighbour);
/// Raises the version of a tensor that has been written in place.
void count_write(const Tensor& tensor);

/// The `out` form of an operator that has computed `result` on its own.
void write_result(const Tensor& out, const Tensor& result);
/// Its in-place form, which autograd sees as a `copy_`.
void write_in_place(const Tensor& self, const Tensor& result);

}  // namespace rushlight::ops
