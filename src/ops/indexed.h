#pragma once

// What the operators with index tensors share: their checks, and the way to the back end.

#include <cstdint>

#include "core/plans/indexed.h"
#include "ops/checks.h"
#include "ops/spec.h"

namespace rushlight::ops {

/// As in PyTorch, `gather` and the scatters throw a plain `Error`, and the others an `IndexError`.
extern const IndexRules kScatterRules;
extern const IndexRules kFromStart;
extern const IndexRules kFromEitherEnd;

/// Checks that an index holds int32 or int64, unless it is empty, and is on the device of `self`.
void check_index(Named index, const Tensor& self);
/// Checks that an index with elements has some to pick from.
void check_has_choice(const Tensor& index, const Tensor& self, std::int64_t dim);

/// A contiguous result with the dtype and device of `self`, for a gather or a scatter to write.
TensorSpec indexed_spec(IntArrayRef shape, const Tensor& self);

// A selection borrows its indices.

/// What `gather` reads, after all checks of `dim` and `index`.
Selection select_elements(const Tensor& self, std::int64_t dim, const Tensor& index);
/// What `index_select` reads, likewise.
Selection select_slices(const Tensor& self, std::int64_t dim, const Tensor& index,
                        const IndexRules& rules = kFromStart);
/// What `take` reads from `as_vector(self)`, likewise.
Selection select_flat(const Tensor& self, const Tensor& index);
/// Without checks: an index of the shape's rank picks along `dim`.
Selection select_along(IntArrayRef shape, std::int64_t dim, const Tensor& index,
                       const IndexRules& rules);

/// The tensor, or a copy if a write to `written` could change it.
Tensor safe_from(const Tensor& written, const Tensor& tensor);

/// All elements of a contiguous tensor, or of a contiguous copy.
Tensor as_vector(const Tensor& tensor);

// These take any lazy flags, except on the tensor that they write. Autograd sees nothing of them.

void gather_into(const Tensor& out, const Tensor& table, const Selection& selection);
/// See `ScatterPlan`. Bools may be added and multiplied here.
void scatter_into(const Tensor& table, const Selection& selection, const Operand& values,
                  Combine combine, bool checks_first);

}  // namespace rushlight::ops
