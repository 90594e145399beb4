#include "rushlight/optim.h"

#include <charconv>
#include <string>
#include <string_view>
#include <unordered_set>

#include "core/fail.h"
#include "core/function_ref.h"
#include "core/tensor_impl.h"
#include "rushlight/autograd.h"
#include "rushlight/binding.h"
#include "rushlight/generated/functions.h"
#include "rushlight/tracing.h"

namespace rushlight {
namespace {

struct WithGradients {
  explicit WithGradients(TensorList candidates) {
    for (const Tensor& param : candidates) {
      if (Tensor grad = param.grad(); grad.defined()) {
        params.push_back(param);
        grads.push_back(std::move(grad));
      }
    }
  }

  std::vector<Tensor> params;
  std::vector<Tensor> grads;
};

}  // namespace

namespace optim {
namespace {

constexpr std::string_view kStep = "step";

const void* key_of(const Tensor& param) { return &TensorImpl::of(param); }

Tensor on_host(const Scalar& number, ScalarType dtype) {
  return scalar_tensor(number, TensorOptions(dtype).device(kCPU));
}

Tensor initial_state(const Tensor& param, std::string_view name) {
  return name == kStep ? on_host(0, kDouble) : zeros_like(param);
}

std::vector<Tensor> all_params(const std::vector<OptimizerParamGroup>& groups) {
  std::vector<Tensor> params;
  for (const OptimizerParamGroup& group : groups)
    params.insert(params.end(), group.params().begin(), group.params().end());
  return params;
}

std::vector<std::pair<const Tensor*, std::int64_t>> versions_of(
    TensorList params, FunctionRef<bool(const Tensor&)> is_wanted) {
  std::vector<std::pair<const Tensor*, std::int64_t>> versions;
  for (const Tensor& param : params) {
    if (is_wanted(param)) versions.emplace_back(&param, param._version());
  }
  return versions;
}

void check_option(const char* name, double value, bool is_below_one = false) {
  if (value >= 0 && (value < 1 || !is_below_one)) return;
  fail<ValueError>("{} is {}; expected at least 0{}", name, value,
                   is_below_one ? " and below 1" : "");
}

template <class Options>
const Options& as(const OptimizerOptions& options, const char* name) {
  if (const auto* found = dynamic_cast<const Options*>(&options)) return *found;
  fail<TypeError>("a group has the options of another optimiser; expected {}", name);
}

std::string group_key(std::size_t group, const char* name) {
  return text("param_groups.{}.{}", group, name);
}

double saved_number(const TensorDict& state, const std::string& key) {
  const Tensor* found = state.find(key);
  if (found == nullptr || found->dim() != 0)
    fail<ValueError>("'{}' is missing or no number; expected this optimiser's state", key);
  return found->item<double>();
}

std::unique_ptr<OptimizerOptions> saved_options(const TensorDict& state, std::size_t number,
                                                const OptimizerParamGroup& group) {
  const double size = saved_number(state, group_key(number, "size"));
  if (size != static_cast<double>(group.params().size())) {
    fail<ValueError>("group {} has {} parameters; expected {}", number, size,
                     group.params().size());
  }
  std::unique_ptr<OptimizerOptions> options = group.options().clone();
  for (const OptimizerOptions::Field& field : options->fields()) {
    const double value = saved_number(state, group_key(number, field.name));
    if (field.number != nullptr) *field.number = value;
    if (field.flag != nullptr) *field.flag = value != 0;
  }
  options->check();
  return options;
}

/// The number and the name in a key like "state.3.exp_avg".
std::pair<std::size_t, std::string> parse_state_key(const std::string& key, std::size_t params) {
  constexpr std::string_view kPrefix = "state.";
  std::size_t number = params;
  const char* end = key.c_str();
  if (key.starts_with(kPrefix))
    end = std::from_chars(end + kPrefix.size(), end + key.size(), number).ptr;
  if (number >= params || *end != '.')
    fail<ValueError>("a name is '{}'; expected the state of one of {} parameters", key, params);
  return {number, end + 1};
}

}  // namespace

const OptimizerOptions& OptimizerParamGroup::options() const {
  if (!has_options()) fail("options: the group has none until it is added to an optimiser");
  return *options_;
}

OptimizerOptions& OptimizerParamGroup::options() {
  std::as_const(*this).options();
  return *options_;
}

Optimizer::Optimizer(std::vector<OptimizerParamGroup> groups,
                     std::unique_ptr<OptimizerOptions> defaults)
    : defaults_(std::move(defaults)) {
  for (OptimizerParamGroup& group : groups) add_param_group(std::move(group));
}

Optimizer::Optimizer(Optimizer&&) noexcept = default;
Optimizer::~Optimizer() = default;

void Optimizer::add_param_group(OptimizerParamGroup group) {
  const detail::ErrorContext context("Optimizer");
  if (!group.has_options()) group.set_options(defaults_->clone());
  group.options().check();
  std::unordered_set<const void*> taken;
  for (const Tensor& param : all_params(groups_)) taken.insert(key_of(param));
  for (const Tensor& param : group.params()) {
    if (!param.is_leaf()) fail<ValueError>("a parameter has a grad_fn; expected a leaf");
    if (taken.contains(key_of(param)))
      fail<ValueError>("a parameter is in more than one group; expected each in one");
  }
  groups_.push_back(std::move(group));
}

std::size_t Optimizer::size() const { return all_params(groups_).size(); }

Tensor Optimizer::step(const LossClosure& closure) {
  Tensor loss;
  if (closure) {
    const AutoGradMode with_gradients(true);
    loss = closure();
  }
  // Each replay calls this, so that it sees what a scheduler has done to the options.
  const auto update_groups = [this](TensorList /*none*/) {
    const NoGradGuard no_grad;
    const detail::ErrorContext context("step");
    for (const OptimizerParamGroup& group : groups_) group.options().check();
    for (const OptimizerParamGroup& group : groups_) {
      const WithGradients ready(group.params());
      const auto newcomers =
          versions_of(ready.params, [&](auto& each) { return !has_state(each); });
      try {
        update(group.options(), ready.params, ready.grads);
      } catch (...) {
        // A first step differs from later ones, so one that was not taken must leave no state.
        for (const auto& [param, version] : newcomers) {
          if (param->_version() == version) states_.erase(key_of(*param));
        }
        throw;
      }
    }
  };
  exists_.get();
  detail::run_untraced(update_groups, {});
  return loss;
}

void Optimizer::zero_grad(bool set_to_none) {
  for (const Tensor& param : all_params(groups_)) {
    if (set_to_none) {
      param.set_grad({});
    } else if (const Tensor grad = param.grad(); grad.defined()) {
      param.set_grad(grad.detach().zero_());
    }
  }
}

bool Optimizer::has_state(const Tensor& param) const { return states_.contains(key_of(param)); }

std::vector<Tensor> Optimizer::state_of(TensorList params, const char* name) {
  const std::string key = name;
  std::vector<Tensor> parts;
  for (const Tensor& param : params) {
    State& state = states_[key_of(param)];
    state.param = param;
    const Tensor* found = state.parts.find(key);
    parts.push_back(found != nullptr ? *found : state.parts.insert(key, initial_state(param, key)));
  }
  return parts;
}

TensorDict Optimizer::state_dict() const {
  TensorDict saved;
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    saved.insert(group_key(i, "size"), on_host(std::ssize(groups_[i].params()), kLong));
    const std::unique_ptr<OptimizerOptions> options = groups_[i].options().clone();
    for (const auto& [name, number, flag] : options->fields()) {
      saved.insert(group_key(i, name),
                   number != nullptr ? on_host(*number, kDouble) : on_host(*flag, kBool));
    }
  }
  const std::vector<Tensor> params = all_params(groups_);
  for (std::size_t i = 0; i < params.size(); ++i) {
    if (!has_state(params[i])) continue;
    for (const auto& part : states_.at(key_of(params[i])).parts)
      saved.insert(text("state.{}.{}", i, part.key()), part.value());
  }
  return saved;
}

void Optimizer::load_state_dict(const TensorDict& state) {
  const NoGradGuard no_grad;
  const detail::ErrorContext context("load_state_dict");
  if (state.contains(group_key(groups_.size(), "size")))
    fail<ValueError>("the state has more groups; expected {}", groups_.size());
  std::vector<std::unique_ptr<OptimizerOptions>> options;
  options.reserve(groups_.size());
  for (std::size_t i = 0; i < groups_.size(); ++i)
    options.push_back(saved_options(state, i, groups_[i]));

  const std::vector<Tensor> params = all_params(groups_);
  decltype(states_) states;
  for (const auto& item : state) {
    if (item.key().starts_with("param_groups.")) continue;
    const auto [number, name] = parse_state_key(item.key(), params.size());
    const Tensor part = initial_state(params[number], name);
    if (item->sizes() != part.sizes())
      fail<ValueError>("'{}' has shape {}; expected {}", item.key(), item->sizes(), part.sizes());
    State& loaded = states[key_of(params[number])];
    loaded.param = params[number];
    if (!loaded.parts.contains(name)) loaded.parts.insert(name, part.copy_(item.value()));
  }
  states_ = std::move(states);
  for (std::size_t i = 0; i < groups_.size(); ++i) groups_[i].set_options(std::move(options[i]));
}

std::unique_ptr<OptimizerOptions> SGDOptions::clone() const {
  return std::make_unique<SGDOptions>(*this);
}

std::vector<OptimizerOptions::Field> SGDOptions::fields() {
  return {{"lr", &lr_},
          {"momentum", &momentum_},
          {"dampening", &dampening_},
          {"weight_decay", &weight_decay_},
          {"nesterov", nullptr, &nesterov_}};
}

void SGDOptions::check() const {
  check_option("lr", lr_);
  check_option("momentum", momentum_);
  check_option("weight_decay", weight_decay_);
  if (nesterov_ && (momentum_ == 0 || dampening_ != 0))
    fail<ValueError>("nesterov is on; expected it only with momentum and no dampening");
}

void SGD::update(const OptimizerOptions& options, TensorList params, TensorList grads) {
  const auto& own = as<SGDOptions>(options, "SGDOptions");
  // A parameter's first gradient is not damped.
  std::vector<Tensor> parted[2][2];
  for (std::size_t i = 0; i < params.size(); ++i) {
    auto& [some_params, some_grads] = parted[has_state(params[i]) ? 1 : 0];
    some_params.push_back(params[i]);
    some_grads.push_back(grads[i]);
  }
  for (const int is_damped : {0, 1}) {
    const auto& [some_params, some_grads] = parted[is_damped];
    const std::vector<Tensor> buffers =
        state_of(own.momentum() != 0 ? some_params : TensorList(), "momentum_buffer");
    _sgd_step(some_params, some_grads, buffers, own.lr(), own.momentum(),
              is_damped * own.dampening(), own.weight_decay(), own.nesterov(), /*maximize=*/false);
  }
}

std::unique_ptr<OptimizerOptions> AdamOptions::clone() const {
  return std::make_unique<AdamOptions>(*this);
}

std::unique_ptr<OptimizerOptions> AdamWOptions::clone() const {
  return std::make_unique<AdamWOptions>(*this);
}

std::vector<OptimizerOptions::Field> AdamOptions::fields() {
  return {{"lr", &lr_},   {"beta1", &std::get<0>(betas_)},  {"beta2", &std::get<1>(betas_)},
          {"eps", &eps_}, {"weight_decay", &weight_decay_}, {"amsgrad", nullptr, &amsgrad_}};
}

void AdamOptions::check() const {
  check_option("lr", lr_);
  check_option("the first beta", std::get<0>(betas_), /*is_below_one=*/true);
  check_option("the second beta", std::get<1>(betas_), /*is_below_one=*/true);
  check_option("eps", eps_);
  check_option("weight_decay", weight_decay_);
}

void Adam::update(const OptimizerOptions& options, TensorList params, TensorList grads) {
  const auto& own = as<AdamOptions>(options, "AdamOptions or AdamWOptions");
  const std::vector<Tensor> steps = state_of(params, "step");
  const std::vector<Tensor> means = state_of(params, "exp_avg");
  const std::vector<Tensor> squares = state_of(params, "exp_avg_sq");
  const std::vector<Tensor> maxima =
      state_of(own.amsgrad() ? params : TensorList(), "max_exp_avg_sq");
  const auto [beta1, beta2] = own.betas();
  _adam_step(params, grads, steps, means, squares, maxima, own.lr(), beta1, beta2, own.eps(),
             own.weight_decay(), is_decoupled_, /*maximize=*/false);
}

}  // namespace optim

Tensor nn::utils::clip_grad_norm_(TensorList parameters, double max_norm, double norm_type,
                                  bool error_if_nonfinite) {
  const rushlight::detail::ErrorContext context("clip_grad_norm_");
  const std::vector<Tensor> grads = WithGradients(parameters).grads;
  Tensor norm = _total_norm(grads, norm_type, error_if_nonfinite);
  _clip_to_norm(grads, max_norm, norm);
  return norm;
}

void nn::utils::clip_grad_value_(TensorList parameters, double clip_value) {
  const rushlight::detail::ErrorContext context("clip_grad_value_");
  _clip_to_value(WithGradients(parameters).grads, clip_value);
}

}  // namespace rushlight
