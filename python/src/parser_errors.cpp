// What the parser says of a call that fits no overload.

#include <algorithm>
#include <string>

#include "containers.h"
#include "parser.h"
#include "tensor_object.h"

namespace rushlight::python {
namespace {

using Type = ParameterType;

const char* description_of(Type type) {
  switch (type) {
    case Type::Tensor:
    case Type::OptionalTensor: return "a tensor";
    case Type::Tensors: return "a tuple of tensors";
    case Type::Operand:
    case Type::OptionalOperand: return "a tensor or a number";
    case Type::Scalar:
    case Type::OptionalScalar: return "a number";
    case Type::Float:
    case Type::OptionalFloat: return "a float";
    case Type::OptionalFloatList: return "a tuple of floats";
    case Type::String:
    case Type::OptionalString: return "a str";
    case Type::OptionalMemoryFormat: return "a memory format";
    case Type::OptionalGenerator: return "a Generator";
    case Type::Int:
    case Type::OptionalInt: return "an int";
    case Type::IntList:
    case Type::OptionalIntList: return "an int or a tuple of ints";
    case Type::DType:
    case Type::OptionalDType:
    case Type::OptionsDType: return "a dtype";
    case Type::OptionalDevice:
    case Type::OptionsDevice: return "a device";
    case Type::OptionalLayout:
    case Type::OptionsLayout: return "a layout";
    case Type::Bool:
    case Type::OptionalBool:
    case Type::RequiresGrad:
    case Type::PinMemory: return "a bool";
    case Type::Out: return "one tensor for each result";
  }
  return "";
}

std::string describe_item(PyObject* object) {
  // This is why one that looks like a number may not be taken for one.
  const bool has_grad =
      is_tensor(object) && unwrap(object).dim() == 0 && unwrap(object).requires_grad();
  return name_of_type(object) + (has_grad ? " that requires grad" : "");
}

std::string describe_value(PyObject* object) {
  if (!is_tuple_or_list(object)) return describe_item(object);
  constexpr std::size_t kShown = 8;
  const std::span<PyObject* const> items = items_of(object);
  std::string text;
  for (PyObject* item : items.first(std::min(items.size(), kShown))) {
    text += (text.empty() ? "" : ", ") + describe_item(item);
  }
  return name_of_type(object) + "[" + text + (items.size() > kShown ? ", ...]" : "]");
}

/// With Python's escapes, since a keyword that comes from a dict may be any text.
std::string shown_keyword(PyObject* keywords, std::size_t index) {
  const std::string quoted =
      nb::str(checked(PyUnicode_Type.tp_repr(PyTuple_GET_ITEM(keywords, index)))).c_str();
  return quoted.substr(1, quoted.size() - 2);
}

std::string describe_given(const GivenArguments& given) {
  std::string text;
  for (std::size_t i = 0; i < given.positional + given.keyword_count(); ++i) {
    if (i > 0) text += ", ";
    if (i >= given.positional) text += shown_keyword(given.keywords, i - given.positional) + '=';
    text += describe_value(given.values[i]);
  }
  return text;
}

}  // namespace

std::string Parser::describe_problem() const {
  const auto& [progress, overload, problem, index, culprit] = closest_;
  if (problem == Problem::TooMany) {
    return "takes at most " + std::to_string(overload->positional - index) +
           " positional arguments; got " + std::to_string(given_.positional);
  }
  if (problem == Problem::UnknownKeyword) {
    return "got an unexpected keyword argument '" + shown_keyword(given_.keywords, index) + "'";
  }
  const Parameter& parameter = overload->parameters[index];
  const std::string argument = "argument '" + std::string(parameter.name) + "'";
  if (problem == Problem::Repeated) return "got multiple values for " + argument;
  if (problem == Problem::Missing) return "is missing the " + argument;
  return argument + " must be " + description_of(parameter.type) +
         (culprit == nullptr ? "" : ", not " + describe_value(culprit));
}

void Parser::throw_mismatch(const Callable& callable) const {
  std::string message = std::string(callable.name) + "() " + describe_problem();
  message += "\n  given: (" + describe_given(given_) + ")\n  accepted:\n    ";
  const std::string_view doc = callable.doc;
  for (const char letter : doc.substr(0, doc.find("\n\n"))) {
    message += letter;
    if (letter == '\n') message += "    ";
  }
  throw TypeError(message);
}

}  // namespace rushlight::python
