#include "operators.h"

#include <cstring>
#include <string>
#include <unordered_map>

#include "claims.h"
#include "module.h"
#include "overrides.h"
#include "parser.h"
#include "rushlight/binding.h"
#include "rushlight/streams.h"
#include "streams.h"
#include "tensor_object.h"

namespace rushlight::python {
namespace {

/// What an override is told was called. Looking it up by name could find a program's own wrapper.
std::unordered_map<const Callable*, nb::handle> public_forms;

/// Null if the argument is not a tensor, or is `out`.
const Tensor* tensor_argument(const Overload& overload, const Call& call, std::size_t index) {
  const ParameterType type = overload.parameters[index].type;
  const Argument& argument = call.arguments[index];
  if (type == ParameterType::Tensor) return argument.Tensor;
  if (type == ParameterType::Operand && argument.Operand.is_tensor()) {
    return &argument.Operand.tensor();
  }
  if (type == ParameterType::OptionalTensor) return argument.OptionalTensor.operator->();
  if (type == ParameterType::OptionalOperand && argument.OptionalOperand &&
      argument.OptionalOperand->is_tensor()) {
    return &argument.OptionalOperand->tensor();
  }
  return nullptr;
}

/// In-place functions, such as `relu_`, are known by their names.
bool writes_first_argument(const Callable& callable) {
  return callable.access == Access::InPlaceMethod || std::string_view(callable.name).ends_with('_');
}

std::vector<Use> uses_of(const Callable& callable, const Overload& overload, const Call& call) {
  std::vector<Use> uses;
  const auto add = [&](const Tensor* tensor, bool is_written) {
    if (tensor == nullptr || !tensor->defined()) return;
    uses.reserve(overload.parameters.size());
    uses.push_back({tensor, is_written});
  };
  for (std::size_t i = 0; i < overload.parameters.size(); ++i) {
    const Parameter& parameter = overload.parameters[i];
    const bool is_written = i == 0 && writes_first_argument(callable);
    if (parameter.type != ParameterType::Tensors) {
      add(tensor_argument(overload, call, i), is_written);
      continue;
    }
    for (const Tensor& tensor : call.arguments[i].Tensors)
      add(&tensor, is_written || parameter.name == "out");
  }
  for (const Tensor* output : call.outputs) add(output, true);
  return uses;
}

/// A tensor's second handle calls the wrapper hooks, which wait for the interpreter's lock. Holding
/// one of each tensor lets the library copy handles freely.
void run_without_gil(void (*run)(Call&), Call& call, Uses uses) {
  for (std::size_t i = 0; i < uses.size(); ++i) {
    if (detail::use_count(*uses[i].tensor) > 1) continue;
    const Tensor held = *uses[i].tensor;  // NOLINT(performance-unnecessary-copy-initialization)
    return run_without_gil(run, call, uses.slice(i + 1));
  }
  without_gil([&] { run(call); });
}

/// A factory's `out` decides its dtype and device, so a keyword that says otherwise is a mistake.
void check_options_agree(const char* name, const TensorOptions& options, const Tensor& out) {
  const auto differs = [&](const char* what, std::string_view given, std::string_view actual) {
    return std::string(name) + ": " + what + " is " + std::string(given) + ", but out has " +
           std::string(actual);
  };
  if (options.requires_grad() && !out.requires_grad())
    throw Error(differs("requires_grad", "True", "False"));
  if (const auto dtype = options.dtype_opt(); dtype && dtype != out.dtype()) {
    throw DTypeError(differs("dtype", to_string(*dtype), to_string(out.dtype())));
  }
  const std::optional<Device> device = options.device_opt();
  if (!device) return;
  const bool both_indexed = device->has_index() && out.device().has_index();
  if (both_indexed ? *device != out.device() : device->type() != out.device().type()) {
    throw DeviceError(differs("device", device->str(), out.device().str()));
  }
}

nb::object tuple_of(std::vector<Tensor>& tensors) {
  nb::object tuple = checked(PyTuple_New(std::ssize(tensors)));
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, wrap(std::move(tensors[i])).release().ptr());
  }
  return tuple;
}

nb::object result_of(const Overload& overload, Parser& parser) {
  Call& call = parser.call();
  if (overload.returns != Returns::Tensors) {
    return overload.returns == Returns::List ? tuple_of(call.list) : nb::bool_(call.truth);
  }
  const auto result = [&](std::size_t index) -> nb::object {
    if (call.outputs[0] != nullptr) return nb::borrow(parser.output(index));
    return call.results[index].defined() ? wrap(std::move(call.results[index])) : nb::none();
  };
  const ResultTuple* layout = overload.result_tuple;
  if (layout == nullptr) return result(0);
  nb::object tuple = checked(PyStructSequence_New(static_cast<PyTypeObject*>(layout->type)));
  for (std::size_t i = 0; i < layout->fields.size(); ++i) {
    PyStructSequence_SetItem(tuple.ptr(), i, result(i).release().ptr());
  }
  return tuple;
}

