// Gradients: the tensor's members, the graph's nodes, and Python functions called from the engine.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>

#include "autograd.h"
#include "claims.h"
#include "module.h"
#include "overrides.h"
#include "rushlight/function.h"
#include "rushlight/graph_hooks.h"
#include "rushlight/traced_reads.h"
#include "tensor_object.h"

namespace rushlight::python {
namespace {

using namespace nb::literals;
using autograd::tensor_list;

/// None stands for an undefined tensor.
nb::object to_python(const Tensor& tensor) { return tensor.defined() ? wrap(tensor) : nb::none(); }

nb::tuple to_python(const tensor_list& tensors) {
  nb::list items;
  for (const Tensor& tensor : tensors) items.append(to_python(tensor));
  return nb::tuple(items);
}

Tensor to_tensor(nb::handle object, const char* role) {
  if (object.is_none()) return {};
  if (is_tensor(object)) return unwrap(object);
  throw TypeError(std::string(role) + " is of type " + name_of_type(object) +
                  "; expected a Tensor or None");
}

/// From None, one tensor, or any iterable of tensors and Nones.
tensor_list to_tensors(nb::handle object, const char* role) {
  if (object.is_none()) return {};
  if (is_tensor(object)) return {unwrap(object)};
  tensor_list tensors;
  for (const nb::handle item : object) tensors.push_back(to_tensor(item, role));
  return tensors;
}

/// A Python function that the graph keeps. All copies share one reference, which any thread may
/// drop.
class Callback {
 public:
  explicit Callback(nb::callable function) : function_(function.release().ptr(), release_object) {}

  PyObject* object() const { return function_.get(); }
  /// Copies share one reference, as those in a compiled function's graph do.
  bool is_sole_owner() const { return function_.use_count() == 1; }

  /// As a hook.
  Tensor operator()(const Tensor& gradient) const {
    const Reentry reentry;
    return to_tensor(call_python(object(), to_python(gradient)), "a hook's result");
  }

  /// As a custom function's backward pass.
  tensor_list operator()(const tensor_list& gradients, const tensor_list& saved) const {
    const Reentry reentry;
    return to_tensors(call_python(object(), to_python(gradients), to_python(saved)), "a gradient");
  }

 private:
  std::shared_ptr<PyObject> function_;
};

struct RemovableHandle {
  detail::RemoveHook remove;
};

template <bool kAfter>
RemovableHandle register_node_hook(autograd::Node& node, nb::callable hook) {
  const auto run = [callback = Callback(std::move(hook))](const tensor_list& shown,
                                                          const tensor_list& incoming) {
    const Reentry reentry;
    const nb::handle function = callback.object();
    const nb::object result = kAfter ? call_python(function, to_python(shown), to_python(incoming))
                                     : call_python(function, to_python(shown));
    return result.is_none() ? std::nullopt : std::optional(to_tensors(result, "a hook's result"));
  };
  return {detail::add_node_hook(node, run, kAfter)};
}

/// A Python function that gives the values, and whether they are intact.
struct PackedByPython final : detail::PackedTensor {
  explicit PackedByPython(nb::callable function) : restore(std::move(function)) {}

  detail::Unpacked unpack() const override {
    const NoGradGuard unrecorded;
    const Reentry reentry;
    const nb::object result = call_python(restore.object());
    return {to_tensor(nb::object(result[0]), "an unpacked value"), nb::cast<bool>(result[1])};
  }

