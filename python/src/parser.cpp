#include "parser.h"

#include <algorithm>
#include <iterator>
#include <memory>

#include "containers.h"
#include "generator.h"
#include "gil.h"
#include "numbers.h"
#include "rushlight/binding.h"
#include "types.h"

namespace rushlight::python {
namespace {

using Type = ParameterType;

std::string_view keyword_at(PyObject* keywords, std::size_t index) {
  return as_text(PyTuple_GET_ITEM(keywords, index)).value_or("");
}

std::optional<bool> as_flag(PyObject* object) {
  return PyBool_Check(object) ? std::optional(object == Py_True) : std::nullopt;
}

std::optional<double> as_real(PyObject* object) {
  const std::optional<Scalar> number = as_scalar(object);
  if (!number || number->kind() == NumberKind::Complex) return std::nullopt;
  return number->toDouble();
}

/// Other names for parameters, mostly NumPy's, which PyTorch accepts as well.
std::string_view usual_name(std::string_view keyword) {
  if (keyword == "axis") return "dim";
  if (keyword == "split_size_or_sections") return "split_size";
  if (keyword == "keepdims") return "keepdim";
  if (keyword == "self" || keyword == "tensor") return "input";
  if (keyword == "x" || keyword == "a" || keyword == "x1") return "input";
  return keyword == "x2" ? "other" : keyword;
}

std::size_t find_parameter(const Overload& overload, std::string_view name) {
  const auto found = std::ranges::find(overload.parameters, name, &Parameter::name);
  return found - overload.parameters.begin();
}

template <class Stored, class Value>
bool store(Argument& argument, const std::optional<Value>& value) {
  if (value) std::construct_at(&argument, Stored(*value));
  return value.has_value();
}

bool store_list(Argument& argument, Type type, const std::optional<IntArrayRef>& list) {
  return type == Type::IntList ? store<IntArrayRef>(argument, list)
                               : store<OptionalIntArrayRef>(argument, list);
}

template <class Optional>
bool store_optional(Argument& argument, const Optional& value) {
  std::construct_at(&argument, value);
  return value.has_value();
}

}  // namespace

const Overload& Parser::parse(const Callable& callable) {
  const detail::ErrorContext context(callable.name);
  for (const Overload& overload : callable.overloads) {
    trying_ = &overload;
    if (match(overload)) return overload;
    call_.options = {};
  }
  throw_mismatch(callable);
}

bool Parser::match(const Overload& overload) {
  const std::size_t count = overload.parameters.size();
  const std::size_t first = given_.self == nullptr ? 0 : 1;
  const bool spread = first + given_.positional > overload.positional;
  if (spread && !overload.variadic) return reject(Problem::TooMany, first);

  PyObject* objects[kMaxParameters];
  const std::size_t placed = spread ? overload.positional : first + given_.positional;
  for (std::size_t i = 0; i < count; ++i) {
    objects[i] = i < first ? given_.self : i < placed ? given_.values[i - first] : nullptr;
  }
  if (given_.keywords != nullptr && !place_keywords(overload, objects)) return false;

  for (std::size_t i = 0; i < count; ++i) {
    const Parameter& parameter = overload.parameters[i];
    if (objects[i] == nullptr) {
      if (parameter.is_required) return reject(Problem::Missing, i);
      std::construct_at(&call_.arguments[i], parameter.fallback);
    } else if (spread && i + 1 == placed) {
      const std::span<PyObject* const> items(given_.values, given_.positional);
      if (!convert_spread(call_.arguments[i], parameter.type, items.subspan(i - first)))
        return reject(Problem::WrongType, i);
    } else if (!convert(overload, i, objects[i])) {
      return reject(Problem::WrongType, i, objects[i]);
    }
  }
  return true;
}

bool Parser::place_keywords(const Overload& overload, PyObject** objects) {
  const std::size_t count = overload.parameters.size();
  for (std::size_t k = 0; k < given_.keyword_count(); ++k) {
    const std::string_view keyword = keyword_at(given_.keywords, k);
    std::size_t index = find_parameter(overload, keyword);
    if (index == count) index = find_parameter(overload, usual_name(keyword));
    if (index == count) return reject(Problem::UnknownKeyword, k);
    if (objects[index] != nullptr) return reject(Problem::Repeated, index);
    objects[index] = given_.values[given_.positional + k];
  }
  return true;
}

// Most arguments are tensors, so their path is kept short enough to be inlined.
inline bool Parser::convert(const Overload& overload, std::size_t index, PyObject* object) {
  Argument& argument = call_.arguments[index];
  const Type type = overload.parameters[index].type;
  if (type == Type::Tensor && is_tensor(object)) {
    std::construct_at(&argument, &read_tensor(object));
    return true;
  }
  if (type == Type::Operand && is_tensor(object)) {
    std::construct_at(&argument, Operand(read_tensor(object)));
    return true;
  }
  if (type == Type::Out) return object == Py_None || convert_outputs(overload, object);
  if (type == Type::Tensors && overload.variadic && is_tensor(object)) {
    return convert_spread(argument, type, {&object, 1});
  }
  return convert_value(argument, type, object);
}

bool Parser::convert_value(Argument& argument, Type type, PyObject* object) {
  switch (type) {
    case Type::Tensor: return false;
    case Type::Operand: return store<Operand>(argument, as_number(object));
    case Type::Scalar: return store<Scalar>(argument, as_scalar(object));
    case Type::Bool: return store<bool>(argument, as_flag(object));
    case Type::Int: return store<std::int64_t>(argument, read_integer(object));
    case Type::Float: return store<double>(argument, as_real(object));
    case Type::String: return store<std::string_view>(argument, as_text(object));
    case Type::IntList: return store_list(argument, type, read_list(object));
    case Type::DType: return store<ScalarType>(argument, as_dtype(object));
    case Type::Tensors:
      return is_tuple_or_list(object) &&
             store<TensorList>(argument, read_tensors(items_of(object)));
    default: return convert_optional(argument, type, object) || object == Py_None;
  }
}

/// Stores "none" and returns false for None, as for any other object of the wrong type.
bool Parser::convert_optional(Argument& argument, Type type, PyObject* object) {
  switch (type) {
    case Type::OptionalTensor:
      return store_optional(argument,
                            is_tensor(object) ? read_tensor(object) : OptionalRef<Tensor>());
    case Type::OptionalOperand: return store_optional(argument, read_operand(object));
    case Type::OptionalScalar: return store_optional(argument, as_scalar(object));
    case Type::OptionalBool: return store_optional(argument, as_flag(object));
    case Type::OptionalInt: return store_optional(argument, read_integer(object));
    case Type::OptionalFloat: return store_optional(argument, as_real(object));
    case Type::OptionalString: return store_optional(argument, as_text(object));
    case Type::OptionalFloatList: return store_optional(argument, read_reals(object));
    case Type::OptionalDType: return store_optional(argument, as_dtype(object));
    case Type::OptionalDevice: return store_optional(argument, read_device(object));
    case Type::OptionalMemoryFormat: return store_optional(argument, as_memory_format(object));
    case Type::OptionalLayout: return store_optional(argument, as_layout(object));
    case Type::OptionalGenerator: return store_optional(argument, as_generator(object));
    case Type::OptionalIntList:
      std::construct_at(&argument, OptionalIntArrayRef());
      return object != Py_None && store_list(argument, type, read_list(object));
    default: return object != Py_None && convert_options(type, object);
  }
}

bool Parser::convert_spread(Argument& argument, Type type, std::span<PyObject* const> items) {
  return type == Type::Tensors ? store<TensorList>(argument, read_tensors(items))
                               : store_list(argument, type, read_list(items));
}

bool Parser::convert_options(Type type, PyObject* object) {
  TensorOptions& options = call_.options;
  switch (type) {
    case Type::OptionsDType:
      options = options.dtype(as_dtype(object));
      return options.dtype_opt().has_value();
    case Type::OptionsDevice:
      options = options.device(read_device(object));
      return options.device_opt().has_value();
    case Type::OptionsLayout:
      options = options.layout(as_layout(object));
      return options.layout_opt().has_value();
    case Type::RequiresGrad:
      options = options.requires_grad(object == Py_True);
      return PyBool_Check(object);
    default: wants_pinned_ = object == Py_True; return PyBool_Check(object);
  }
}

bool Parser::convert_outputs(const Overload& overload, PyObject* object) {
  std::span<PyObject* const> items(&object, 1);
  if (overload.result_tuple != nullptr) {
    if (!is_tuple_or_list(object)) return false;
    // Another thread could empty a list while the operator runs.
    out_ = checked(PySequence_Tuple(object));
    items = items_of(out_);
    if (items.size() != overload.result_tuple->fields.size()) return false;
  }
  if (!std::ranges::all_of(items, is_tensor)) return false;
  for (std::size_t i = 0; i < items.size(); ++i) {
    outputs_[i] = items[i];
    call_.outputs[i] = &read_tensor(items[i]);
  }
  return true;
}

const Tensor& Parser::read_tensor(PyObject* object) {
  const Tensor& tensor = unwrap(object);
  has_tensor_ = true;
  has_large_ |= !is_small_cpu(tensor);
  return tensor;
}

std::optional<std::int64_t> Parser::read_integer(PyObject* object) {
  const std::optional<std::int64_t> value = as_integer(object);
  has_large_ |= value > kFewElements;
  return value;
}

std::optional<Device> Parser::read_device(PyObject* object) {
  const std::optional<Device> device = as_device(object);
  has_large_ |= device && !device->is_cpu();
  return device;
}

std::optional<IntArrayRef> Parser::read_list(PyObject* object) {
  if (PyTuple_Check(object)) return read_list(items_of(object));
  // An element's `__index__` could change a list while it is being read.
  if (PyList_Check(object)) return read_list(items_of(checked(PyList_AsTuple(object))));
  return read_list({&object, 1});
}

std::optional<IntArrayRef> Parser::read_list(std::span<PyObject* const> items) {
  std::int64_t* values = integers_ + integers_used_;
  if (items.size() <= std::size(integers_) - integers_used_) {
    integers_used_ += items.size();
  } else {
    values = long_lists_.emplace_front(items.size()).data();
  }
  double product = 1;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const std::optional<std::int64_t> value = as_integer(items[i]);
    if (!value) return std::nullopt;
    values[i] = *value;
    product *= static_cast<double>(std::max<std::int64_t>(*value, 1));
  }
  has_large_ |= product > kFewElements;
  return IntArrayRef(values, items.size());
}

