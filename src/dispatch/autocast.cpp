#include "dispatch/autocast.h"

#include <unordered_map>

#include "core/fail.h"
#include "core/tensor_impl.h"
#include "core/tensors.h"
#include "core/trace_hook.h"
#include "rushlight/autocast.h"

namespace rushlight {
namespace autocast {
namespace {

/// The copy of a parameter, and what tells whether it still is one.
struct CachedCopy {
  bool serves(ScalarType dtype) const {
    return copy.defined() && copy.dtype() == dtype && copy._version() == 0 &&
           copy.requires_grad() == thread_modes.grad_enabled && source._version() == version &&
           address_number(source) == address;
  }

  Tensor source;
  Tensor copy;
  std::int64_t version = 0;
  std::uintptr_t address = 0;
};

using Cache = std::unordered_map<const TensorImpl*, CachedCopy>;

struct Settings {
  /// What `ThreadModes::autocast_dtype` is while autocast is on.
  ScalarType dtypes[kDeviceTypeCount] = {kBFloat16, kHalf, kHalf, kHalf};
  bool caches = true;
  int nesting = 0;
  /// Owned until the outermost block ends. No destructor frees it, since a thread may end after the
  /// interpreter whose objects the tensors hold.
  Cache* cache = nullptr;
};

constinit thread_local Settings settings;

int position_of(DeviceType device_type) {
  if (device_type == kMeta) fail("autocast: the device is meta; expected cpu, cuda or vulkan");
  return static_cast<int>(device_type);
}

Tensor lowered(const Tensor& tensor, ScalarType dtype) {
  const bool is_parameter = tensor.requires_grad() && tensor.is_leaf() && !tensor.is_view() &&
                            tensor.layout() == kStrided;
  // A trace must hold the cast, which it then does only once anyway.
  const bool caches = settings.caches && settings.nesting > 0 && trace_hook() == nullptr;
  if (!is_parameter || !caches) return tensor.to(dtype);
  if (settings.cache == nullptr) settings.cache = new Cache;
  CachedCopy& entry = (*settings.cache)[&TensorImpl::of(tensor)];
  if (!entry.serves(dtype))
    entry = {tensor, tensor.to(dtype), tensor._version(), address_number(tensor)};
  return entry.copy;
}

std::optional<ScalarType> lower_dtype(const Tensor& tensor) {
  return thread_modes.autocast_dtype[static_cast<int>(tensor.device().type())];
}

}  // namespace

bool is_autocast_enabled(DeviceType device_type) {
  return thread_modes.autocast_dtype[position_of(device_type)].has_value();
}

void set_autocast_enabled(DeviceType device_type, bool enabled) {
  const int position = position_of(device_type);
  thread_modes.autocast_dtype[position] =
      enabled ? std::optional(settings.dtypes[position]) : std::nullopt;
}

ScalarType get_autocast_dtype(DeviceType device_type) {
  return settings.dtypes[position_of(device_type)];
}

void set_autocast_dtype(DeviceType device_type, ScalarType dtype) {
  if (!is_floating_point(dtype))
    fail<DTypeError>("autocast: dtype is {}; expected a floating-point one", dtype);
  settings.dtypes[position_of(device_type)] = dtype;
  set_autocast_enabled(device_type, is_autocast_enabled(device_type));
}

int increment_nesting() { return ++settings.nesting; }

int decrement_nesting() {
  if (settings.nesting > 0) --settings.nesting;
  if (settings.nesting == 0) clear_cache();
  return settings.nesting;
}

bool is_autocast_cache_enabled() { return settings.caches; }
void set_autocast_cache_enabled(bool enabled) { settings.caches = enabled; }
void clear_cache() { delete std::exchange(settings.cache, nullptr); }

Casts::Casts(const char* name, Rule on_cpu, Rule on_gpu,
             std::initializer_list<TensorList> arguments)
    : context_(name), on_cpu_(on_cpu), on_gpu_(on_gpu) {
  std::size_t count = 0;
  for (const TensorList tensors : arguments) {
    count += tensors.size();
    for (const Tensor& tensor : tensors) {
      if (rule_for(tensor) == Rule::None) continue;
      widest_ = widest_.value_or(tensor.dtype()) == tensor.dtype() ? tensor.dtype() : kFloat;
    }
  }
  copies_.reserve(count);
}

Casts::~Casts() = default;

Rule Casts::rule_for(const Tensor& tensor) const {
  const bool is_eligible = tensor.defined() && tensor.is_floating_point() &&
                           tensor.dtype() != kDouble && lower_dtype(tensor);
  if (!is_eligible) return Rule::None;
  return tensor.is_cpu() ? on_cpu_ : on_gpu_;
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): an argument outlives its call
const Tensor& Casts::operator()(const Tensor& tensor) {
  const Rule rule = rule_for(tensor);
  if (rule == Rule::None) return tensor;
  if (rule == Rule::Refused) {
    fail(
        "it is unsafe to autocast, since its gradient may not fit a half type; expected the form "
        "that takes logits, or autocast turned off");
  }
  const ScalarType wide = rule == Rule::Widest ? *widest_ : kFloat;
  const ScalarType dtype = rule == Rule::Lower ? *lower_dtype(tensor) : wide;
  if (dtype == tensor.dtype()) return tensor;
  return copies_.emplace_back(rule == Rule::Lower ? lowered(tensor, dtype) : tensor.to(dtype));
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

OptionalRef<Tensor> Casts::operator()(OptionalRef<Tensor> tensor) {
  return tensor ? (*this)(*tensor) : tensor;
}

Operand Casts::operator()(const Operand& operand) {
  return operand.is_tensor() ? (*this)(operand.tensor()) : operand;
}

std::optional<Operand> Casts::operator()(const std::optional<Operand>& operand) {
  return operand ? (*this)(*operand) : operand;
}

TensorList Casts::operator()(TensorList tensors) {
  const std::size_t first = copies_.size();
  for (const Tensor& tensor : tensors) {
    if (const Tensor& cast = (*this)(tensor); &cast == &tensor) copies_.push_back(tensor);
  }
  return TensorList(copies_).slice(first);
}

std::optional<ScalarType> Casts::operator()(std::optional<ScalarType> dtype) const {
  return !dtype && widest_ ? kFloat : dtype;
}

}  // namespace autocast

AutocastGuard::AutocastGuard(DeviceType device_type, std::optional<ScalarType> dtype, bool enabled)
    : device_type_(device_type),
      previous_dtype_(autocast::get_autocast_dtype(device_type)),
      was_enabled_(autocast::is_autocast_enabled(device_type)) {
  autocast::set_autocast_dtype(device_type, dtype.value_or(previous_dtype_));
  autocast::set_autocast_enabled(device_type, enabled);
  autocast::increment_nesting();
}

AutocastGuard::~AutocastGuard() {
  autocast::decrement_nesting();
  autocast::set_autocast_dtype(device_type_, previous_dtype_);
  autocast::set_autocast_enabled(device_type_, was_enabled_);
}

}  // namespace rushlight
