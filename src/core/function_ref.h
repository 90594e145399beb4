#pragma once

#include <type_traits>
#include <utility>

namespace rushlight {

template <class Signature>
class FunctionRef;

/// A borrowed callable, for parameters: it never allocates, and must not outlive the call.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Function>
    requires(!std::is_same_v<Function, FunctionRef>)
  FunctionRef(const Function& function)
      : function_(&function), call_([](const void* erased, Args... arguments) -> Result {
          return (*static_cast<const Function*>(erased))(std::forward<Args>(arguments)...);
        }) {}

  Result operator()(Args... arguments) const {
    return call_(function_, std::forward<Args>(arguments)...);
  }

 private:
  const void* function_;
  Result (*call_)(const void*, Args...);
};

}  // namespace rushlight
