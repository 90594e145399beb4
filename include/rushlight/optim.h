#pragma once

// Optimisers and gradient clipping, in libtorch's spelling. A step is one pass over each group's
// tensors, and does not wait for the device.

#include <cstddef>
#include <functional>
#include <memory>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "rushlight/export.h"
#include "rushlight/files.h"
#include "rushlight/nn/options.h"
#include "rushlight/tensor.h"
#include "rushlight/traced_flag.h"

namespace rushlight::optim {

class RUSHLIGHT_API OptimizerOptions {
 public:
  /// An option as a checkpoint reaches it: through one of the two pointers.
  struct Field {
    const char* name;
    double* number = nullptr;
    bool* flag = nullptr;
  };

  OptimizerOptions() = default;
  OptimizerOptions(const OptimizerOptions&) = default;
  OptimizerOptions& operator=(const OptimizerOptions&) = default;
  virtual ~OptimizerOptions() = default;

  virtual double get_lr() const = 0;
  virtual void set_lr(double lr) = 0;
  virtual std::unique_ptr<OptimizerOptions> clone() const = 0;
  virtual std::vector<Field> fields() = 0;
  /// Throws a `ValueError` if an option is out of range.
  virtual void check() const = 0;
};

/// Parameters that share options: their own, or else a copy of the optimiser's defaults.
class RUSHLIGHT_API OptimizerParamGroup {
 public:
  OptimizerParamGroup(std::vector<Tensor> params,
                      std::unique_ptr<OptimizerOptions> options = nullptr)
      : params_(std::move(params)), options_(std::move(options)) {}
  OptimizerParamGroup(const OptimizerParamGroup& other)
      : params_(other.params_), options_(other.options_ ? other.options_->clone() : nullptr) {}
  OptimizerParamGroup(OptimizerParamGroup&&) noexcept = default;
  OptimizerParamGroup& operator=(OptimizerParamGroup&&) noexcept = default;
  ~OptimizerParamGroup() = default;

  std::vector<Tensor>& params() { return params_; }
  const std::vector<Tensor>& params() const { return params_; }
  bool has_options() const { return options_ != nullptr; }
  /// These throw if there are none.
  OptimizerOptions& options();
  const OptimizerOptions& options() const;
  void set_options(std::unique_ptr<OptimizerOptions> options) { options_ = std::move(options); }

 private:
  std::vector<Tensor> params_;
  std::unique_ptr<OptimizerOptions> options_;
};

class RUSHLIGHT_API Optimizer {
 public:
  /// Computes the loss and its gradients.
  using LossClosure = std::function<Tensor()>;

  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer();

  /// Updates the parameters that have gradients. Returns the closure's result, if there is one.
  Tensor step(const LossClosure& closure = nullptr);
  /// Drops the gradients, or fills them with zeros.
  void zero_grad(bool set_to_none = true);

  void add_param_group(OptimizerParamGroup group);
  std::vector<OptimizerParamGroup>& param_groups() { return groups_; }
  const std::vector<OptimizerParamGroup>& param_groups() const { return groups_; }
  const OptimizerOptions& defaults() const { return *defaults_; }
  /// The number of parameters.
  std::size_t size() const;

  /// Options under names like "param_groups.0.lr", and the state itself under names like
  /// "state.3.exp_avg", with the parameters numbered through all groups.
  TensorDict state_dict() const;
  /// Copies the state to each parameter's device. If it throws, nothing has changed.
  void load_state_dict(const TensorDict& state);

 protected:
  Optimizer(std::vector<OptimizerParamGroup> groups, std::unique_ptr<OptimizerOptions> defaults);
  Optimizer(Optimizer&&) noexcept;

  /// Runs without grad mode. The options have passed their `check`.
  virtual void update(const OptimizerOptions& options, TensorList params, TensorList grads) = 0;

  /// One part of each parameter's state, which is zero at first. "step" is a number on the host,
  /// and all others are like their parameter.
  std::vector<Tensor> state_of(TensorList params, const char* name);
  bool has_state(const Tensor& param) const;

 private:
  struct State {
    /// Keeps its key from being used again.
    Tensor param;
    TensorDict parts;
  };

  std::unique_ptr<OptimizerOptions> defaults_;
  std::vector<OptimizerParamGroup> groups_;
  std::unordered_map<const void*, State> states_;
  /// A trace that calls `step` holds only while this is there.
  rushlight::detail::TracedFlag exists_{true};
};

class RUSHLIGHT_API SGDOptions : public OptimizerOptions {
 public:
  SGDOptions(double lr) : lr_(lr) {}

