// The calls of rushlight/distributed.h, which get their public form in rushlight/distributed.

#include "distributed.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "gil.h"
#include "module.h"
#include "rushlight/distributed_binding.h"
#include "rushlight/nn/parallel.h"
#include "tensor_object.h"

namespace rushlight::python {
namespace {

namespace dist = distributed;
using nn::parallel::detail::Replica;
using Unlocked = nb::call_guard<ReleasedGil>;

/// The type in which Python passes a parameter of type `T`, and the way back.
template <class T>
struct Passed {
  using Type = T;
  static const T& get(const T& value) { return value; }
};
template <class T>
struct Passed<ArrayRef<T>> {
  using Type = std::vector<T>;
  static ArrayRef<T> get(const Type& values) { return values; }
};
/// In milliseconds.
template <>
struct Passed<std::optional<dist::Timeout>> {
  using Type = std::optional<std::int64_t>;
  static std::optional<dist::Timeout> get(Type count) {
    return count ? std::optional(dist::Timeout(*count)) : std::nullopt;
  }
};
using Milliseconds = Passed<std::optional<dist::Timeout>>;

template <class Result, class... Parameters>
void def(nb::module_& module, const char* name, Result (*function)(Parameters...)) {
  module.def(
      name,
      [function](const typename Passed<std::decay_t<Parameters>>::Type&... arguments) {
        return function(Passed<std::decay_t<Parameters>>::get(arguments)...);
      },
      (static_cast<void>(sizeof(Parameters)), nb::arg().none())..., Unlocked());
}

void raise_pending_signal() {
  const nb::gil_scoped_acquire locked;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void bind_groups(nb::module_& module) {
  using dist::detail::Position;
  nb::class_<Position>(module, "Position")
      .def_ro("rank", &Position::rank)
      .def_ro("size", &Position::size)
      .def_ro("local_rank", &Position::local_rank)
      .def_ro("local_size", &Position::local_size);
  nb::enum_<dist::Backend>(module, "Backend")
      .value("MPI", dist::Backend::MPI)
      .value("NCCL", dist::Backend::NCCL)
      .value("GLOO", dist::Backend::GLOO);
  nb::class_<dist::GroupOptions>(module, "GroupOptions")
      .def(
          "__init__",
          [](dist::GroupOptions* self, dist::Backend backend, Milliseconds::Type timeout) {
            new (self) dist::GroupOptions{backend, Milliseconds::get(timeout)};
          },
          nb::arg(), nb::arg().none());
  nb::class_<dist::ProcessGroup>(module, "Group");

  def(module, "announced_position", dist::detail::announced_position);
  def(module, "position", dist::detail::position);
  def(module, "describe_mpi", dist::detail::describe_mpi);
  def(module, "nccl_call_count", dist::detail::nccl_call_count);
  def(module, "is_mpi_available", dist::is_mpi_available);
  def(module, "is_nccl_available", dist::is_nccl_available);
  def(module, "init_process_group", dist::init_process_group);
  def(module, "destroy_process_group", dist::destroy_process_group);
  def(module, "new_group", dist::new_group);
}

void bind_collectives(nb::module_& module) {
  using dist::ReduceOp;
  nb::enum_<ReduceOp>(module, "ReduceOp", "How the ranks' values are combined.")
      .value("SUM", ReduceOp::SUM)
      .value("AVG", ReduceOp::AVG)
      .value("PRODUCT", ReduceOp::PRODUCT)
      .value("MIN", ReduceOp::MIN)
      .value("MAX", ReduceOp::MAX)
      .value("BAND", ReduceOp::BAND)
      .value("BOR", ReduceOp::BOR)
      .value("BXOR", ReduceOp::BXOR);
  nb::class_<dist::Work>(module, "Work")
      .def(
          "wait",
          [](const dist::Work& work, Milliseconds::Type timeout) {
            work.wait(Milliseconds::get(timeout));
          },
          nb::arg().none(), Unlocked())
      .def("is_completed", &dist::Work::is_completed, Unlocked())
      .def("source_rank", &dist::Work::source_rank, Unlocked());

  def(module, "barrier", dist::barrier);
  def(module, "broadcast", dist::broadcast);
  def(module, "all_reduce", dist::all_reduce);
  def(module, "reduce", dist::reduce);
  def(module, "reduce_scatter", dist::reduce_scatter);
  def(module, "reduce_scatter_tensor", dist::reduce_scatter_tensor);
  def(module, "all_gather", dist::all_gather);
  def(module, "all_gather_into_tensor", dist::all_gather_into_tensor);
  def(module, "gather", dist::gather);
  def(module, "scatter", dist::scatter);
  def(module, "all_to_all", dist::all_to_all);
  def(module, "all_to_all_single", dist::all_to_all_single);
  def(module, "isend", dist::isend);
  def(module, "irecv", dist::irecv);
  def(module, "send", dist::send);
  def(module, "recv", dist::recv);
}

void bind_replica(nb::module_& module) {
  using Tensors = std::vector<Tensor>;
  nb::class_<Replica>(module, "Replica")
      .def("__init__",
           [](Replica* self, const Tensors& parameters, const Tensors& buffers,
              const dist::ProcessGroup& group, bool broadcast_buffers, bool init_sync,
              double bucket_cap_mb, bool find_unused_parameters) {
             const ReleasedGil released;
             new (self) Replica(
                 parameters, buffers,
                 {group, broadcast_buffers, init_sync, bucket_cap_mb, find_unused_parameters});
           })
      .def(
          "before_forward",
          [](const Replica& self, const Tensors& buffers, bool synchronizes) {
            self.before_forward(buffers, synchronizes);
          },
          Unlocked())
      .def("after_forward", [](const Replica& self, const Tensors& outputs, bool synchronizes) {
        self.after_forward(outputs, synchronizes);
      });
}

}  // namespace

void bind_distributed(nb::module_& module) {
  // On request, so that importing the package does not pay for it.
  module.def("_bind_distributed", [](nb::module_ native) {
    dist::detail::set_interrupt_check(raise_pending_signal);
    bind_groups(native);
    bind_collectives(native);
    bind_replica(native);
  });
}

}  // namespace rushlight::python
