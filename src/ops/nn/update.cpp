#include "ops/nn/update.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/backend.h"
#include "core/backlog.h"
#include "core/fail.h"
#include "core/tensor_impl.h"
#include "math/update.h"
#include "ops/output.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

using update::kArrays;
using update::kGrad;
using update::kParam;
using update::Step;
using Run = UpdatePlan::Run;

/// A parameter, its gradient and its state; null where there is none. These are not handles, since
/// a copy of one may have to wait for an interpreter's lock.
using Members = std::array<const Tensor*, kArrays>;

Members members_at(const UpdateLists& lists, std::size_t index) {
  Members members = {};
  for (int i = 0; i < kArrays; ++i) {
    if (!lists[i].tensors.empty()) members[i] = &lists[i].tensors[index];
  }
  return members;
}

void check_inexact(const char* name, std::size_t index, const Tensor& tensor) {
  if (tensor.is_floating_point() || tensor.is_complex()) return;
  fail<DTypeError>("{}[{}] has dtype {}; expected a floating-point or complex one", name, index,
                   tensor.dtype());
}

void check_list(const NamedList& list, TensorList params, bool is_written) {
  check_length(list, params.size());
  for (std::size_t i = 0; i < params.size(); ++i) {
    const Tensor& tensor = list.tensors[i];
    const Tensor& param = params[i];
    check_inexact(list.name, i, tensor);
    if (tensor.layout() != kStrided) detail::throw_wrong_layout(tensor.layout(), kStrided);
    if (tensor.sizes() != param.sizes() || tensor.device() != param.device() ||
        tensor.is_complex() != param.is_complex()) {
      fail("{}[{}] is {} of shape {} on {}; expected {} of shape {} on {}, as its parameter is",
           list.name, i, tensor.dtype(), tensor.sizes(), tensor.device(), param.dtype(),
           param.sizes(), param.device());
    }
    if (is_written) check_writable({list.name, tensor});
  }
}

bool is_plain_run(const Tensor& tensor) { return !has_lazy_flag(tensor) && is_dense(tensor); }

/// Whether the two are runs whose elements are in one order.
bool runs_with(const Tensor& tensor, const Tensor& plain_run) {
  if (tensor.dtype() != plain_run.dtype() || has_lazy_flag(tensor)) return false;
  return (tensor.is_contiguous() && plain_run.is_contiguous()) ||
         equivalent_strides(tensor.sizes(), tensor.strides(), plain_run.strides());
}

/// The parts of a complex number count as two parameters.
Run run_of(const Members& members) {
  Run run = {{}, members[kParam]->numel() * (members[kParam]->is_complex() ? 2 : 1)};
  for (int i = 0; i < kArrays; ++i) {
    if (members[i] != nullptr) run.arrays[i] = TensorImpl::of(*members[i]).data();
  }
  return run;
}

/// Runs that can share a plan.
struct Batch {
  Step step;
  Backend* backend;
  ScalarType dtype;
  std::vector<Run> runs;
  /// Whose the runs are.
  std::vector<Members> members = {};
};

/// Returns the number of the batch.
std::size_t add_to(std::vector<Batch>& batches, const Step& step, const Members& members) {
  Backend* backend = &backend_of(*members[kParam]);
  const ScalarType dtype = to_real(members[kParam]->dtype());
  const auto match = std::find_if(batches.rbegin(), batches.rend(), [&](const Batch& batch) {
    return batch.backend == backend && batch.dtype == dtype && batch.step == step;
  });
  Batch& batch = match != batches.rend() ? *match : batches.emplace_back(step, backend, dtype);
  batch.runs.push_back(run_of(members));
  batch.members.push_back(members);
  return &batch - batches.data();
}

bool share_parameters(const Batch& batch) {
  std::vector<std::pair<std::byte*, std::byte*>> ranges;
  ranges.reserve(batch.runs.size());
  for (const auto& [arrays, count] : batch.runs)
    ranges.emplace_back(arrays[kParam], arrays[kParam] + count * element_size(batch.dtype));
  std::ranges::sort(ranges);
  const auto meet = [](const auto& first, const auto& next) { return next.first < first.second; };
  return std::ranges::adjacent_find(ranges, meet) != ranges.end();
}