  Callback restore;
};

/// Hands each tensor to `autograd.graph`, which knows the calling thread's hooks.
struct PythonPacker final : detail::Packer {
  std::shared_ptr<detail::PackedTensor> pack(const Tensor& values) const override {
    const Reentry reentry;
    const nb::object keep = nb::module_::import_("rushlight.autograd.graph").attr("_keep");
    return std::make_shared<PackedByPython>(
        nb::cast<nb::callable>(call_python(keep, wrap(values))));
  }
};

template <class Work>
auto run_pass(std::initializer_list<TensorList> arguments, const Work& work) {
  std::vector<Use> uses;
  for (const TensorList tensors : arguments) append_reads(uses, tensors);
  const Claim claim(uses, Claim::Kind::Pass);
  return without_gil(work);
}

void backward(nb::handle tensors, nb::handle gradients, std::optional<bool> retain_graph,
              bool create_graph, nb::handle inputs) {
  const tensor_list roots = to_tensors(tensors, "backward: an output");
  const tensor_list given = to_tensors(gradients, "backward: a gradient");
  const tensor_list targets = to_tensors(inputs, "backward: an input");
  if (targets.empty() && !inputs.is_none())
    throw Error("backward: inputs is empty; expected tensors, or None");
  run_pass({roots, given, targets},
           [&] { autograd::backward(roots, given, retain_graph, create_graph, targets); });
}

nb::tuple grad(nb::handle outputs, nb::handle inputs, nb::handle gradients,
               std::optional<bool> retain_graph, bool create_graph, bool allow_unused) {
  const tensor_list roots = to_tensors(outputs, "autograd.grad: an output");
  const tensor_list targets = to_tensors(inputs, "autograd.grad: an input");
  const tensor_list given = to_tensors(gradients, "autograd.grad: a gradient");
  return to_python(run_pass({roots, given, targets}, [&] {
    return autograd::grad(roots, targets, given, retain_graph, create_graph, allow_unused);
  }));
}

nb::tuple record_custom(const std::string& name, nb::callable backward_pass, nb::handle inputs,
                        const nb::tuple& outputs, nb::handle saved, nb::handle dirty,
                        nb::handle non_differentiable, bool materialize_grads) {
  const detail::CustomForward forward = {
      .inputs = to_tensors(inputs, "an input"),
      .outputs = to_tensors(outputs, "an output"),
      .saved = to_tensors(saved, "save_for_backward: an argument"),
      .dirty = to_tensors(dirty, "mark_dirty: an argument"),
      .non_differentiable = to_tensors(non_differentiable, "mark_non_differentiable: an argument"),
      .materialize_grads = materialize_grads};
  nb::list results;
  for (Tensor& result : detail::record_custom(name, forward, Callback(std::move(backward_pass)))) {
    // Each stands in for an output, whose subclass it keeps.
    PyObject* output = outputs[results.size()].ptr();
    PyTypeObject* type = class_overrides(output) ? Py_TYPE(output) : tensor_type;
    results.append(result.defined() ? wrap(std::move(result), type) : nb::none());
  }
  return nb::tuple(results);
}

nb::object grad_fn(const Tensor& self) {
  const autograd::Node* node = self.grad_fn();
  return node == nullptr
             ? nb::none()
             : nb::cast(std::const_pointer_cast<autograd::Node>(node->shared_from_this()));
}

nb::tuple next_functions(const autograd::Node& node) {
  nb::list pairs;
  for (const autograd::Edge& edge : node.next_edges())
    pairs.append(nb::make_tuple(edge.function, edge.input_nr));
  return nb::tuple(pairs);
}

void set_grad(const Tensor& self, nb::handle object) {
  const Tensor gradient = to_tensor(object, "grad");
  // Passes can reach it from now on, which a call that is resizing it would not know.
  work_on({gradient.defined() ? reads(gradient) : Use()}, /*is_small=*/true,
          [&] { self.set_grad(gradient); });
}

void bind_tensor_members() {
  def_property(
      "requires_grad",
      [](const Tensor& self) {
        detail::note_form_read(self);
        return self.requires_grad();
      },
      [](const Tensor& self, bool wanted) { self.requires_grad_(wanted); },
      "Whether operations on the tensor are recorded for `backward`.");
  def_property(
      "grad", [](const Tensor& self) { return to_python(self.grad()); }, set_grad,
      "What `backward` has collected, or None.");
  def_property("data", &Tensor::data, &Tensor::set_data, "The same memory, unnoticed by autograd.");
  def_property("grad_fn", grad_fn, "The recorded operation that gave the tensor, or None.");
  def_property("is_leaf", &Tensor::is_leaf, "Whether the tensor has no `grad_fn`.");
  def_property("retains_grad", &Tensor::retains_grad,
               "Whether `retain_grad` was called on a non-leaf.");
  def_method(
      "requires_grad_", [](const Tensor& self, bool wanted) { return self.requires_grad_(wanted); },
      "requires_grad"_a = true, "Sets `requires_grad` and returns the tensor.");
  def_method(
      "detach_", [](const Tensor& self) { return self.detach_(); },
      "Cuts the tensor off from the graph.");
  def_method("retain_grad", &Tensor::retain_grad,
             "Makes `backward` fill `grad` for a non-leaf too.");
  def_method("backward", backward, "gradient"_a = nb::none(), "retain_graph"_a = nb::none(),
             "create_graph"_a = false, "inputs"_a = nb::none(),
             "Adds the tensor's gradient to the `grad` of each leaf; see `autograd.backward`.");
  def_method(
      "register_hook",
      [](const Tensor& self, nb::callable hook) {
        return RemovableHandle{detail::add_gradient_hook(self, Callback(std::move(hook)), false)};
      },
      "hook"_a,
      "Calls `hook` with the tensor's gradient; a tensor that it returns is used instead.");
}

}  // namespace

int visit_callbacks(const Tensor& tensor, visitproc visit, void* argument) {
  struct Visitor : detail::CallbackVisitor {
    Visitor(visitproc collector, void* state) : report(collector), argument(state) {}
    void visit(const autograd::Hook& hook) override { see(hook.target<Callback>()); }
    void visit(const detail::CustomBackward& pass) override { see(pass.target<Callback>()); }
    void see(const Callback* callback) {
      if (callback != nullptr && callback->is_sole_owner() && status == 0)
        status = report(callback->object(), argument);
    }

    visitproc report;
    void* argument;
    int status = 0;
  } visitor(visit, argument);
  // Work without the lock may come to share a callback between two of the collector's passes,
  // which would then take it for garbage. Reporting none only puts off freeing a cycle.
  if (tensor.defined() && !ReleasedGil::anywhere()) detail::visit_owned_callbacks(tensor, visitor);
  return visitor.status;
}

void bind_autograd(nb::module_& module) {
  nb::class_<autograd::Node>(module, "Node", "One recorded operation.")
      .def("name", &autograd::Node::name)
      .def_prop_ro("next_functions", next_functions,
                   "For each input, its node or None, and which output of it.")
      .def("register_prehook", register_node_hook<false>, "fn"_a,
           "Calls `fn(grad_outputs)` before the node's derivative. A result replaces those.")
      .def("register_hook", register_node_hook<true>, "fn"_a,
           "Calls `fn(grad_inputs, grad_outputs)` after it. A result replaces `grad_inputs`.")
      .def("__repr__", [](const autograd::Node& node) { return "<" + node.name() + ">"; });
  nb::class_<RemovableHandle>(module, "RemovableHandle",
                              "Removes a hook, also at the end of a `with`.")
      .def("remove", [](const RemovableHandle& self) { self.remove(); })
      .def("__enter__", [](nb::handle self) { return self; })
      .def("__exit__", [](const RemovableHandle& self, const nb::args&) { self.remove(); });

  bind_tensor_members();
  module.def("is_grad_enabled", &GradMode::is_enabled, "Whether this thread records operations.");
  module.def("_set_grad_enabled", &GradMode::set_enabled);
  module.def("_backward", backward, "tensors"_a, "gradients"_a.none(), "retain_graph"_a.none(),
             "create_graph"_a, "inputs"_a.none());
  module.def("_grad", grad, "outputs"_a, "inputs"_a, "gradients"_a.none(), "retain_graph"_a.none(),
             "create_graph"_a, "allow_unused"_a);
  module.def("_add_hook_after_collection", [](const Tensor& tensor, nb::callable hook) {
    return RemovableHandle{detail::add_gradient_hook(tensor, Callback(std::move(hook)), true)};
  });
  module.def("_record_custom", record_custom);
  module.def("_pack_saved_tensors", [](bool enabled) {
    static const PythonPacker packer;
    detail::set_packer(enabled ? &packer : nullptr);
  });
}

}  // namespace rushlight::python
