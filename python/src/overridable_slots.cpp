// Lets `__torch_function__` see Python's operators and indexing, under PyTorch's names for them.

#include <iterator>
#include <utility>

#include "overrides.h"
#include "slots.h"

namespace rushlight::python {
namespace {

struct Spelling {
  int slot;
  const char* method;
  /// For a tensor on the right of something else.
  const char* reflected = nullptr;
};

constexpr Spelling kUnary[] = {
    {Py_nb_negative, "neg"},
    {Py_nb_positive, "positive"},
    {Py_nb_absolute, "abs"},
    {Py_nb_invert, "__invert__"},
};

constexpr Spelling kBinary[] = {
    {Py_nb_add, "add", "add"},
    {Py_nb_subtract, "sub", "__rsub__"},
    {Py_nb_multiply, "mul", "mul"},
    {Py_nb_true_divide, "div", "__rtruediv__"},
    {Py_nb_floor_divide, "__floordiv__", "__rfloordiv__"},
    {Py_nb_remainder, "remainder", "__rmod__"},
    {Py_nb_matrix_multiply, "matmul", "__rmatmul__"},
    {Py_nb_and, "__and__", "bitwise_and"},
    {Py_nb_or, "__or__", "bitwise_or"},
    {Py_nb_xor, "__xor__", "bitwise_xor"},
    {Py_nb_lshift, "__lshift__", "__rlshift__"},
    {Py_nb_rshift, "__rshift__", "__rrshift__"},
    {Py_nb_inplace_add, "add_"},
    {Py_nb_inplace_subtract, "sub_"},
    {Py_nb_inplace_multiply, "mul_"},
    {Py_nb_inplace_true_divide, "div_"},
    {Py_nb_inplace_floor_divide, "floor_divide_"},
    {Py_nb_inplace_remainder, "remainder_"},
    {Py_nb_inplace_and, "__iand__"},
    {Py_nb_inplace_or, "__ior__"},
    {Py_nb_inplace_xor, "__ixor__"},
    {Py_nb_inplace_lshift, "__ilshift__"},
    {Py_nb_inplace_rshift, "__irshift__"},
};

constexpr Spelling kPowers[] = {{Py_nb_power, "pow", "__rpow__"}, {Py_nb_inplace_power, "pow_"}};

/// In the order of Py_LT to Py_GE.
constexpr const char* kRelations[] = {"lt", "le", "__eq__", "ne", "gt", "ge"};

/// The function that a slot had before it was wrapped.
template <int kSlot>
void* wrapped = nullptr;

template <int kSlot, class... Arguments>
PyObject* call_wrapped(Arguments... arguments) {
  return reinterpret_cast<PyObject* (*)(Arguments...)>(wrapped<kSlot>)(arguments...);
}

PyObject* hand_over(const char* method, PyObject* self, Objects others) noexcept {
  return guarded([&] { return call_override(nb::getattr(tensor_type, method), self, others); });
}

/// A method raises a TypeError where an operator must give the other operand its turn.
PyObject* hand_over_operator(const char* method, PyObject* self, PyObject* other) noexcept {
  PyObject* result = hand_over(method, self, {&other, 1});
  if (result != nullptr || PyErr_ExceptionMatches(PyExc_TypeError) == 0) return result;
  PyErr_Clear();
  Py_RETURN_NOTIMPLEMENTED;
}

template <const auto& kTable, std::size_t kIndex>
struct Unary {
  static PyObject* call(PyObject* self) noexcept {
    if (is_overridden(self, {})) return hand_over(kTable[kIndex].method, self, {});
    return call_wrapped<kTable[kIndex].slot>(self);
  }
};

/// `Extra` is the modulus of `pow`.
template <const auto& kTable, std::size_t kIndex, class... Extra>
struct Binary {
  static PyObject* call(PyObject* left, PyObject* right, Extra... extra) noexcept {
    constexpr Spelling kSpelling = kTable[kIndex];
    PyObject* const operands[] = {left, right};
    if (!is_overridden(nullptr, operands) || ((extra != Py_None) || ...)) {
      return call_wrapped<kSpelling.slot>(left, right, extra...);
    }
    return is_tensor(left) ? hand_over_operator(kSpelling.method, left, right)
                           : hand_over_operator(kSpelling.reflected, right, left);
  }
};

template <const auto& kTable, std::size_t kIndex>
using Plain = Binary<kTable, kIndex>;
template <const auto& kTable, std::size_t kIndex>
using Power = Binary<kTable, kIndex, PyObject*>;

PyObject* compare(PyObject* self, PyObject* other, int relation) noexcept {
  if (is_overridden(self, {&other, 1}))
    return hand_over_operator(kRelations[relation], self, other);
  return call_wrapped<Py_tp_richcompare>(self, other, relation);
}

PyObject* read_at(PyObject* self, PyObject* index) noexcept {
  if (is_overridden(self, {&index, 1})) return hand_over("__getitem__", self, {&index, 1});
  return get_item(self, index);
}

int write_at(PyObject* self, PyObject* index, PyObject* value) noexcept {
  PyObject* const arguments[] = {index, value};
  if (value == nullptr || !is_overridden(self, arguments)) return set_item(self, index, value);
  return nb::steal(hand_over("__setitem__", self, arguments)) ? 0 : -1;
}

template <int kSlot, class Function>
void wrap_slot(std::vector<PyType_Slot>& slots, Function* wrapper) {
  for (PyType_Slot& entry : slots) {
    if (entry.slot == kSlot) wrapped<kSlot> = std::exchange(entry, slot(kSlot, wrapper)).pfunc;
  }
}

template <template <const auto&, std::size_t> class Wrapper, const auto& kTable>
void wrap_table(std::vector<PyType_Slot>& slots) {
  [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    (wrap_slot<kTable[kIndex].slot>(slots, Wrapper<kTable, kIndex>::call), ...);
  }(std::make_index_sequence<std::size(kTable)>());
}

}  // namespace

std::vector<PyType_Slot> overridable_slots() {
  std::vector<PyType_Slot> slots = arithmetic_slots();
  wrap_table<Unary, kUnary>(slots);
  wrap_table<Plain, kBinary>(slots);
  wrap_table<Power, kPowers>(slots);
  wrap_slot<Py_tp_richcompare>(slots, compare);
  slots.push_back(slot(Py_mp_subscript, read_at));
  slots.push_back(slot(Py_mp_ass_subscript, write_at));
  return slots;
}

}  // namespace rushlight::python
