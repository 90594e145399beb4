#pragma once

// Fusing and replaying a function of tensors; see docs/compile.md.

#include <array>
#include <concepts>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "rushlight/tracing.h"

namespace rushlight {
namespace detail {

/// Where a call stands in its source. Clang before 15 has no `std::source_location`.
struct Origin {
  Origin(const char* source = __builtin_FILE(), int number = __builtin_LINE())
      : file(source), line(number) {}

  const char* file;
  int line;
};

RUSHLIGHT_API bool have_same_bits(const Scalar& first, const Scalar& second);
RUSHLIGHT_API void print_warning(Origin origin, const std::string& message);

template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };
template <class T>
concept OptionalLike = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept VectorLike =
    std::same_as<T, std::vector<typename T::value_type>> && !std::same_as<T, std::vector<bool>>;
/// What it shows may be changed or gone by the next call, which could then not be compared with it.
template <class T>
concept Borrowing =
    (std::is_convertible_v<T, std::string_view> && !std::same_as<T, std::string> &&
     !std::is_null_pointer_v<T>) ||
    requires(const T& list) { list.vec(); } || requires(const T& optional) { optional->vec(); };

/// Calls `visit` with each tensor in a nest of tuples, arrays, vectors and optionals.
template <class T, class Visit>
void for_each_tensor(T& nest, const Visit& visit) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::same_as<Plain, Tensor>) {
    visit(nest);
  } else if constexpr (TupleLike<Plain>) {
    std::apply([&](auto&... each) { (for_each_tensor(each, visit), ...); }, nest);
  } else if constexpr (OptionalLike<Plain>) {
    if (nest) for_each_tensor(*nest, visit);
  } else if constexpr (VectorLike<Plain>) {
    for (auto& each : nest) for_each_tensor(each, visit);
  }
}

/// Whether two nests differ in nothing but their tensors.
template <class T>
bool are_alike(const T& first, const T& second) {
  if constexpr (std::same_as<T, Tensor>) {
    return true;
  } else if constexpr (TupleLike<T>) {
    return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      return (are_alike(std::get<kIndex>(first), std::get<kIndex>(second)) && ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (OptionalLike<T>) {
    return first && second ? are_alike(*first, *second) : !first && !second;
  } else if constexpr (VectorLike<T>) {
    bool same = first.size() == second.size();
    for (std::size_t i = 0; same && i < first.size(); ++i) same = are_alike(first[i], second[i]);
    return same;
  } else if constexpr (std::is_arithmetic_v<T> || std::is_constructible_v<Scalar, T>) {
    return have_same_bits(Scalar(first), Scalar(second));
  } else {
    static_assert(std::equality_comparable<T>,
                  "a compiled function's argument needs ==; capture it instead");
    static_assert(!Borrowing<T>,
                  "a list or text within a compiled function's argument must be a std::vector or "
                  "a std::string");
    return first == second;
  }
}

/// What an argument is kept as. It owns what the argument only borrows.
template <class T>
auto kept(const T& argument) {
  if constexpr (std::is_convertible_v<const T&, std::string_view> && !std::is_null_pointer_v<T>) {
    return std::string(argument);
  } else if constexpr (requires { argument.vec(); }) {
    return argument.vec();
  } else {
    return argument;
  }
}

template <class Function, class Arguments>
class TypedInvocation final : public Invocation {
 public:
  using Returned = decltype(std::apply(std::declval<Function&>(), std::declval<Arguments&>()));
  using Result =
      std::conditional_t<std::is_void_v<Returned>, std::monostate, std::remove_cvref_t<Returned>>;

  TypedInvocation(Function& function, Arguments arguments, Origin origin)
      : function_(function), arguments_(std::move(arguments)), origin_(origin) {
    for_each_tensor(arguments_, [&](const Tensor& tensor) {
      defined_.push_back(tensor.defined() ? '1' : '0');
      if (tensor.defined()) tensors_.push_back(tensor);
    });
  }

  Result take_result() { return *std::move(result_); }

  TensorList tensors() const override { return tensors_; }

  bool fits(const Circumstances& earlier) override {
    const auto* known = dynamic_cast<const Known*>(&earlier);
    return known != nullptr && known->defined == defined_ &&
           are_alike(known->arguments, arguments_);
  }

  void run_eagerly() override { result_.emplace(run(arguments_)); }

  Traced run_traced(TensorList stand_ins) override {
    const Tensor* next = stand_ins.begin();
    for_each_tensor(arguments_,
                    [&](Tensor& tensor) { tensor = tensor.defined() ? *next++ : Tensor(); });
    Arguments before = arguments_;
    Result result = run(arguments_);
    std::vector<Tensor> results;
    for_each_tensor(result,
                    [&](Tensor& tensor) { results.push_back(std::exchange(tensor, Tensor())); });
    for (Arguments* each : {&before, &arguments_})
      for_each_tensor(*each, [](Tensor& tensor) { tensor = Tensor(); });
    return {std::move(results),
            std::make_shared<Known>(std::move(before), defined_, std::move(result))};
  }

  void deliver(const Circumstances& circumstances, std::vector<Tensor> results) override {
    auto next = results.begin();
    for_each_tensor(result_.emplace(static_cast<const Known&>(circumstances).result),
                    [&](Tensor& tensor) { tensor = std::move(*next++); });
  }

  std::string location() override { return {}; }
  void warn(const std::string& message) override { print_warning(origin_, message); }

 private:
  /// Its tensors are undefined.
  struct Known final : Circumstances {
    Known(Arguments given, std::string which, Result returned)
        : arguments(std::move(given)), defined(std::move(which)), result(std::move(returned)) {}

    Arguments arguments;
    std::string defined;
    Result result;
  };

  Result run(Arguments& arguments) {
    if constexpr (std::is_void_v<Returned>) {
      std::apply(function_, arguments);
      return {};
    } else {
      return std::apply(function_, arguments);
    }
  }

  Function& function_;
  Arguments arguments_;
  Origin origin_;
  /// A digit for each tensor among the arguments.
  std::string defined_;
  std::vector<Tensor> tensors_;
  std::optional<Result> result_;
};

}  // namespace detail

/// A function that replays its own traces. Copies share them, and many threads may call it at once.
template <class Function>
class Compiled {
 public:
  Compiled(Function function, detail::Origin origin)
      : shared_(std::make_shared<Shared>(std::move(function), origin)) {}

  /// Arguments and results are tensors, values that can be copied and compared, and tuples, arrays,
  /// vectors and optionals of those. The function is given copies.
  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const {
    using Kept = std::tuple<decltype(detail::kept(arguments))...>;
    using Typed = detail::TypedInvocation<Function, Kept>;
    Typed call(shared_->function, Kept(detail::kept(arguments)...), shared_->origin);
    shared_->traces.call(call);
    if constexpr (!std::is_void_v<typename Typed::Returned>) return call.take_result();
  }

  CompileStats stats() const { return shared_->traces.stats(); }
  /// Drops the traces, as is needed after a change that they cannot see.
  void reset() const { shared_->traces.clear(); }

 private:
  struct Shared {
    Shared(Function given, detail::Origin place) : function(std::move(given)), origin(place) {}

    Function function;
    detail::Origin origin;
    detail::TraceCache traces;
  };

  std::shared_ptr<Shared> shared_;
};

/// Takes a function, a lambda or a module's holder. The first call with each kind of arguments runs
/// it and records its work; later ones replay that, fused, and do not run it.
template <class Function>
Compiled<Function> compile(Function function, detail::Origin origin = {}) {
  return {std::move(function), origin};
}

}  // namespace rushlight
