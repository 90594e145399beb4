#pragma once

// Matches the arguments of a Python call to a signature, by PyTorch's conventions.

#include <forward_list>
#include <string>
#include <vector>

#include "errors.h"
#include "signature.h"

namespace rushlight::python {

/// A call's arguments, as the vectorcall protocol passes them.
struct GivenArguments {
  /// Null for a function.
  PyObject* self;
  /// The positional arguments, then the values of the keywords.
  PyObject* const* values;
  std::size_t positional;
  /// A tuple, or null.
  PyObject* keywords;

  std::size_t keyword_count() const { return keywords == nullptr ? 0 : PyTuple_GET_SIZE(keywords); }
};

class Parser {
 public:
  explicit Parser(const GivenArguments& given) : given_(given) {}

  /// Fills `call()` for the first overload that fits, or throws a TypeError that says what would.
  const Overload& parse(const Callable& callable);

  /// Whether the call works on small CPU tensors, and names no large size and no other device.
  bool is_small() const { return has_tensor_ && !has_large_; }

  /// Whether a factory was given `pin_memory=True`.
  bool wants_pinned() const { return wants_pinned_; }

  Call& call() { return call_; }
  /// The objects behind `Call::outputs`.
  nb::handle output(std::size_t index) const { return outputs_[index]; }

 private:
  enum class Problem : std::uint8_t { TooMany, UnknownKeyword, Repeated, Missing, WrongType };

  bool match(const Overload& overload);
  bool place_keywords(const Overload& overload, PyObject** objects);
  bool convert(const Overload& overload, std::size_t index, PyObject* object);
  bool convert_value(Argument& argument, ParameterType type, PyObject* object);
  bool convert_optional(Argument& argument, ParameterType type, PyObject* object);
  bool convert_spread(Argument& argument, ParameterType type, std::span<PyObject* const> items);
  bool convert_options(ParameterType type, PyObject* object);
  bool convert_outputs(const Overload& overload, PyObject* object);

  // Besides converting, these note what `is_small` needs to know.
  const Tensor& read_tensor(PyObject* object);
  std::optional<std::int64_t> read_integer(PyObject* object);
  std::optional<Device> read_device(PyObject* object);
  std::optional<IntArrayRef> read_list(PyObject* object);
  std::optional<IntArrayRef> read_list(std::span<PyObject* const> items);
  std::optional<ArrayRef<double>> read_reals(PyObject* object);
  std::optional<TensorList> read_tensors(std::span<PyObject* const> items);
  std::optional<Operand> read_operand(PyObject* object);

  /// Notes why the overload does not fit, and returns false.
  bool reject(Problem problem, std::size_t index, PyObject* culprit = nullptr);
  std::string describe_problem() const;
  [[noreturn]] void throw_mismatch(const Callable& callable) const;

  const GivenArguments& given_;
  Call call_;
  bool has_tensor_ = false;
  bool has_large_ = false;
  bool wants_pinned_ = false;
  nb::object out_;
  PyObject* outputs_[kMaxResults];

  // The elements of integer lists; only long ones reach the heap.
  std::int64_t integers_[64];
  std::size_t integers_used_ = 0;
  std::forward_list<std::vector<std::int64_t>> long_lists_;
  std::forward_list<std::vector<double>> real_lists_;
  std::forward_list<std::vector<Tensor>> tensor_lists_;

  const Overload* trying_ = nullptr;
  /// What is wrong with the first of the overloads that fitted furthest.
  struct {
    std::size_t progress = 0;
    const Overload* overload;
    Problem problem;
    std::size_t index;
    PyObject* culprit;
  } closest_;
};

}  // namespace rushlight::python
