// Python's operators on tensors. They call the library directly, with no signature to match.

#include "claims.h"
#include "numbers.h"
#include "numpy.h"
#include "rushlight/generated/functions.h"
#include "slots.h"
#include "tensor_object.h"

namespace rushlight::python {
namespace {

nb::object not_implemented() { return nb::borrow(Py_NotImplemented); }

bool is_small(const Operand& operand) {
  return !operand.is_tensor() || is_small_cpu(operand.tensor());
}

/// `map` gives the result of two operands; the other type gets its turn if either is none.
template <class Map>
PyObject* apply(PyObject* left, PyObject* right, const Map& map) noexcept {
  return guarded([&] {
    const std::optional<Operand> first = as_operand(left);
    const std::optional<Operand> second = as_operand(right);
    if (!first || !second) return not_implemented();
    return wrap(work_on({reads(*first), reads(*second)}, is_small(*first) && is_small(*second),
                        [&] { return map(*first, *second); }));
  });
}

template <Tensor (*kMap)(const Operand&, const Operand&)>
PyObject* binary(PyObject* left, PyObject* right) noexcept {
  return apply(left, right, kMap);
}

template <const Tensor& (*kMap)(const Tensor&, const Operand&)>
PyObject* in_place(PyObject* self, PyObject* other) noexcept {
  return guarded([&] {
    const std::optional<Operand> operand = as_operand(other);
    if (!operand) return not_implemented();
    const Tensor& tensor = unwrap(self);
    work_on({writes(tensor), reads(*operand)}, is_small_cpu(tensor) && is_small(*operand),
            [&] { kMap(tensor, *operand); });
    return nb::borrow(self);
  });
}

template <Tensor (*kMap)(const Tensor&)>
PyObject* unary(PyObject* self) noexcept {
  return guarded([&] {
    const Tensor& tensor = unwrap(self);
    return wrap(work_on(tensor, [&] { return kMap(tensor); }));
  });
}

Tensor plus(const Operand& left, const Operand& right) { return add(left, right); }
Tensor minus(const Operand& left, const Operand& right) { return sub(left, right); }
const Tensor& plus_(const Tensor& self, const Operand& other) { return add_(self, other); }
const Tensor& minus_(const Tensor& self, const Operand& other) { return sub_(self, other); }

/// Python's `pow` may come with a modulus, which tensors do not take.
template <PyObject* (*kSlot)(PyObject*, PyObject*) noexcept>
PyObject* without_modulus(PyObject* base, PyObject* exponent, PyObject* modulus) noexcept {
  return modulus == Py_None ? kSlot(base, exponent) : Py_NewRef(Py_NotImplemented);
}

Tensor invert(const Tensor& self) {
  if (kind_of(self.dtype()) > NumberKind::Integer) {
    throw TypeError("~ takes bools and integers; got a tensor of " +
                    std::string(to_string(self.dtype())));
  }
  return bitwise_not(self);
}

PyObject* matrix_multiply(PyObject* left, PyObject* right) noexcept {
  return guarded([&] {
    if (!is_tensor(left) || !is_tensor(right)) return not_implemented();
    const Tensor& first = unwrap(left);
    const Tensor& second = unwrap(right);
    return wrap(without_gil({reads(first), reads(second)}, [&] { return matmul(first, second); }));
  });
}

PyObject* compare(PyObject* self, PyObject* other, int relation) noexcept {
  static_assert(Py_LT == 0 && Py_LE == 1 && Py_EQ == 2 && Py_NE == 3 && Py_GT == 4 && Py_GE == 5);
  static constexpr Tensor (*kRelations[])(const Tensor&, const Operand&) = {lt, le, eq, ne, gt, ge};
  // NumPy does the arithmetic of its arrays with tensors, but leaves comparisons to them.
  if (!is_tensor(other) && is_numpy_array(other)) {
    return guarded(
        [&] { return checked(compare(self, wrap(borrow_or_copy_array(other)).ptr(), relation)); });
  }
  return apply(self, other, [relation](const Operand& left, const Operand& right) {
    return kRelations[relation](left.tensor(), right);
  });
}

}  // namespace

std::vector<PyType_Slot> arithmetic_slots() {
  return {
      slot(Py_nb_add, binary<plus>),
      slot(Py_nb_subtract, binary<minus>),
      slot(Py_nb_multiply, binary<mul>),
      slot(Py_nb_true_divide, binary<div>),
      slot(Py_nb_floor_divide, binary<floor_divide>),
      slot(Py_nb_remainder, binary<remainder>),
      slot(Py_nb_power, without_modulus<binary<pow>>),
      slot(Py_nb_and, binary<bitwise_and>),
      slot(Py_nb_or, binary<bitwise_or>),
      slot(Py_nb_xor, binary<bitwise_xor>),
      slot(Py_nb_lshift, binary<bitwise_left_shift>),
      slot(Py_nb_rshift, binary<bitwise_right_shift>),
      slot(Py_nb_matrix_multiply, matrix_multiply),
      slot(Py_nb_inplace_add, in_place<plus_>),
      slot(Py_nb_inplace_subtract, in_place<minus_>),
      slot(Py_nb_inplace_multiply, in_place<mul_>),
      slot(Py_nb_inplace_true_divide, in_place<div_>),
      slot(Py_nb_inplace_floor_divide, in_place<floor_divide_>),
      slot(Py_nb_inplace_remainder, in_place<remainder_>),
      slot(Py_nb_inplace_power, without_modulus<in_place<pow_>>),
      slot(Py_nb_inplace_and, in_place<bitwise_and_>),
      slot(Py_nb_inplace_or, in_place<bitwise_or_>),
      slot(Py_nb_inplace_xor, in_place<bitwise_xor_>),
      slot(Py_nb_inplace_lshift, in_place<bitwise_left_shift_>),
      slot(Py_nb_inplace_rshift, in_place<bitwise_right_shift_>),
      slot(Py_nb_negative, unary<neg>),
      slot(Py_nb_absolute, unary<abs>),
      slot(Py_nb_positive, unary<positive>),
      slot(Py_nb_invert, unary<invert>),
      slot(Py_tp_richcompare, compare),
  };
}

}  // namespace rushlight::python
