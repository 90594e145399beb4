// Each optimiser's options, as the factors of math/update.h.

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "core/fail.h"
#include "generated/optim_parts.h"
#include "ops/nn/update.h"
#include "ops/output.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

using enum update::Factor;
using update::Decay;
using update::Rule;
using update::Step;

/// One number for each parameter. They live on the host, since the factors depend on them.
class HostNumbers {
 public:
  HostNumbers(const NamedList& list, TensorList params)
      : tensors_(list.tensors), earlier_(tensors_.size()) {
    check_length(list, params.size());
    for (const Tensor& tensor : tensors_) {
      if (tensor.numel() != 1 || tensor.is_complex()) {
        fail<ValueError>("{} holds {} of shape {}; expected one real number", list.name,
                         tensor.dtype(), tensor.sizes());
      }
      // Programs move all state along with their model. This way that costs only one wait.
      if (!tensor.is_cpu() || tensor.is_neg()) tensor.set_data(tensor.cpu().resolve_neg());
      check_not_read_only({list.name, tensor});
    }
  }

  double count_one(std::size_t index) { return store(index, remember(index) + 1); }
  double multiply(std::size_t index, double factor) {
    return store(index, remember(index) * factor);
  }
  void take_back(std::size_t index) {
    if (const std::optional<double> number = earlier_[index]) store(index, *number);
  }

 private:
  double load(std::size_t index) const {
    return Scalar::load(tensors_[index].data_ptr(), tensors_[index].dtype()).toDouble();
  }
  double remember(std::size_t index) { return earlier_[index].emplace(load(index)); }
  /// Gives the number as it was rounded.
  double store(std::size_t index, double number) const {
    Scalar(number).store(tensors_[index].data_ptr(), tensors_[index].dtype());
    count_write(tensors_[index]);
    return load(index);
  }

  TensorList tensors_;
  std::vector<std::optional<double>> earlier_;
};

NamedList required(const char* name, TensorList tensors, TensorList params) {
  check_length({name, tensors}, params.size());
  return {name, tensors};
}

Step descent(Rule rule, double weight_decay, bool is_decoupled, bool maximize) {
  const Decay decay = is_decoupled ? Decay::OfParameter : Decay::OfGradient;
  Step step = {{rule, weight_decay != 0 ? decay : Decay::None}};
  step.factors[kSign] = maximize ? -1 : 1;
  step.factors[kDecay] = weight_decay;
  step.factors[kRootScale] = step.factors[kGradientShare] = step.factors[kAverageShare] = 1;
  return step;
}

Step with_averages(Step step, double beta1, double beta2, double eps) {
  step.factors[kKeep] = beta1;
  step.factors[kTake] = 1 - beta1;
  step.factors[kKeepSquares] = beta2;
  step.factors[kTakeSquares] = 1 - beta2;
  step.factors[kEpsilon] = eps;
  return step;
}

/// The weight that an average which started from zero has gathered.
double gathered(double beta, double count) { return 1 - std::pow(beta, count); }

/// Calls `adjust(step, count, index)` for each parameter, with its count of steps raised. A step
/// that fails leaves the count as it was, and also the numbers that `adjust` changes.
void counted_update(const UpdateLists& lists, TensorList steps, const Operand& lr, Step common,
                    FunctionRef<void(Step&, double, std::size_t)> adjust,
                    HostNumbers* adjusted = nullptr) {
  HostNumbers counts({"steps", steps}, lists[update::kParam].tensors);
  const auto step_of = [&](std::size_t index) {
    Step step = common;
    adjust(step, counts.count_one(index), index);
    return step;
  };
  update_all(lists, lr, step_of, [&](std::size_t index) {
    counts.take_back(index);
    if (adjusted != nullptr) adjusted->take_back(index);
  });
}

UpdateLists adam_lists(TensorList params, TensorList grads, TensorList averages, TensorList squares,
                       TensorList greatest_squares = {}) {
  return {NamedList{"params", params},
          required("grads", grads, params),
          required("exp_avgs", averages, params),
          required("exp_avg_sqs", squares, params),
          {"max_exp_avg_sqs", greatest_squares}};
}

constexpr auto kUnadjusted = [](Step& /*step*/, double /*count*/, std::size_t /*index*/) {};

}  // namespace