  double get_lr() const override { return lr_; }
  void set_lr(double lr) override { lr_ = lr; }
  std::unique_ptr<OptimizerOptions> clone() const override;
  std::vector<Field> fields() override;
  void check() const override;

  RUSHLIGHT_ARG(double, lr);
  RUSHLIGHT_ARG(double, momentum) = 0;
  RUSHLIGHT_ARG(double, dampening) = 0;
  RUSHLIGHT_ARG(double, weight_decay) = 0;
  RUSHLIGHT_ARG(bool, nesterov) = false;
};

/// Gradient descent, with momentum if asked. Gradients may be sparse.
class RUSHLIGHT_API SGD : public Optimizer {
 public:
  SGD(std::vector<OptimizerParamGroup> groups, const SGDOptions& defaults)
      : Optimizer(std::move(groups), defaults.clone()) {}
  SGD(std::vector<Tensor> params, const SGDOptions& defaults)
      : SGD(std::vector{OptimizerParamGroup(std::move(params))}, defaults) {}

 private:
  void update(const OptimizerOptions& options, TensorList params, TensorList grads) override;
};

class RUSHLIGHT_API AdamOptions : public OptimizerOptions {
 public:
  using Betas = std::tuple<double, double>;

  AdamOptions(double lr = 1e-3) : lr_(lr) {}

  double get_lr() const override { return lr_; }
  void set_lr(double lr) override { lr_ = lr; }
  std::unique_ptr<OptimizerOptions> clone() const override;
  std::vector<Field> fields() override;
  void check() const override;

  RUSHLIGHT_ARG(double, lr);
  RUSHLIGHT_ARG(Betas, betas) = { 0.9, 0.999 };
  RUSHLIGHT_ARG(double, eps) = 1e-8;
  RUSHLIGHT_ARG(double, weight_decay) = 0;
  RUSHLIGHT_ARG(bool, amsgrad) = false;
};

/// The same, but for a weight decay of 0.01 at first.
class RUSHLIGHT_API AdamWOptions : public AdamOptions {
 public:
  AdamWOptions(double lr = 1e-3) : AdamOptions(lr) { weight_decay(1e-2); }
  /// For the result of a chain of settings.
  AdamWOptions(const AdamOptions& options) : AdamOptions(options) {}

  std::unique_ptr<OptimizerOptions> clone() const override;
};

/// Steps by a running average of gradients, over the root of one of their squares.
class RUSHLIGHT_API Adam : public Optimizer {
 public:
  explicit Adam(std::vector<OptimizerParamGroup> groups, const AdamOptions& defaults = {})
      : Optimizer(std::move(groups), std::make_unique<AdamOptions>(defaults)) {}
  explicit Adam(std::vector<Tensor> params, const AdamOptions& defaults = {})
      : Adam(std::vector{OptimizerParamGroup(std::move(params))}, defaults) {}

 private:
  friend class AdamW;

  Adam(std::vector<OptimizerParamGroup> groups, const AdamWOptions& defaults, bool is_decoupled)
      : Optimizer(std::move(groups), defaults.clone()), is_decoupled_(is_decoupled) {}

  void update(const OptimizerOptions& options, TensorList params, TensorList grads) override;

  bool is_decoupled_ = false;
};

/// `Adam` whose weight decay shrinks the parameters, and leaves the gradients alone.
class RUSHLIGHT_API AdamW : public Adam {
 public:
  explicit AdamW(std::vector<OptimizerParamGroup> groups, const AdamWOptions& defaults = {})
      : Adam(std::move(groups), defaults, /*is_decoupled=*/true) {}
  explicit AdamW(std::vector<Tensor> params, const AdamWOptions& defaults = {})
      : AdamW(std::vector{OptimizerParamGroup(std::move(params))}, defaults) {}
};

}  // namespace rushlight::optim

namespace rushlight::nn::utils {

/// Scales the parameters' gradients down to a total norm of `max_norm`. Returns the norm that they
/// had: as a tensor, unlike libtorch, so that it need not wait for the device.
RUSHLIGHT_API Tensor clip_grad_norm_(TensorList parameters, double max_norm, double norm_type = 2,
                                     bool error_if_nonfinite = false);

/// Confines each element of the parameters' gradients to at most `clip_value` in magnitude.
RUSHLIGHT_API void clip_grad_value_(TensorList parameters, double clip_value);

}  // namespace rushlight::nn::utils
