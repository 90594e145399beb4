#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "rushlight/export.h"
#include "rushlight/files.h"
#include "rushlight/tensor.h"
#include "rushlight/traced_flag.h"

namespace rushlight::nn {

namespace detail {

struct HolderBase {};
template <class T>
concept Holder = std::is_base_of_v<HolderBase, std::remove_cvref_t<T>>;

[[noreturn]] RUSHLIGHT_API void throw_empty_holder();

}  // namespace detail

/// Shares a module, and passes its constructor's arguments on. From `nullptr` it is empty.
template <class Contained>
class ModuleHolder : detail::HolderBase {
 public:
  using Impl = Contained;

  ModuleHolder() : impl_(std::make_shared<Impl>()) {}
  ModuleHolder(std::nullptr_t /*empty*/) {}
  ModuleHolder(std::shared_ptr<Impl> module) : impl_(std::move(module)) {}

  template <class First, class... Rest>
    requires(sizeof...(Rest) > 0 || !std::is_convertible_v<First, ModuleHolder>)
  explicit ModuleHolder(First&& first, Rest&&... rest)
      : impl_(std::make_shared<Impl>(std::forward<First>(first), std::forward<Rest>(rest)...)) {}

  bool is_empty() const { return impl_ == nullptr; }
  explicit operator bool() const { return !is_empty(); }

  /// These throw if it is empty.
  const std::shared_ptr<Impl>& ptr() const {
    if (is_empty()) detail::throw_empty_holder();
    return impl_;
  }
  Impl* get() const { return ptr().get(); }
  Impl* operator->() const { return get(); }
  Impl& operator*() const { return *get(); }

  template <class... Arguments>
  auto operator()(Arguments&&... arguments) const {
    return get()->forward(std::forward<Arguments>(arguments)...);
  }
  auto operator[](std::size_t index) const { return (*get())[index]; }

 private:
  std::shared_ptr<Impl> impl_;
};

/// Declares `Name` as the holder of the module `Name##Impl`.
#define RUSHLIGHT_MODULE(Name)                              \
  struct Name : ::rushlight::nn::ModuleHolder<Name##Impl> { \
    using ModuleHolder::ModuleHolder;                       \
  }

/// What `load_state_dict` could not pair up.
struct IncompatibleKeys {
  std::vector<std::string> missing_keys;
  std::vector<std::string> unexpected_keys;
};

/// The base of all layers and models. A subclass registers its parts and defines `forward`.
class RUSHLIGHT_API Module : public std::enable_shared_from_this<Module> {
 public:
  using ModulesByName = OrderedDict<std::string, std::shared_ptr<Module>>;

  Module();
  explicit Module(std::string name);
  /// A copy shares the tensors and the submodules.
  Module(const Module& other);
  Module& operator=(const Module&) = delete;
  virtual ~Module();

  /// The one given to the constructor, or that of the class.
  std::string name() const;

  /// Each returns its argument, to be kept in a member. An undefined tensor is left out of all
  /// lists. A name must be new and have no dot.
  Tensor& register_parameter(std::string name, Tensor tensor, bool requires_grad = true);
  Tensor& register_buffer(std::string name, Tensor tensor);
  template <class T>
  std::shared_ptr<T> register_module(std::string name, std::shared_ptr<T> module) {
    add_child(std::move(name), module);
    return module;
  }
  template <class T>
  std::shared_ptr<T> register_module(std::string name, const ModuleHolder<T>& holder) {
    return register_module(std::move(name), holder.ptr());
  }
  /// Puts a module in the place of a registered one. Assign the result to the member.
  template <class T>
  std::shared_ptr<T> replace_module(const std::string& name, const ModuleHolder<T>& holder) {
    replace_child(name, holder.ptr());
    return holder.ptr();
  }

  /// A tensor or module that is registered in several places is listed once.
  std::vector<Tensor> parameters(bool recurse = true) const;
  TensorDict named_parameters(bool recurse = true) const;
  std::vector<Tensor> buffers(bool recurse = true) const;
  TensorDict named_buffers(bool recurse = true) const;
  std::vector<std::shared_ptr<Module>> children() const;
  const ModulesByName& named_children() const { return children_; }
  /// To include itself, the module must be owned by a holder or a `shared_ptr`.
  std::vector<std::shared_ptr<Module>> modules(bool include_self = true) const;
  ModulesByName named_modules(const std::string& prefix = "", bool include_self = true) const;
  /// Calls the function on this module, and then on all those beneath it.
  void apply(const std::function<void(Module&)>& function);

  /// The parameters and buffers under PyTorch's names, detached but not copied.
  TensorDict state_dict() const;
  /// Copies values into the parameters and buffers; one on `meta` takes the given memory instead.
  /// A wrong shape, or if `strict` a missing or unexpected name, is a `ValueError` that changes
  /// nothing.
  IncompatibleKeys load_state_dict(const TensorDict& state, bool strict = true);

  virtual void train(bool on = true);
  void eval() { train(false); }
  bool is_training() const { return is_training_.get(); }

  /// Converts the tensors in place, so members and optimisers still refer to them. Integers keep
  /// their dtype.
  void to(Device device, bool non_blocking = false);
  void to(ScalarType dtype, bool non_blocking = false);
  void to(Device device, ScalarType dtype, bool non_blocking = false);
  void zero_grad(bool set_to_none = true);

  /// This module as a `T`, or as what the holder `T` holds. Null if it is of another class.
  template <class T>
  auto* as() {
    if constexpr (detail::Holder<T>) {
      return dynamic_cast<typename T::Impl*>(this);
    } else {
      return dynamic_cast<T*>(this);
    }
  }
  template <class T>
  const auto* as() const {
    return const_cast<Module*>(this)->as<T>();
  }

 private:
  using Visit = std::function<void(const std::string& prefix, const Module& module)>;

  void check_new_name(const std::string& name) const;
  void add_child(std::string name, std::shared_ptr<Module> module);
  void replace_child(const std::string& name, std::shared_ptr<Module> module);
  void check_child(const std::string& name, const Module* module) const;
  /// Visits this module and those beneath it, each under every name that it has.
  void walk(const std::string& prefix, const Visit& visit) const;
  TensorDict distinct(const TensorDict Module::* table, bool recurse) const;
  TensorDict all_tensors() const;
  void convert(std::optional<Device> device, std::optional<ScalarType> dtype, bool non_blocking);

  std::string name_;
  TensorDict parameters_;
  TensorDict buffers_;
  ModulesByName children_;
  rushlight::detail::TracedFlag is_training_{true};
};

/// Prints the tree of modules, with the shapes of their parameters.
RUSHLIGHT_API std::ostream& operator<<(std::ostream& stream, const Module& module);

template <class T>
std::ostream& operator<<(std::ostream& stream, const ModuleHolder<T>& holder) {
  return stream << static_cast<const Module&>(*holder);
}

}  // namespace rushlight::nn