PyObject* get_property(PyObject* self, void* callable) noexcept {
  return call_operator(self, nullptr, 0, nullptr, *static_cast<const Callable*>(callable));
}

void add_result_tuple(nb::module_& module, ResultTuple& layout) {
  // Overloads share one type.
  const nb::module_ types = module.def_submodule("return_types");
  const char* name = std::strrchr(layout.name, '.') + 1;
  if (nb::hasattr(types, name)) {
    layout.type = nb::object(types.attr(name)).release().ptr();
    return;
  }
  std::vector<PyStructSequence_Field> fields(layout.fields.size() + 1);
  for (std::size_t i = 0; i < layout.fields.size(); ++i) fields[i].name = layout.fields[i];
  PyStructSequence_Desc description = {layout.name, nullptr, fields.data(),
                                       static_cast<int>(layout.fields.size())};
  nb::object type = checked(reinterpret_cast<PyObject*>(PyStructSequence_NewType(&description)));
  types.attr(name) = type;
  layout.type = type.release().ptr();
}

// CPython keeps pointers to the definitions made below, so they are never freed.

PyMethodDef* define_method(const char* name, const Binding& binding) {
  // The detour over a plain function type tells the compiler that the cast is meant.
  const auto entry = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(binding.entry));
  return new PyMethodDef{name, entry, METH_FASTCALL | METH_KEYWORDS, binding.callable->doc};
}

nb::object add_function(nb::module_& module, const Binding& binding) {
  const std::string space = binding.module;
  const std::size_t dot = std::string_view(binding.callable->name).find('.');
  const char* name = binding.callable->name + (dot == std::string_view::npos ? 0 : dot + 1);
  // Pickles find a function by this module, and a private space has no public one.
  const std::string parent = space.starts_with('_') ? "rushlight._C." : "rushlight.";
  const nb::str public_module((space == "functions" ? "rushlight" : parent + space).c_str());
  nb::object function =
      checked(PyCFunction_NewEx(define_method(name, binding), nullptr, public_module.ptr()));
  module.def_submodule(space.c_str()).attr(name) = function;
  return function;
}

nb::object make_member(const Binding& binding) {
  const Callable& callable = *binding.callable;
  if (callable.access != Access::Property) {
    return checked(PyDescr_NewMethod(tensor_type, define_method(callable.name, binding)));
  }
  auto* definition = new PyGetSetDef{callable.name, get_property, nullptr, callable.doc,
                                     const_cast<Callable*>(&callable)};
  return checked(PyDescr_NewGetSet(tensor_type, definition));
}

void add_binding(nb::module_& module, const Binding& binding) {
  for (const Overload& overload : binding.callable->overloads) {
    ResultTuple* layout = overload.result_tuple;
    if (layout != nullptr && layout->type == nullptr) add_result_tuple(module, *layout);
  }
  const Access access = binding.callable->access;
  nb::object form =
      access == Access::Function ? add_function(module, binding) : make_member(binding);
  if (access != Access::Function) nb::setattr(tensor_type, binding.callable->name, form);
  if (access == Access::Property) form = form.attr("__get__");
  public_forms[binding.callable] = form.release();
}

}  // namespace

PyObject* call_operator(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                        PyObject* keywords, const Callable& callable) noexcept {
  return guarded([&] {
    const Objects arguments = all_arguments(values, positional, keywords);
    if (is_overridden(self, arguments)) {
      return call_override(public_forms.at(&callable), self, arguments, keywords);
    }
    const GivenArguments given = {self, values, static_cast<std::size_t>(positional), keywords};
    Parser parser(given);
    const Overload& overload = parser.parse(callable);
    Call& call = parser.call();

    const Tensor* out = call.outputs[0];
    if (out != nullptr) check_options_agree(callable.name, call.options, *out);
    if (out != nullptr && parser.wants_pinned() && !is_pinned(*out))
      throw Error(std::string(callable.name) + ": pin_memory is True, but out is not pinned");
    const auto run = out != nullptr ? overload.run_out : overload.run;
    if (overload.is_view || callable.access == Access::Property ||
        (parser.is_small() && !Claim::any())) {
      run(call);
    } else {
      const std::vector<Use> uses = uses_of(callable, overload, call);
      const Claim claim(uses);
      parser.is_small() ? run(call) : run_without_gil(run, call, uses);
    }
    if (parser.wants_pinned() && out == nullptr)
      call.results[0] = pin_new_tensor(callable.name, call.results[0]);
    if (callable.access == Access::InPlaceMethod) return nb::borrow(self);
    return result_of(overload, parser);
  });
}

void bind_operators(nb::module_& module) {
  for (const std::span<const Binding> family : operator_bindings()) {
    for (const Binding& binding : family) add_binding(module, binding);
  }
}

}  // namespace rushlight::python