std::optional<ArrayRef<double>> Parser::read_reals(PyObject* object) {
  if (!is_tuple_or_list(object)) return std::nullopt;
  const nb::object items = checked(PySequence_Tuple(object));
  std::vector<double>& values = real_lists_.emplace_front();
  for (PyObject* item : items_of(items)) {
    const std::optional<double> value = as_real(item);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

std::optional<TensorList> Parser::read_tensors(std::span<PyObject* const> items) {
  if (!std::ranges::all_of(items, is_tensor)) return std::nullopt;
  std::vector<Tensor>& tensors = tensor_lists_.emplace_front();
  tensors.reserve(items.size());
  std::int64_t elements = 0;
  for (PyObject* item : items) {
    tensors.push_back(read_tensor(item));
    elements += std::min(tensors.back().numel(), kFewElements);
  }
  has_large_ |= elements > kFewElements;
  return tensors;
}

std::optional<Operand> Parser::read_operand(PyObject* object) {
  return is_tensor(object) ? Operand(read_tensor(object)) : as_operand(object);
}

bool Parser::reject(Problem problem, std::size_t index, PyObject* culprit) {
  const bool reached_values = problem == Problem::Missing || problem == Problem::WrongType;
  const std::size_t progress = reached_values ? 2 + index : 1;
  if (progress > closest_.progress) closest_ = {progress, trying_, problem, index, culprit};
  return false;
}

}  // namespace rushlight::python
