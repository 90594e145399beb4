#pragma once

// Brings lists of tensors, of any layouts, dtypes and devices, to the kernels of `UpdatePlan`.

#include <array>
#include <cstddef>
#include <vector>

#include "core/function_ref.h"
#include "core/plans/update.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

struct NamedList {
  const char* name = "";
  TensorList tensors = {};
};

/// By `update::Array`. A list that is not empty has a tensor for each parameter.
using UpdateLists = std::array<NamedList, update::kArrays>;

/// Throws unless the list has as many tensors as there are parameters.
void check_length(const NamedList& list, std::size_t parameters);

/// Checks all tensors, then asks for the step of each parameter once, and takes it. The steps need
/// neither their `arrays` nor `kRate`. After an error, `take_back` hears of each parameter whose
/// step was asked for but not taken, from the last to the first.
void update_all(
    const UpdateLists& lists, const Operand& rate, FunctionRef<update::Step(std::size_t)> step_of,
    FunctionRef<void(std::size_t)> take_back = [](std::size_t) {});

/// Vectors of float32 or float64 whose elements together have the norm that the tensors' have.
std::vector<Tensor> partial_norms(TensorList tensors, double order);

}  // namespace rushlight::ops
