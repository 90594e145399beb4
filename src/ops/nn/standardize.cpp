// From the arguments of any norm to the plan for its kernels.

#include "ops/nn/standardize.h"

#include <limits>

#include "core/backend.h"
#include "core/plans/standardize.h"
#include "generated/normalization_parts.h"
#include "ops/memory_format.h"
#include "ops/output.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

std::byte* address_of(const Tensor& tensor) {
  return tensor.defined() ? elements_of(tensor).data : nullptr;
}

Tensor plain_vector(OptionalRef<Tensor> vector) {
  return vector ? plain_contiguous(*vector) : Tensor();
}

/// How a norm's large operands lie in memory. As in PyTorch, only channels keep a format.
class NormLayout {
 public:
  NormLayout(const Tensor& input, NormKind kind, std::int64_t count)
      : input_(input),
        kind_(kind),
        count_(count),
        format_(normalizes_rows(kind) ? MemoryFormat::Contiguous : input.suggest_memory_format()) {}

  Tensor allocate() const {
    return allocate_tensor(input_.sizes(), strides_in(format_, input_.sizes()), input_.dtype(),
                           input_.device());
  }

  Tensor arranged(const Tensor& tensor) const {
    if (tensor.is_contiguous(format_) && !has_lazy_flag(tensor)) return tensor;
    Tensor copy = allocate();
    copy_elements(copy, tensor);
    return copy;
  }

  std::int64_t sets() const {
    if (normalizes_rows(kind_))
      return checked_numel(input_.sizes().slice(0, input_.dim() - count_));
    return kind_ == NormKind::Group ? input_.size(0) * count_ : input_.size(1);
  }

  std::int64_t weights() const {
    if (!normalizes_rows(kind_)) return input_.size(1);
    return checked_numel(input_.sizes().slice(input_.dim() - count_, count_));
  }

  /// For an input that is not empty.
  NormPlan plan(const Tensor& arranged_input, bool has_parameters) const {
    const NormStatistics statistics = kind_ == NormKind::Running ? NormStatistics::Running
                                      : kind_ == NormKind::RootMeanSquare
                                          ? NormStatistics::Uncentred
                                          : NormStatistics::Centred;
    return {.shape = shape(has_parameters),
            .statistics = statistics,
            .input = elements_of(arranged_input)};
  }

 private:
  NormShape shape(bool has_parameters) const {
    const std::int64_t size = weights();
    const std::int64_t others = input_.numel() / size;
    if (normalizes_rows(kind_)) {
      return {.samples = others, .length = size, .weighs_positions = has_parameters && size > 1};
    }
    const std::int64_t length = format_ == MemoryFormat::Contiguous ? others / input_.size(0) : 1;
    const bool is_grouped = kind_ == NormKind::Group;
    const std::int64_t samples = is_grouped ? input_.size(0) : 1;
    return {samples, others / samples / length, size, length, is_grouped ? size / count_ : 1};
  }

  const Tensor& input_;
  NormKind kind_;
  std::int64_t count_;
  MemoryFormat format_;
};

void finish_update(const Tensor& running, const Tensor& updated) {
  if (!updated.is_same(running)) copy_elements(running, updated);
  count_write(running);
}

/// The statistics may be undefined.
Tensor run_forward(const Norm& norm, const NormLayout& layout, const Tensor& mean,
                   const Tensor& rstd) {
  Tensor output = layout.allocate();
  if (!needs_kernel(output)) return output;
  const Tensor input = layout.arranged(norm.input);
  const Tensor weight = plain_vector(norm.weight);
  const Tensor bias = plain_vector(norm.bias);
  const Tensor running_mean = plain_vector(norm.running_mean);
  const Tensor running_var = plain_vector(norm.running_var);

  NormPlan plan = layout.plan(input, norm.weight || norm.bias);
  plan.eps = norm.eps;
  plan.output = address_of(output);
  plan.mean = address_of(mean);
  plan.rstd = address_of(rstd);
  if (norm.weight || norm.bias) plan.parameter_dtype = (norm.weight ? weight : bias).dtype();
  plan.weight = address_of(weight);
  plan.bias = address_of(bias);
  if (norm.running_mean) plan.running_dtype = running_mean.dtype();
  plan.running_mean = address_of(running_mean);
  plan.running_variance = address_of(running_var);
  plan.momentum = norm.momentum;
  backend_of(output).standardize(plan);

  if (norm.running_mean && norm.kind != NormKind::Running) {
    finish_update(*norm.running_mean, running_mean);
    finish_update(*norm.running_var, running_var);
  }
  return output;
}

