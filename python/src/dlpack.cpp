// DLPack's capsules, and the producer's side of its Python protocol. The consumer's side is in
// rushlight/utils/dlpack.py.

#include "rushlight/dlpack.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <string>
#include <utility>

#include "claims.h"
#include "module.h"
#include "rushlight/binding.h"
#include "rushlight/devices.h"
#include "tensor_object.h"
#include "types.h"

namespace rushlight::python {
namespace {

using namespace nb::literals;

using IntPair = std::pair<std::int32_t, std::int32_t>;

/// A consumer renames a capsule when it takes over the duty to call the deleter.
template <class Managed>
struct Capsule;

template <>
struct Capsule<DLManagedTensor> {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";
  static constexpr auto kImport = fromDLPack;
};

template <>
struct Capsule<DLManagedTensorVersioned> {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";
  static constexpr auto kImport = fromDLPackVersioned;
};

/// Null unless the object is an unused capsule of this kind.
template <class Managed>
Managed* content_of(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Capsule<Managed>::kName) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, Capsule<Managed>::kName));
}

template <class Managed>
nb::object make_capsule(Managed* managed) {
  const auto destroy = [](PyObject* capsule) {
    if (Managed* unused = content_of<Managed>(capsule)) deleteDLPack(unused);
  };
  PyObject* capsule = PyCapsule_New(managed, Capsule<Managed>::kName, destroy);
  if (capsule == nullptr) deleteDLPack(managed);
  return checked(capsule);
}

/// A capsule that is refused stays unused, so its own destructor frees the content.
template <class Managed>
Tensor consume(PyObject* capsule) {
  Managed* managed = content_of<Managed>(capsule);
  if (managed == nullptr) return {};
  Tensor tensor = Capsule<Managed>::kImport(managed);
  PyCapsule_SetName(capsule, Capsule<Managed>::kUsedName);
  return tensor;
}

Tensor from_capsule(nb::handle capsule) {
  Tensor tensor = consume<DLManagedTensorVersioned>(capsule.ptr());
  if (!tensor.defined()) tensor = consume<DLManagedTensor>(capsule.ptr());
  if (tensor.defined()) return tensor;
  throw Error(
      "from_dlpack: expected an object with __dlpack__, or a DLPack capsule that has not "
      "been used; got " +
      name_of_type(capsule));
}

/// -1 is the consumer's word that it needs no ordering.
void order_before_consumer(const Tensor& tensor, std::optional<std::intptr_t> stream) {
  if (stream == -1) return;
  if (tensor.is_cuda() || stream) share_with_stream(tensor, stream.value_or(kLegacyDefaultStream));
}

/// The capsule must be on the very kind of memory that was asked for, so not pinned or managed.
Device requested_device(IntPair requested) {
  const Device device = fromDLPackDevice({requested.first, requested.second});
  if (toDLPackDevice(device).type != requested.first) {
    throw BufferError("__dlpack__: dl_device has the type " + std::to_string(requested.first) +
                      "; expected the plain memory of the CPU (1) or of CUDA (2)");
  }
  if (!device.is_cpu() &&
      device.index() >= without_gil([&] { return device_count(device.type()); })) {
    throw BufferError("__dlpack__: dl_device is " + device.str() + ", which is not available");
  }
  return device;
}

nb::object export_tensor(const Tensor& self, std::optional<std::intptr_t> stream,
                         std::optional<IntPair> max_version, std::optional<IntPair> dl_device,
                         std::optional<bool> copy) {
  const detail::ErrorContext context("__dlpack__");
  // Vulkan memory has no address to share, so a copy that is asked for goes to the CPU.
  Device target = self.is_vulkan() && copy == true ? kCPU : self.device();
  if (dl_device) target = requested_device(*dl_device);
  const bool moves = target != self.device();
  if (moves && copy == false) {
    throw BufferError("__dlpack__: a tensor on " + self.device().str() + " cannot reach " +
                      target.str() + " without a copy");
  }
  const bool is_copy = moves || copy == true;
  const Tensor shared = without_gil({reads(self)}, [&] {
    Tensor source =
        is_copy ? self.to(target, std::nullopt, false, true).resolve_conj().resolve_neg() : self;
    order_before_consumer(source, stream);
    return source;
  });
  const bool versioned =
      max_version && std::cmp_greater_equal(max_version->first, kDLPackMajorVersion);
  if (versioned) return make_capsule(toDLPackVersioned(shared, is_copy));
  return make_capsule(toDLPack(shared));
}

IntPair dlpack_device(Device device) {
  const DLPackDevice described = toDLPackDevice(device);
  return {described.type, described.index};
}

}  // namespace

void bind_dlpack(nb::module_& module) {
  module.attr("_dlpack_version") = nb::make_tuple(kDLPackMajorVersion, kDLPackMinorVersion);
  module.def("_from_dlpack_capsule", from_capsule, "capsule"_a.none());
  def_method("__dlpack__", export_tensor, nb::kw_only(), "stream"_a = nb::none(),
             "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none(),
             "A DLPack capsule of the tensor, as the Python array API standard defines it.");
  def_method(
      "__dlpack_device__", [](const Tensor& self) { return dlpack_device(self.device()); },
      "DLPack's device type and index.");
}

}  // namespace rushlight::python