void sgd_step_composite(TensorList params, TensorList grads, TensorList momentum_buffers,
                        const Operand& lr, double momentum, double dampening, double weight_decay,
                        bool nesterov, bool maximize) {
  const UpdateLists lists = {NamedList{"params", params},
                             required("grads", grads, params),
                             {"momentum_buffers", momentum_buffers}};
  if (!has_sparse(grads)) {
    Step step = descent(Rule::Sgd, weight_decay, false, maximize);
    step.form.looks_ahead = nesterov;
    step.factors[kKeep] = momentum;
    step.factors[kTake] = 1 - dampening;
    if (nesterov) step.factors[kAverageShare] = momentum;
    return update_all(lists, lr, [&](std::size_t) { return step; });
  }
  const bool has_momentum = !momentum_buffers.empty();
  if (has_momentum) check_length(lists[update::kAverage], params.size());
  for (std::size_t i = 0; i < params.size(); ++i) {
    if (has_sparse(grads[i]) && !has_momentum && weight_decay == 0) {
      const double rate = (lr.is_tensor() ? lr.tensor().item() : lr.scalar()).toDouble();
      params[i].add_(grads[i], maximize ? rate : -rate);
    } else {
      sgd_step_composite(params[i], grads[i].to_dense(),
                         has_momentum ? momentum_buffers[i] : TensorList(), lr, momentum, dampening,
                         weight_decay, nesterov, maximize);
    }
  }
}

// Kingma and Ba, "Adam: a method for stochastic optimization" (2015); Loshchilov and Hutter,
// "Decoupled weight decay regularization" (2019).
void adam_step_composite(TensorList params, TensorList grads, TensorList steps, TensorList exp_avgs,
                         TensorList exp_avg_sqs, TensorList max_exp_avg_sqs, const Operand& lr,
                         double beta1, double beta2, double eps, double weight_decay,
                         bool decoupled_weight_decay, bool maximize) {
  const Step common = descent(Rule::Adam, weight_decay, decoupled_weight_decay, maximize);
  counted_update(adam_lists(params, grads, exp_avgs, exp_avg_sqs, max_exp_avg_sqs), steps, lr,
                 with_averages(common, beta1, beta2, eps),
                 [&](Step& step, double count, std::size_t) {
                   step.factors[kAverageShare] = 1 / gathered(beta1, count);
                   step.factors[kRootScale] = 1 / std::sqrt(gathered(beta2, count));
                 });
}

// Dozat, "Incorporating Nesterov momentum into Adam" (2016).
void nadam_step_composite(TensorList params, TensorList grads, TensorList steps,
                          TensorList mu_products, TensorList exp_avgs, TensorList exp_avg_sqs,
                          const Operand& lr, double beta1, double beta2, double eps,
                          double weight_decay, bool decoupled_weight_decay, bool maximize,
                          double momentum_decay) {
  HostNumbers products({"mu_products", mu_products}, params);
  const auto mu = [&](double count) {
    return beta1 * (1 - 0.5 * std::pow(0.96, count * momentum_decay));
  };
  Step common = descent(Rule::Adam, weight_decay, decoupled_weight_decay, maximize);
  common.form.looks_ahead = true;
  counted_update(
      adam_lists(params, grads, exp_avgs, exp_avg_sqs), steps, lr,
      with_averages(common, beta1, beta2, eps),
      [&](Step& step, double count, std::size_t index) {
        const double product = products.multiply(index, mu(count));
        step.factors[kGradientShare] = (1 - mu(count)) / (1 - product);
        step.factors[kAverageShare] = mu(count + 1) / (1 - product * mu(count + 1));
        step.factors[kRootScale] = 1 / std::sqrt(gathered(beta2, count));
      },
      &products);
}

// Liu and others, "On the variance of the adaptive learning rate and beyond" (2020).
void radam_step_composite(TensorList params, TensorList grads, TensorList steps,
                          TensorList exp_avgs, TensorList exp_avg_sqs, const Operand& lr,
                          double beta1, double beta2, double eps, double weight_decay,
                          bool decoupled_weight_decay, bool maximize) {
  const Step common = descent(Rule::UnscaledAdam, weight_decay, decoupled_weight_decay, maximize);
  const double limit = 2 / (1 - beta2) - 1;
  const auto spread = [](double length) { return (length - 4) * (length - 2) / length; };
  counted_update(
      adam_lists(params, grads, exp_avgs, exp_avg_sqs), steps, lr,
      with_averages(common, beta1, beta2, eps), [&](Step& step, double count, std::size_t) {
        const double weight = gathered(beta2, count);
        const double length = limit - 2 * count * (1 - weight) / weight;
        step.factors[kAverageShare] = 1 / gathered(beta1, count);
        if (length <= 5) return;
        step.form.rule = Rule::Adam;
        step.factors[kAverageShare] *= std::sqrt(weight * spread(length) / spread(limit));
      });
}