void launch(const Batch& batch, const Operand& rate) {
  UpdatePlan plan = {batch.step, batch.dtype, batch.runs};
  Backend& backend = *batch.backend;
  Tensor on_device;
  if (rate.is_tensor() && !rate.tensor().is_cpu() && !backend.device().is_cpu()) {
    on_device = rate.tensor().to(backend.device(), compute_dtype(batch.dtype)).resolve_neg();
    plan.rate = elements_of(on_device).data;
  } else {
    const double number = (rate.is_tensor() ? rate.tensor().item() : rate.scalar()).toDouble();
    if (plan.step.form.rule == update::Rule::Scale && number == 1) return;
    plan.step.factors[update::kRate] = number;
  }
  if (!share_parameters(batch)) return backend.update_parameters(plan);
  for (const Run& run : batch.runs) {
    plan.runs = run;
    backend.update_parameters(plan);
  }
}

/// For tensors with gaps or lazy flags, or which differ in dtype or in the order of their elements.
void update_through_copies(const Step& step, const Members& members, const Operand& rate) {
  const Tensor& param = *members[kParam];
  std::array<Tensor, kArrays> copies;
  Members plain = members;
  for (int i = 0; i < kArrays; ++i) {
    if (members[i] == nullptr) continue;
    if (i == kParam ? is_plain_run(param) : runs_with(*members[i], *plain[kParam])) continue;
    copies[i] =
        allocate_tensor(param.sizes(), strides_like(*plain[kParam]), param.dtype(), param.device());
    copy_elements(copies[i], *members[i]);
    plain[i] = &copies[i];
  }
  launch({step, &backend_of(param), to_real(param.dtype()), {run_of(plain)}}, rate);
  for (int i = 0; i < kArrays; ++i) {
    if (copies[i].defined() && step.form.writes(i)) copy_elements(*members[i], copies[i]);
  }
}

/// Lanes whose arithmetic is that of the operators, which autograd records.
struct Recorded {
  using Element = double;
  using Mask = Tensor;

  Recorded() = default;
  explicit Recorded(Tensor tensor) : value(std::move(tensor)) {}
  explicit Recorded(double number, ScalarType dtype = kFloat)
      : value(scalar_tensor(number, TensorOptions(dtype).device(kCPU))) {}

  Recorded operator-() const { return Recorded(-value); }
  Recorded operator+(const Recorded& other) const { return Recorded(value + other.value); }
  Recorded operator-(const Recorded& other) const { return Recorded(value - other.value); }
  Recorded operator*(const Recorded& other) const { return Recorded(value * other.value); }
  Recorded operator/(const Recorded& other) const { return Recorded(value / other.value); }
  Tensor operator<(const Recorded& other) const { return value < other.value; }

  static Recorded square_root(const Recorded& x) { return Recorded(x.value.sqrt()); }
  static Recorded magnitude(const Recorded& x) { return Recorded(x.value.abs()); }
  static Recorded larger(const Recorded& a, const Recorded& b) {
    return Recorded(maximum(a.value, b.value));
  }
  static Recorded select(const Tensor& mask, const Recorded& a, const Recorded& b) {
    return Recorded(where(mask, a.value, b.value));
  }

  Tensor value;
};

void update_recorded(const Step& step, const Members& members, const Operand& rate) {
  using Updater = math::Updater<Recorded>;
  const ScalarType compute = compute_dtype(members[kParam]->dtype());
  const ScalarType real = to_real(compute);
  Updater::Factors factors;
  for (int i = 0; i < update::kFactors; ++i) factors[i] = Recorded(step.factors[i], real);
  factors[update::kRate] =
      rate.is_tensor() ? Recorded(rate.tensor().reshape({}).to(members[kParam]->device(), real))
                       : Recorded(rate.scalar().toDouble(), real);
  Updater::Elements x;
  for (int i = 0; i < kArrays; ++i) {
    if (members[i] == nullptr) continue;
    // A copy, since the graph may keep it after the tensor has been overwritten.
    const Tensor copy = members[i]->to(compute, false, /*copy=*/true);
    x[i] = Recorded(copy.is_complex() ? view_as_real(copy) : copy);
  }
  Updater(step.form, factors).apply(x);
  for (int i = 0; i < kArrays; ++i) {
    if (!step.form.writes(i)) continue;
    members[i]->copy_(is_complex(compute) ? view_as_complex(x[i].value.contiguous()) : x[i].value);
  }
}

bool is_recorded(const Members& members, const Operand& rate) {
  if (!thread_modes.grad_enabled || thread_modes.is_recording) return false;
  const auto needs_grad = [](const Tensor* tensor) { return tensor && tensor->requires_grad(); };
  return std::ranges::any_of(members, needs_grad) ||
         (rate.is_tensor() && rate.tensor().requires_grad());
}

