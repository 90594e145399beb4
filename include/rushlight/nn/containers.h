#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "rushlight/nn/module.h"

namespace rushlight::nn {

namespace detail {

/// A pointer to a module that is given by holder, by pointer or by value.
template <class T>
auto shared(const T& module) {
  if constexpr (Holder<T>) {
    return module.ptr();
  } else if constexpr (std::is_base_of_v<Module, T>) {
    return std::make_shared<T>(module);
  } else {
    return module;
  }
}

template <class T>
concept ModuleLike =
    Holder<T> || std::is_base_of_v<Module, T> || std::is_convertible_v<T, std::shared_ptr<Module>>;

/// Submodules that are found by position.
class RUSHLIGHT_API ModuleRow : public Module {
 public:
  std::size_t size() const { return row_.size(); }
  bool is_empty() const { return row_.empty(); }
  auto begin() const { return row_.begin(); }
  auto end() const { return row_.end(); }

  /// These throw an `IndexError`, and `at` a `TypeError` if the module is no `T`.
  const std::shared_ptr<Module>& ptr(std::size_t index) const;
  const std::shared_ptr<Module>& operator[](std::size_t index) const { return ptr(index); }
  template <class T>
  auto& at(std::size_t index) const {
    auto* module = ptr(index)->as<T>();
    if (module == nullptr) throw_wrong_class(index);
    return *module;
  }

 protected:
  explicit ModuleRow(const char* name);

  /// An empty name stands for the position.
  void append(std::string name, std::shared_ptr<Module> module);

 private:
  [[noreturn]] void throw_wrong_class(std::size_t index) const;

  std::vector<std::shared_ptr<Module>> row_;
};

}  // namespace detail

/// Registers modules of any class under their positions.
class RUSHLIGHT_API ModuleListImpl : public detail::ModuleRow {
 public:
  template <detail::ModuleLike... Modules>
  explicit ModuleListImpl(const Modules&... modules) : ModuleRow("ModuleList") {
    (push_back(modules), ...);
  }

  template <detail::ModuleLike T>
  void push_back(const T& module) {
    append("", detail::shared(module));
  }
};
RUSHLIGHT_MODULE(ModuleList);

/// Applies modules in turn, each of which takes one tensor to another.
class RUSHLIGHT_API SequentialImpl : public detail::ModuleRow {
 public:
  template <detail::ModuleLike... Modules>
  explicit SequentialImpl(const Modules&... modules) : ModuleRow("Sequential") {
    (push_back(modules), ...);
  }

  template <detail::ModuleLike T>
  void push_back(const T& module) {
    push_back("", module);
  }
  template <detail::ModuleLike T>
  void push_back(std::string name, const T& module) {
    auto pointer = detail::shared(module);
    using Layer = typename decltype(pointer)::element_type;
    append(std::move(name), std::move(pointer));
    steps_.push_back([](Module& layer, const Tensor& input) -> Tensor {
      return static_cast<Layer&>(layer).forward(input);
    });
  }

  Tensor forward(Tensor input);

 private:
  std::vector<Tensor (*)(Module&, const Tensor&)> steps_;
};
RUSHLIGHT_MODULE(Sequential);

}  // namespace rushlight::nn