void adamax_step_composite(TensorList params, TensorList grads, TensorList steps,
                           TensorList exp_avgs, TensorList exp_infs, const Operand& lr,
                           double beta1, double beta2, double eps, double weight_decay,
                           bool maximize) {
  const UpdateLists lists = {NamedList{"params", params}, required("grads", grads, params),
                             required("exp_avgs", exp_avgs, params),
                             required("exp_infs", exp_infs, params)};
  const Step common = descent(Rule::Adamax, weight_decay, false, maximize);
  counted_update(lists, steps, lr, with_averages(common, beta1, beta2, eps),
                 [&](Step& step, double count, std::size_t) {
                   step.factors[kAverageShare] = 1 / gathered(beta1, count);
                 });
}

void rmsprop_step_composite(TensorList params, TensorList grads, TensorList steps,
                            TensorList square_avgs, TensorList momentum_buffers,
                            TensorList grad_avgs, const Operand& lr, double alpha, double eps,
                            double weight_decay, double momentum, bool maximize) {
  const UpdateLists lists = {NamedList{"params", params},
                             required("grads", grads, params),
                             {"grad_avgs", grad_avgs},
                             required("square_avgs", square_avgs, params),
                             {"momentum_buffers", momentum_buffers}};
  Step common = descent(Rule::Rmsprop, weight_decay, false, maximize);
  common.factors[kAverageShare] = momentum;
  counted_update(lists, steps, lr, with_averages(common, alpha, alpha, eps), kUnadjusted);
}

void adagrad_step_composite(TensorList params, TensorList grads, TensorList steps, TensorList sums,
                            const Operand& lr, double lr_decay, double eps, double weight_decay,
                            bool maximize) {
  const UpdateLists lists = {NamedList{"params", params},
                             required("grads", grads, params),
                             {},
                             required("sums", sums, params)};
  Step common = descent(Rule::Adagrad, weight_decay, false, maximize);
  common.factors[kKeepSquares] = common.factors[kTakeSquares] = 1;
  common.factors[kEpsilon] = eps;
  counted_update(lists, steps, lr, common, [&](Step& step, double count, std::size_t) {
    step.factors[kGradientShare] = 1 / (1 + (count - 1) * lr_decay);
  });
}

// Zeiler, "ADADELTA: an adaptive learning rate method" (2012).
void adadelta_step_composite(TensorList params, TensorList grads, TensorList steps,
                             TensorList square_avgs, TensorList acc_deltas, const Operand& lr,
                             double rho, double eps, double weight_decay, bool maximize) {
  const UpdateLists lists = {NamedList{"params", params},
                             required("grads", grads, params),
                             {},
                             required("square_avgs", square_avgs, params),
                             required("acc_deltas", acc_deltas, params)};
  const Step common = descent(Rule::Adadelta, weight_decay, false, maximize);
  counted_update(lists, steps, lr, with_averages(common, rho, rho, eps), kUnadjusted);
}

void scale_all_composite(TensorList tensors, const Operand& factor) {
  update_all({NamedList{"tensors", tensors}}, factor,
             [](std::size_t) { return Step{{Rule::Scale}}; });
}

void clip_to_value_composite(TensorList grads, double clip_value) {
  if (std::ranges::any_of(grads, &Tensor::is_complex))
    fail<DTypeError>("a gradient is complex; expected real ones, which have an order");
  update_all({NamedList{"grads", grads}}, clip_value,
             [](std::size_t) { return Step{{Rule::Clamp}}; });
}

void clip_to_norm_composite(TensorList grads, double max_norm, const Tensor& total_norm) {
  // PyTorch's guard against a norm of zero.
  constexpr double kMargin = 1e-6;
  const Tensor norm = total_norm.to(compute_dtype(total_norm.dtype()));
  scale_all_composite(grads, (max_norm / (norm + kMargin)).clamp_max(1));
}

Tensor total_norm_composite(TensorList tensors, double norm_type, bool error_if_nonfinite) {
  if (tensors.empty()) return scalar_tensor(0.0);
  const Device device = tensors[0].device();
  ScalarType dtype = to_real(tensors[0].dtype());
  for (const Tensor& tensor : tensors) dtype = promote_types(dtype, to_real(tensor.dtype()));
  std::vector<Tensor> norms = partial_norms(tensors, norm_type);
  if (norms.empty()) return scalar_tensor(0, TensorOptions(dtype).device(device));
  for (Tensor& norm : norms) norm = norm.to(device);
  Tensor total =
      linalg::vector_norm(norms.size() == 1 ? norms[0] : cat(norms), norm_type).to(dtype);
  if (error_if_nonfinite && !std::isfinite(total.item<double>())) {
    fail("the norm of order {} is non-finite; expected finite gradients, or error_if_nonfinite off",
         norm_type);
  }
  return total;
}

}  // namespace rushlight::ops
