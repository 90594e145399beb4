#pragma once

// Making and copying tensors beneath the operators, for operators and back ends alike. Nothing here
// is seen by an observer or counts as an in-place write.

#include <cstddef>
#include <cstdint>

#include "core/plans/elements.h"
#include "core/small_vector.h"
#include "rushlight/tensor.h"

namespace rushlight {

class Backend;
struct MapPlan;
struct ReducePlan;
enum class MapFunction : std::uint16_t;
enum class Reduction : std::uint8_t;

/// A contiguous tensor whose elements are not initialised. Back ends get their workspaces here.
Tensor allocate_tensor(IntArrayRef sizes, ScalarType dtype, Device device);
Tensor allocate_tensor(IntArrayRef sizes, IntArrayRef strides, ScalarType dtype, Device device);

/// The same as `allocate_tensor` with all properties of a dense tensor, which need no checks.
Tensor allocate_twin(const Tensor& dense);

/// Another view of `source`'s storage, with its dtype and lazy flags. The caller vouches that the
/// view stays inside the storage.
Tensor restride(const Tensor& source, IntArrayRef sizes, IntArrayRef strides, std::int64_t offset);

/// An equal view of the same storage that is a tensor of its own.
Tensor alias(const Tensor& source);

/// Gives the tensor another shape at its present offset, growing its storage if need be. If this
/// throws, the tensor is unchanged.
void resize_tensor(const Tensor& tensor, IntArrayRef sizes, IntArrayRef strides);

/// Throws if tensors of this dtype cannot live on the back end's device.
void check_device_holds(const Backend& backend, ScalarType dtype);

/// The back end that holds the tensor's memory, to be given work. A trace takes the running
/// operator as a whole from here on. Not for `meta` tensors.
Backend& backend_of(const Tensor& tensor);

// These give their plans to the back end of `out`, in a way that a trace can fuse.
void run_map(const Tensor& out, MapFunction function, const MapPlan& plan);
void run_reduction(const Tensor& out, Reduction reduction, const ReducePlan& plan);

/// The address of the first element, for looking at and not through.
std::uintptr_t address_number(const Tensor& tensor);

Elements elements_of(const Tensor& tensor);

inline bool has_lazy_flag(const Tensor& tensor) { return tensor.is_conj() || tensor.is_neg(); }

/// Copies within one device, broadcasting and converting `source`. The two must not overlap.
void copy_elements(const Tensor& destination, const Tensor& source);
void fill_elements(const Tensor& destination, const Scalar& value);

/// A contiguous copy without lazy flags, or the tensor itself if it is that already.
Tensor plain_contiguous(const Tensor& tensor);

}  // namespace rushlight