bool are_plain_runs(const Members& members) {
  const Tensor& param = *members[kParam];
  const auto fits = [&](const Tensor* tensor) { return !tensor || runs_with(*tensor, param); };
  return is_plain_run(param) && std::ranges::all_of(members, fits);
}

void count_writes(const Step& step, const Members& members) {
  for (int i = 0; i < kArrays; ++i) {
    if (step.form.writes(i)) count_write(*members[i]);
  }
}

/// How far the steps of one call have come.
struct Progress {
  bool is_taken(std::size_t index) const { return waits_for[index] <= launched; }

  /// For each parameter whose step was asked for, how many batches are launched when it is taken.
  std::vector<std::size_t> waits_for;
  std::size_t launched = 0;
};

void take_steps(const UpdateLists& lists, const Operand& rate,
                FunctionRef<Step(std::size_t)> step_of, Progress& progress) {
  const TensorList params = lists[kParam].tensors;
  progress.waits_for.reserve(params.size());
  std::vector<Batch> batches;
  for (std::size_t index = 0; index < params.size(); ++index) {
    const Members members = members_at(lists, index);
    progress.waits_for.push_back(SIZE_MAX);
    const Step step = step_of(index);
    std::size_t waits_for = 0;
    if (is_recorded(members, rate)) {
      update_recorded(step, members, rate);
    } else if (needs_kernel(params[index]) && are_plain_runs(members)) {
      waits_for = add_to(batches, step, members) + 1;
    } else if (needs_kernel(params[index])) {
      update_through_copies(step, members, rate);
      count_writes(step, members);
    }
    progress.waits_for.back() = waits_for;
  }
  for (const Batch& batch : batches) {
    launch(batch, rate);
    ++progress.launched;
    for (const Members& members : batch.members) count_writes(batch.step, members);
  }
}

}  // namespace

void check_length(const NamedList& list, std::size_t parameters) {
  if (list.tensors.size() == parameters) return;
  fail<ValueError>("{} has {} tensors; expected {}, one for each parameter", list.name,
                   list.tensors.size(), parameters);
}

void update_all(const UpdateLists& lists, const Operand& rate,
                FunctionRef<Step(std::size_t)> step_of, FunctionRef<void(std::size_t)> take_back) {
  if (rate.is_tensor() && (rate.tensor().numel() != 1 || rate.tensor().is_complex())) {
    fail<ValueError>("the factor is {} of shape {}; expected one real number",
                     rate.tensor().dtype(), rate.tensor().sizes());
  }
  const TensorList params = lists[kParam].tensors;
  std::uint8_t arrays = 0;
  for (int i = 0; i < kArrays; ++i) {
    if (lists[i].tensors.empty()) continue;
    check_list(lists[i], params, i != kGrad);
    arrays |= 1 << i;
  }

  const auto complete_step_of = [&](std::size_t index) {
    Step step = step_of(index);
    step.form.arrays = arrays;
    return step;
  };
  // A launch that was put off could fail after its step had been counted.
  const BacklogPause at_once;
  Progress progress;
  try {
    take_steps(lists, rate, complete_step_of, progress);
  } catch (...) {
    for (std::size_t index = progress.waits_for.size(); index-- > 0;) {
      if (!progress.is_taken(index)) take_back(index);
    }
    throw;
  }
}

std::vector<Tensor> partial_norms(TensorList tensors, double order) {
  const Step step = {{order == 2 ? update::Rule::EuclideanNorm : update::Rule::GreatestMagnitude}};
  std::vector<Tensor> norms;
  std::vector<Batch> batches;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    check_inexact("tensors", i, tensor);
    if (tensor.numel() == 0) continue;
    const bool has_kernel = order == 2 || (order == INFINITY && !tensor.is_complex());
    if (has_kernel && !tensor.is_meta() && is_dense(tensor)) {
      add_to(batches, step, {&tensor});
    } else {
      const ScalarType compute = compute_dtype(tensor.dtype());
      norms.push_back(linalg::vector_norm(tensor, order, std::nullopt, false, compute).reshape(1));
    }
  }
  for (const Batch& batch : batches) {
    batch.backend->update_parameters(
        {step, batch.dtype, batch.runs, nullptr, &norms.emplace_back()});
  }
  return norms;
}

}  // namespace rushlight::ops
