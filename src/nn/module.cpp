#include "rushlight/nn/module.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <ostream>
#include <typeinfo>
#include <unordered_set>

#include "core/fail.h"
#include "core/tensor_impl.h"
#include "rushlight/autograd.h"
#include "rushlight/binding.h"
#include "rushlight/nn/containers.h"

namespace rushlight::nn {
namespace {

using rushlight::detail::ErrorContext;

/// For instance "Linear" for `rushlight::nn::LinearImpl`.
std::string class_name(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  std::string name = demangled != nullptr ? demangled.get() : type.name();
  name.erase(0, name.rfind(':', name.find('<')) + 1);
  if (name.ends_with("Impl")) name.resize(name.size() - 4);
  return name;
}

std::string joined(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : prefix + '.' + name;
}

std::string listed(const std::vector<std::string>& names) {
  constexpr std::size_t kShown = 5;
  std::string result = names.empty() ? "none" : "";
  for (std::size_t i = 0; i < std::min(names.size(), kShown); ++i)
    result += text("{}'{}'", i == 0 ? "" : ", ", names[i]);
  return names.size() > kShown ? text("{} and {} more", result, names.size() - kShown) : result;
}

void print(std::ostream& stream, const Module& module, const std::string& indent) {
  stream << module.name() << '(';
  const char* separator = "";
  for (const auto& parameter : module.named_parameters(false))
    stream << std::exchange(separator, ", ") << parameter.key() << '=' << parameter->sizes();
  for (const auto& child : module.named_children()) {
    stream << '\n' << indent << "  (" << child.key() << "): ";
    print(stream, *child.value(), indent + "  ");
  }
  stream << (module.named_children().is_empty() ? ")" : '\n' + indent + ')');
}

}  // namespace

void detail::throw_empty_holder() {
  fail("the module holder is empty; expected one that was given a module");
}

Module::Module() = default;
Module::Module(std::string name) : name_(std::move(name)) {}
Module::Module(const Module& other) = default;
Module::~Module() = default;

std::string Module::name() const { return name_.empty() ? class_name(typeid(*this)) : name_; }

void Module::check_new_name(const std::string& name) const {
  if (name.empty() || name.find('.') != std::string::npos)
    fail<ValueError>("the name is '{}'; expected one that is not empty and has no dot", name);
  if (parameters_.contains(name) || buffers_.contains(name) || children_.contains(name))
    fail<ValueError>("the name '{}' is taken; expected a new one", name);
}

Tensor& Module::register_parameter(std::string name, Tensor tensor, bool requires_grad) {
  const ErrorContext context("register_parameter");
  check_new_name(name);
  if (tensor.defined()) {
    if (!tensor.is_leaf())
      fail<ValueError>("'{}' is computed from tensors that need gradients; detach() it", name);
    tensor.requires_grad_(requires_grad);
  }
  return parameters_.insert(std::move(name), std::move(tensor));
}

Tensor& Module::register_buffer(std::string name, Tensor tensor) {
  const ErrorContext context("register_buffer");
  check_new_name(name);
  return buffers_.insert(std::move(name), std::move(tensor));
}

void Module::check_child(const std::string& name, const Module* module) const {
  if (module == nullptr) fail<ValueError>("'{}' is null; expected a module", name);
  module->walk("", [&](const std::string&, const Module& part) {
    if (&part == this) fail<ValueError>("'{}' would make the module a part of itself", name);
  });
}

void Module::add_child(std::string name, std::shared_ptr<Module> module) {
  const ErrorContext context("register_module");
  check_new_name(name);
  check_child(name, module.get());
  children_.insert(std::move(name), std::move(module));
}

void Module::replace_child(const std::string& name, std::shared_ptr<Module> module) {
  const ErrorContext context("replace_module");
  if (as<detail::ModuleRow>() != nullptr)
    fail<TypeError>("a {} would go on using '{}'; make a new one", this->name(), name);
  if (!children_.contains(name)) fail<ValueError>("there is no submodule '{}'", name);
  check_child(name, module.get());
  children_[name] = std::move(module);
}

void Module::walk(const std::string& prefix, const Visit& visit) const {
  visit(prefix, *this);
  for (const auto& child : children_) child.value()->walk(joined(prefix, child.key()), visit);
}

TensorDict Module::distinct(const TensorDict Module::* table, bool recurse) const {
  TensorDict result;
  std::unordered_set<const void*> seen;
  const Visit collect = [&](const std::string& prefix, const Module& module) {
    for (const auto& item : module.*table) {
      if (item->defined() && seen.insert(&TensorImpl::of(*item)).second)
        result.insert(joined(prefix, item.key()), *item);
    }
  };
  recurse ? walk("", collect) : collect("", *this);
  return result;
}

std::vector<Tensor> Module::parameters(bool recurse) const {
  return named_parameters(recurse).values();
}
TensorDict Module::named_parameters(bool recurse) const {
  return distinct(&Module::parameters_, recurse);
}
std::vector<Tensor> Module::buffers(bool recurse) const { return named_buffers(recurse).values(); }
TensorDict Module::named_buffers(bool recurse) const {
  return distinct(&Module::buffers_, recurse);
}

std::vector<std::shared_ptr<Module>> Module::children() const { return children_.values(); }

std::vector<std::shared_ptr<Module>> Module::modules(bool include_self) const {
  return named_modules("", include_self).values();
}

Module::ModulesByName Module::named_modules(const std::string& prefix, bool include_self) const {
  if (include_self && weak_from_this().expired())
    fail("modules: the {} has no holder or shared_ptr; pass include_self = false", name());
  ModulesByName result;
  std::unordered_set<const void*> seen;
  walk(prefix, [&](const std::string& path, const Module& module) {
    if ((include_self || &module != this) && seen.insert(&module).second)
      result.insert(path, std::const_pointer_cast<Module>(module.shared_from_this()));
  });
  return result;
}

void Module::apply(const std::function<void(Module&)>& function) {
  function(*this);
  for (const std::shared_ptr<Module>& module : modules(false)) function(*module);
}

TensorDict Module::all_tensors() const {
  TensorDict result;
  walk("", [&](const std::string& prefix, const Module& module) {
    for (const TensorDict* table : {&module.parameters_, &module.buffers_}) {
      for (const auto& item : *table) {
        if (item->defined()) result.insert(joined(prefix, item.key()), *item);
      }
    }
  });
  return result;
}

TensorDict Module::state_dict() const {
  TensorDict state = all_tensors();
  for (auto& item : state) item.value() = item->detach();
  return state;
}

IncompatibleKeys Module::load_state_dict(const TensorDict& state, bool strict) {
  const ErrorContext context("load_state_dict");
  const TensorDict own = all_tensors();
  IncompatibleKeys keys;
  for (const auto& item : own) {
    if (!state.contains(item.key())) keys.missing_keys.push_back(item.key());
  }
  for (const auto& given : state) {
    const Tensor* target = own.find(given.key());
    if (target == nullptr) {
      keys.unexpected_keys.push_back(given.key());
    } else if (given->sizes() != target->sizes()) {
      fail<ValueError>("'{}' has shape {}; expected {}", given.key(), given->sizes(),
                       target->sizes());
    }
  }
  if (strict && !(keys.missing_keys.empty() && keys.unexpected_keys.empty())) {
    fail<ValueError>("the names do not fit the {}. Missing: {}. Unexpected: {}", name(),
                     listed(keys.missing_keys), listed(keys.unexpected_keys));
  }

  const NoGradGuard no_grad;
  for (const auto& target : own) {
    const Tensor* given = state.find(target.key());
    if (given == nullptr) continue;
    if (target->is_meta()) {
      target->set_data(given->to(target->dtype()));
    } else {
      target->copy_(*given);
    }
  }
  return keys;
}

void Module::train(bool on) {
  is_training_.set(on);
  for (const auto& child : children_) child.value()->train(on);
}

void Module::convert(std::optional<Device> device, std::optional<ScalarType> dtype,
                     bool non_blocking) {
  if (dtype && kind_of(*dtype) < NumberKind::Floating)
    fail<TypeError>("to: the dtype is {}; expected a floating-point or complex one", *dtype);
  const NoGradGuard no_grad;
  for (const auto& item : all_tensors()) {
    const auto wanted = kind_of(item->dtype()) < NumberKind::Floating ? std::nullopt : dtype;
    const Tensor converted = item->to(device, wanted, non_blocking);
    if (converted.is_same(*item)) continue;
    const Tensor gradient = item->grad();
    item->set_grad({});
    item->set_data(converted);
    if (gradient.defined()) item->set_grad(gradient.to(device, wanted, non_blocking));
  }
}

void Module::to(Device device, bool non_blocking) { convert(device, std::nullopt, non_blocking); }
void Module::to(ScalarType dtype, bool non_blocking) { convert(std::nullopt, dtype, non_blocking); }
void Module::to(Device device, ScalarType dtype, bool non_blocking) {
  convert(device, dtype, non_blocking);
}

void Module::zero_grad(bool set_to_none) {
  for (const Tensor& parameter : parameters()) {
    const Tensor gradient = parameter.grad();
    if (gradient.defined()) parameter.set_grad(set_to_none ? Tensor() : gradient.detach().zero_());
  }
}

std::ostream& operator<<(std::ostream& stream, const Module& module) {
  print(stream, module, "");
  return stream;
}

namespace detail {

ModuleRow::ModuleRow(const char* name) : Module(name) {}

const std::shared_ptr<Module>& ModuleRow::ptr(std::size_t index) const {
  if (index >= size())
    fail<IndexError>("{}: the index is {}; expected one below {}", name(), index, size());
  return row_[index];
}

void ModuleRow::append(std::string name, std::shared_ptr<Module> module) {
  row_.push_back(
      register_module(name.empty() ? std::to_string(size()) : std::move(name), std::move(module)));
}

void ModuleRow::throw_wrong_class(std::size_t index) const {
  fail<TypeError>("{}: module {} is a {}; expected the class given to `at`", name(), index,
                  row_[index]->name());
}

}  // namespace detail

Tensor SequentialImpl::forward(Tensor input) {
  for (std::size_t i = 0; i < steps_.size(); ++i) input = steps_[i](*ptr(i), input);
  return input;
}

}  // namespace rushlight::nn
