#pragma once

// Element-wise functions of the user's own, which run in one pass on every device:
//
//   const auto softplus = rl::elementwise("softplus", [](auto x) {
//     return larger(x, 0) + log1p(exp(-abs(x)));
//   });
//   rl::Tensor y = softplus(x);

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "rushlight/export.h"
#include "rushlight/tensor.h"
#include "rushlight/traced_lanes.h"

namespace rushlight {
namespace detail {

struct ElementwiseDefinition {
  std::string name;
  std::size_t arguments = 0;
  /// The dtypes that the two functions can be recorded in.
  std::vector<ScalarType> dtypes;
  std::function<Term(ArrayRef<Term> arguments)> value;
  /// The slope along one argument. If this is empty, it is derived from `value`.
  std::function<Term(ArrayRef<Term> arguments, std::size_t along)> slope;
};

inline constexpr std::size_t kMostElementwiseArguments = 16;

template <class Function, class V, class... Taken>
constexpr std::size_t count_arguments() {
  if constexpr (std::is_invocable_v<const Function&, const V&, const Taken&...>) {
    return 1 + sizeof...(Taken);
  } else if constexpr (1 + sizeof...(Taken) < kMostElementwiseArguments) {
    return count_arguments<Function, V, V, Taken...>();
  } else {
    static_assert(sizeof(V) == 0, "the function must take 1 to 16 arguments, each `auto`");
    return 0;
  }
}

template <class V, class Function, std::size_t... kPosition>
auto call_with(const Function& function, ArrayRef<Term> arguments,
               std::index_sequence<kPosition...> /*positions*/) {
  const V values[] = {V(arguments[kPosition])...};
  return function(values[kPosition]...);
}

/// Returns `record(V())` for the lanes `V` of that dtype, which is one of `Elements`.
template <class... Elements, class Record>
Term record_in(ScalarType dtype, const Record& record) {
  Term result;
  ((dtype == dtype_of<Elements> ? void(result = record(math::Traced<Elements>())) : void()), ...);
  return result;
}

template <class V, std::size_t kCount, class Slopes>
Term slope_along(const Slopes& slopes, ArrayRef<Term> arguments, std::size_t along) {
  using Positions = std::make_index_sequence<kCount>;
  if constexpr (math::IntegerLanes<V>) {
    return V(0).term();
  } else if constexpr (kCount == 1) {
    return V(call_with<V>(slopes, arguments, Positions())).term();
  } else {
    const auto all = call_with<V>(slopes, arguments, Positions());
    static_assert(std::is_same_v<decltype(all), const std::array<V, kCount>>,
                  "the derivative must return a std::array with a slope for each argument");
    return all[along].term();
  }
}

template <class First, class... Others, class Function, class Slopes>
ElementwiseDefinition define(std::string name, Function function, Slopes slopes) {
  static_assert(!OneOf<std::uint32_t, First, Others...>, "uint32 tensors compute in std::int64_t");
  constexpr std::size_t kCount = count_arguments<Function, math::Traced<First>>();
  ElementwiseDefinition definition;
  definition.name = std::move(name);
  definition.arguments = kCount;
  definition.dtypes = {dtype_of<First>, dtype_of<Others>...};
  definition.value = [function = std::move(function)](ArrayRef<Term> arguments) {
    return record_in<First, Others...>(arguments[0].dtype, [&]<class V>(const V&) {
      return call_with<V>(function, arguments, std::make_index_sequence<kCount>()).term();
    });
  };
  if constexpr (!std::is_null_pointer_v<Slopes>) {
    definition.slope = [slopes = std::move(slopes)](ArrayRef<Term> arguments, std::size_t along) {
      return record_in<First, Others...>(arguments[0].dtype, [&]<class V>(const V&) {
        return slope_along<V, kCount>(slopes, arguments, along);
      });
    };
  }
  return definition;
}

}  // namespace detail

/// An operator that `elementwise` has made. Its copies share their kernels, and many threads may
/// call it at once.
class RUSHLIGHT_API Elementwise {
 public:
  explicit Elementwise(detail::ElementwiseDefinition definition);
  // Never moved from, so that it is never empty.
  Elementwise(const Elementwise&) = default;
  Elementwise& operator=(const Elementwise&) = default;

  /// Takes tensors and numbers, which broadcast and promote as those of `add` do.
  template <std::convertible_to<Operand>... Arguments>
  Tensor operator()(const Arguments&... arguments) const {
    return call({Operand(arguments)...});
  }
  Tensor call(ArrayRef<Operand> arguments) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

/// Makes an operator of a generic function over lanes (lanes.h, traced_lanes.h), which returns
/// lanes or a mask. Errors and profiles show it under `name`.
///
/// `Elements` are the types that it computes in: `float` and `double` unless others are listed.
/// `slopes` takes the same arguments, and returns the derivative, or for several arguments a
/// `std::array` with one along each. Without it they are derived from `function`.
///
/// Both are copied, and are called only when a kernel is needed. So what they capture must not
/// change: pass such numbers as arguments.
template <class... Elements, class Function, class Slopes = std::nullptr_t>
Elementwise elementwise(std::string name, Function function, Slopes slopes = nullptr) {
  if constexpr (sizeof...(Elements) == 0) {
    return elementwise<float, double>(std::move(name), std::move(function), std::move(slopes));
  } else {
    return Elementwise(
        detail::define<Elements...>(std::move(name), std::move(function), std::move(slopes)));
  }
}

}  // namespace rushlight
