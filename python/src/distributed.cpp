// The calls of rushlight/distributed.h, which get their public form in rushlight/distributed.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "claims.h"
#include "module.h"
#include "rushlight/distributed_binding.h"
#include "rushlight/nn/parallel.h"
#include "tensor_object.h"

namespace rushlight::python {
namespace {

namespace dist = distributed;
using namespace nb::literals;
using nn::parallel::detail::Replica;
/// The type in which Python passes a parameter of type `T`, and the way back.
template <class T>
struct Passed {
  using Type = T;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it lasts as long as the call.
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

void append_use(std::vector<Use>& uses, const Tensor& tensor, bool is_written) {
  uses.push_back({&tensor, is_written});
}
void append_use(std::vector<Use>& uses, const std::vector<Tensor>& tensors, bool is_written) {
  for (const Tensor& tensor : tensors) append_use(uses, tensor, is_written);
}
void append_use(std::vector<Use>& /*uses*/, const auto& /*other*/, bool /*is_written*/) {}

/// Binds a function that writes the tensors at the position `kWritten`, and reads any others.
template <int kWritten = -1, class Result, class... Parameters>
void def(nb::module_& module, const char* name, Result (*function)(Parameters...),
         const auto&... names) {
  module.def(
      name,
      [=](const typename Passed<std::decay_t<Parameters>>::Type&... arguments) {
        std::vector<Use> uses;
        [[maybe_unused]] int position = 0;
        (append_use(uses, arguments, position++ == kWritten), ...);
        return without_gil(
            uses, [&] { return function(Passed<std::decay_t<Parameters>>::get(arguments)...); });
      },
      names...);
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
  const nb::class_<dist::ProcessGroup> group(module, "Group");

  def(module, "announced_position", dist::detail::announced_position);
  def(module, "position", dist::detail::position);
  def(module, "nccl_call_count", dist::detail::nccl_call_count);
  def(module, "is_mpi_available", dist::is_mpi_available);
  def(module, "is_nccl_available", dist::is_nccl_available);
  def(module, "init_process_group", dist::init_process_group);
  def(module, "destroy_process_group", dist::destroy_process_group);
  def(module, "new_group", dist::new_group, "ranks"_a, "options"_a, "use_local_synchronization"_a);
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

  def(module, "barrier", dist::barrier, "group"_a, "async_op"_a, "timeout"_a.none());
  def<0>(module, "broadcast", dist::broadcast, "tensor"_a, "src"_a, "group"_a, "async_op"_a);
  def<0>(module, "all_reduce", dist::all_reduce, "tensor"_a, "op"_a, "group"_a, "async_op"_a);
  def<0>(module, "reduce", dist::reduce, "tensor"_a, "dst"_a, "op"_a, "group"_a, "async_op"_a);
  def<0>(module, "reduce_scatter", dist::reduce_scatter, "output"_a, "input_list"_a, "op"_a,
         "group"_a, "async_op"_a);
  def<0>(module, "reduce_scatter_tensor", dist::reduce_scatter_tensor, "output"_a, "input"_a,
         "op"_a, "group"_a, "async_op"_a);
  def<0>(module, "all_gather", dist::all_gather, "tensor_list"_a, "tensor"_a, "group"_a,
         "async_op"_a);
  def<0>(module, "all_gather_into_tensor", dist::all_gather_into_tensor, "output_tensor"_a,
         "input_tensor"_a, "group"_a, "async_op"_a);
  def<1>(module, "gather", dist::gather, "tensor"_a, "gather_list"_a, "dst"_a, "group"_a,
         "async_op"_a);
  def<0>(module, "scatter", dist::scatter, "tensor"_a, "scatter_list"_a, "src"_a, "group"_a,
         "async_op"_a);
  def<0>(module, "all_to_all", dist::all_to_all, "output_tensor_list"_a, "input_tensor_list"_a,
         "group"_a, "async_op"_a);
  def<0>(module, "all_to_all_single", dist::all_to_all_single, "output"_a, "input"_a,
         "output_split_sizes"_a, "input_split_sizes"_a, "group"_a, "async_op"_a);
  def(module, "isend", dist::isend, "tensor"_a, "dst"_a, "group"_a, "tag"_a);
  def<0>(module, "irecv", dist::irecv, "tensor"_a, "src"_a.none(), "group"_a, "tag"_a);
  def(module, "send", dist::send, "tensor"_a, "dst"_a, "group"_a, "tag"_a);
  def<0>(module, "recv", dist::recv, "tensor"_a, "src"_a.none(), "group"_a, "tag"_a);
}

void bind_replica(nb::module_& module) {
  using Tensors = std::vector<Tensor>;
  nb::class_<Replica>(module, "Replica")
      .def("__init__",
           [](Replica* self, const Tensors& parameters, const Tensors& buffers,
              const dist::ProcessGroup& group, bool init_sync, double bucket_cap_mb,
              bool find_unused_parameters) {
             std::vector<Use> uses;
             append_use(uses, parameters, /*is_written=*/true);
             append_use(uses, buffers, /*is_written=*/true);
             without_gil(uses, [&] {
               new (self) Replica(parameters, buffers,
                                  {.process_group = group,
                                   .init_sync = init_sync,
                                   .bucket_cap_mb = bucket_cap_mb,
                                   .find_unused_parameters = find_unused_parameters});
             });
           })
      .def("before_forward",
           [](const Replica& self, const Tensors& buffers, bool synchronizes) {
             std::vector<Use> uses;
             append_use(uses, buffers, /*is_written=*/true);
             without_gil(uses, [&] { self.before_forward(buffers, synchronizes); });
           })
      .def("after_forward", [](const Replica& self, const Tensors& outputs, bool synchronizes) {
        self.after_forward(outputs, synchronizes);
      });
}

}  // namespace

void bind_distributed(nb::module_& module) {
  // On request, so that importing the package does not pay for it.
  module.def("_bind_distributed", [](nb::module_ native) {
    bind_groups(native);
    bind_collectives(native);
    bind_replica(native);
  });
}

}  // namespace rushlight::python