void fill_if_any(const Tensor& tensor, double value) {
  if (tensor.defined() && needs_kernel(tensor)) fill_elements(tensor, value);
}

}  // namespace

std::tuple<Tensor, Tensor, Tensor> standardize_with_statistics(const Norm& norm) {
  return _standardize(norm.input, norm.weight, norm.bias, norm.running_mean, norm.running_var,
                      static_cast<std::int64_t>(norm.kind), norm.count, norm.momentum, norm.eps);
}

Tensor standardize(const Norm& norm) {
  const auto needs_grad = [](OptionalRef<Tensor> tensor) {
    return tensor && tensor->requires_grad();
  };
  if (thread_modes.grad_enabled &&
      (needs_grad(norm.input) || needs_grad(norm.weight) || needs_grad(norm.bias))) {
    return std::get<0>(standardize_with_statistics(norm));
  }
  return run_forward(norm, {norm.input, norm.kind, norm.count}, {}, {});
}

std::tuple<Tensor, Tensor, Tensor> standardize_primitive(
    const Tensor& self, OptionalRef<Tensor> weight, OptionalRef<Tensor> bias,
    OptionalRef<Tensor> running_mean, OptionalRef<Tensor> running_var, std::int64_t kind,
    std::int64_t count, double momentum, double eps) {
  const Norm norm{
      self, static_cast<NormKind>(kind), count, weight, bias, running_mean, running_var, momentum,
      eps};
  const NormLayout layout(self, norm.kind, count);
  const Tensor mean = allocate_tensor({layout.sets()}, compute_dtype(self.dtype()), self.device());
  const Tensor rstd = allocate_twin(mean);
  if (self.numel() == 0) {
    fill_if_any(mean, 0);
    fill_if_any(rstd, std::numeric_limits<double>::quiet_NaN());
  }
  return {run_forward(norm, layout, mean, rstd), mean, rstd};
}

std::tuple<Tensor, Tensor, Tensor> standardize_backward_primitive(
    const Tensor& gradient, const Tensor& self, OptionalRef<Tensor> weight, const Tensor& mean,
    const Tensor& rstd, std::int64_t kind, std::int64_t count, bool for_input, bool for_weight,
    bool for_bias) {
  const NormLayout layout(self, static_cast<NormKind>(kind), count);
  const ScalarType parameter_dtype = weight ? weight->dtype() : mean.dtype();
  const auto vector_if = [&](bool wanted) {
    return wanted ? allocate_tensor({layout.weights()}, parameter_dtype, self.device()) : Tensor();
  };
  const Tensor input_gradient = for_input ? layout.allocate() : Tensor();
  const Tensor weight_gradient = vector_if(for_weight);
  const Tensor bias_gradient = vector_if(for_bias);
  if (!needs_kernel(self)) {
    fill_if_any(weight_gradient, 0);
    fill_if_any(bias_gradient, 0);
    return {input_gradient, weight_gradient, bias_gradient};
  }

  const Tensor operands[] = {layout.arranged(self), layout.arranged(gradient), plain_vector(weight),
                             plain_contiguous(mean), plain_contiguous(rstd)};
  NormPlan plan = layout.plan(operands[0], weight || for_bias);
  plan.gradient = address_of(operands[1]);
  plan.weight = address_of(operands[2]);
  plan.mean = address_of(operands[3]);
  plan.rstd = address_of(operands[4]);
  plan.output = address_of(input_gradient);
  plan.parameter_dtype = parameter_dtype;
  plan.weight_gradient = address_of(weight_gradient);
  plan.bias_gradient = address_of(bias_gradient);
  backend_of(self).standardize(plan);
  return {input_gradient, weight_gradient, bias_gradient};
}

}  // namespace rushlight::ops
