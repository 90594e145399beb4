#pragma once

// Branches and loops that run on the device. C++'s own `if` and `for` run while tracing: they
// specialise and unroll.

#include <array>
#include <cstddef>
#include <type_traits>

#include "core/function_ref.h"
#include "gpu/builder/value.h"

namespace rushlight::gpu {

/// A register that branches and loops can change. `V` is a `Value`, a `Complex` or a `Condition`.
/// It converts to its present value; `get` does that where a template needs the exact type.
template <class V>
class Variable {
 public:
  Variable() : Variable(V()) {}
  explicit Variable(const V& initial) : id_(ir::emit(ir::Op::Variable, V::kType, {initial.id()})) {}
  Variable(const Variable& other) : Variable(other.get()) {}
  ~Variable() = default;

  V get() const { return V(ir::emit(ir::Op::Read, V::kType, {id_})); }
  operator V() const { return get(); }

  Variable& operator=(const V& value) {
    ir::emit(ir::Op::Write, ir::Type::Void, {id_, value.id()});
    return *this;
  }
  Variable& operator=(const Variable& other) {
    if (this != &other) *this = other.get();
    return *this;
  }
  Variable& operator+=(const V& value) { return *this = get() + value; }

 private:
  ir::Id id_;
};

template <class V>
class Variable<Complex<V>> {
 public:
  Variable() = default;
  explicit Variable(const Complex<V>& initial) : re_(initial.re), im_(initial.im) {}

  Complex<V> get() const { return {re_.get(), im_.get()}; }
  operator Complex<V>() const { return get(); }

  Variable& operator=(const Complex<V>& value) {
    re_ = value.re;
    im_ = value.im;
    return *this;
  }
  Variable& operator+=(const Complex<V>& value) { return *this = {re_ + value.re, im_ + value.im}; }

 private:
  Variable<V> re_;
  Variable<V> im_;
};

using Block = FunctionRef<void()>;

void when(Condition condition, Block then);
void when(Condition condition, Block then, Block otherwise);

/// Mind `kMaxIterationsPerThread`.
void loop_while(FunctionRef<Condition()> unfinished, Block body);
/// `for (i = begin; i < end; i += step) body(i)`.
void loop(U32 begin, U32 end, U32 step, FunctionRef<void(U32)> body);
inline void loop(U32 count, FunctionRef<void(U32)> body) { loop(0, count, 1, body); }

/// Ends the thread. No barrier or shuffle may follow unless the whole group ends together.
void return_if(Condition condition);

namespace detail {

/// Variables that are read and written together.
template <class V, std::size_t kCount>
class Variables {
 public:
  explicit Variables(const std::array<V, kCount>& initial) { set(initial); }

  std::array<V, kCount> get() const {
    std::array<V, kCount> values;
    for (std::size_t i = 0; i < kCount; ++i) values[i] = variables_[i];
    return values;
  }
  void set(const std::array<V, kCount>& values) {
    for (std::size_t i = 0; i < kCount; ++i) variables_[i] = values[i];
  }

 private:
  std::array<Variable<V>, kCount> variables_;
};

}  // namespace detail

template <class T>
template <class Compute, std::size_t kCount>
std::array<Value<T>, kCount> Value<T>::where_needed(Condition mask, Compute compute,
                                                    const std::array<Value, kCount>& otherwise) {
  detail::Variables results(otherwise);
  when(mask, [&] { results.set(compute()); });
  return results.get();
}

template <class T>
template <std::size_t kCount, class Unfinished, class Step>
std::array<Value<T>, kCount> Value<T>::iterate(const std::array<Value, kCount>& state,
                                               Unfinished unfinished, Step step) {
  detail::Variables current(state);
  loop_while([&] { return unfinished(current.get()); }, [&] { current.set(step(current.get())); });
  return current.get();
}

}  // namespace rushlight::gpu
