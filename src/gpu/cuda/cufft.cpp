#include <cufftXt.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "core/fail.h"
#include "core/iteration.h"
#include "core/plans/fft.h"
#include "core/shapes.h"
#include "core/tensors.h"
#include "generated/map_function.h"
#include "gpu/builder/argument.h"
#include "gpu/cuda/backend.h"
#include "gpu/cuda/data_type.h"
#include "gpu/kernels/fft.h"
#include "gpu/kernels/hermitian.h"

namespace rushlight::gpu::cuda {
namespace {

constexpr std::size_t kMostDims = 3;

struct Cufft {
  VendorLibrary library{"cufft", {.cuda12 = 11, .cuda13 = 12}};
  RUSHLIGHT_IMPORT(cufftCreate);
  RUSHLIGHT_IMPORT(cufftDestroy);
  RUSHLIGHT_IMPORT(cufftSetAutoAllocation);
  RUSHLIGHT_IMPORT(cufftSetStream);
  RUSHLIGHT_IMPORT(cufftSetWorkArea);
  RUSHLIGHT_IMPORT(cufftXtExec);
  RUSHLIGHT_IMPORT(cufftXtMakePlanMany);
};

void check(const char* call, cufftResult status) {
  if (status == CUFFT_SUCCESS) return;
  if (status == CUFFT_ALLOC_FAILED) fail<OutOfMemoryError>("{} ran out of memory", call);
  fail<DeviceError>("{} failed with status {}", call, static_cast<int>(status));
}

/// Where cuFFT finds its input: entries are `step` apart, and members of the batch `distance`.
struct Spacing {
  std::int64_t step = 1;
  std::int64_t distance = 0;
};

/// All that one of cuFFT's plans depends on.
struct Shape {
  IntArrayRef lengths;
  std::int64_t batch;
  ScalarType input;
  ScalarType output;
  /// The sizes of the last dimensions.
  std::int64_t input_width;
  std::int64_t output_width;
  Spacing spacing;

  PlanCache::Key key() const {
    PlanCache::Key key = {batch, static_cast<int>(input) * 256 + static_cast<int>(output),
                          output_width, spacing.step, spacing.distance};
    std::ranges::copy(lengths, key.end() - kMostDims);
    return key;
  }
};

class Handle {
 public:
  explicit Handle(CudaRuntime& runtime) : runtime_(runtime) {
    check("cufftCreate", imported<Cufft>().cufftCreate(&raw_));
    ++runtime_.handle_count();
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    --runtime_.handle_count();
    try {
      const ContextScope scope = runtime_.enter();
      const std::shared_lock no_capture(capture_mutex());
      // Queued work may still read the plan's tables.
      driver().cuCtxSynchronize();
      imported<Cufft>().cufftDestroy(raw_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): see `Release`.
    }
  }

  cufftHandle get() const { return raw_; }

 private:
  CudaRuntime& runtime_;
  cufftHandle raw_ = 0;
};

class Plan final : public PlanCache::Entry {
 public:
  Plan(CudaRuntime& runtime, const Shape& shape) : handle_(runtime) {
    using Sizes = std::array<long long, kMostDims>;
    const std::size_t rank = shape.lengths.size();
    Sizes lengths{};
    std::ranges::copy(shape.lengths, lengths.begin());
    Sizes input = lengths;
    Sizes output = lengths;
    input[rank - 1] = shape.input_width;
    output[rank - 1] = shape.output_width;
    const std::int64_t rows = checked_numel(shape.lengths) / shape.lengths.back();
    const bool is_mirrored =
        !is_complex(shape.input) && shape.output_width != shape.input_width / 2 + 1;
    // Told of no layout, cuFFT has more ways to choose from.
    const bool is_plain = shape.spacing.step == 1 &&
                          shape.spacing.distance == rows * shape.input_width && !is_mirrored;
    const auto& cufft = imported<Cufft>();
    check("cufftSetAutoAllocation", cufft.cufftSetAutoAllocation(handle_.get(), 0));
    check("cufftXtMakePlanMany",
          cufft.cufftXtMakePlanMany(
              handle_.get(), static_cast<int>(rank), lengths.data(),
              is_plain ? nullptr : input.data(), shape.spacing.step, shape.spacing.distance,
              data_type_of(shape.input), is_plain ? nullptr : output.data(), 1,
              rows * shape.output_width, data_type_of(shape.output), shape.batch, &workspace_bytes_,
              data_type_of(to_complex(shape.input))));
    table_bytes_ = std::ranges::max(shape.lengths) * element_size(to_complex(shape.input));
  }

  /// A guess, since cuFFT does not tell. Making a plan is too slow to keep none.
  std::size_t bytes() const override { return std::min(table_bytes_, PlanCache::kMaxBytes / 16); }

  void run(CudaBackend& backend, const Tensor& output, const Tensor& input, int direction) {
    const auto& cufft = imported<Cufft>();
    Tensor workspace;
    const std::lock_guard lock(mutex_);
    check("cufftSetStream", cufft.cufftSetStream(handle_.get(), backend.library_stream()));
    if (workspace_bytes_ > 0) {
      workspace =
          allocate_tensor(static_cast<std::int64_t>(workspace_bytes_), kUInt8, output.device());
      check("cufftSetWorkArea", cufft.cufftSetWorkArea(handle_.get(), workspace.data_ptr()));
    }
    backend.call_library([&] {
      check("cufftXtExec", cufft.cufftXtExec(handle_.get(), elements_of(input).data,
                                             elements_of(output).data, direction));
    });
  }

 private:
  Handle handle_;
  std::size_t workspace_bytes_ = 0;
  std::size_t table_bytes_ = 0;
  std::mutex mutex_;
};

/// None if the input must be copied first.
std::optional<Spacing> spacing_of(const Tensor& input, std::int64_t rank) {
  const auto address = reinterpret_cast<std::uintptr_t>(elements_of(input).data);
  if (input.is_conj() || address % element_size(to_complex(input.dtype())) != 0)
    return std::nullopt;
  const std::int64_t batch_dims = input.dim() - rank;
  if (input.is_contiguous()) return Spacing{1, checked_numel(input.sizes().slice(batch_dims))};
  if (rank > 1 || std::ranges::min(input.strides()) == 0) return std::nullopt;
  for (std::int64_t dim = 1; dim < batch_dims; ++dim) {
    if (input.stride(dim - 1) != input.stride(dim) * input.size(dim)) return std::nullopt;
  }
  const std::int64_t step = input.stride(-1);
  return Spacing{step, batch_dims > 0 ? input.stride(-2) : step * input.size(-1)};
}

/// The input as cuFFT can read it. A half is a copy, as cuFFT overwrites it, and is scaled too.
Tensor staged_input(GpuBackend& backend, const FftPlan& plan) {
  const Tensor& input = plan.input;
  if (plan.kind == FftKind::HalfToReal) {
    return hermitian_part(backend, input.is_contiguous() ? input : plain_contiguous(input),
                          plan.lengths(), !plan.inverse, plan.scale);
  }
  if (spacing_of(input, plan.rank)) return input;
  Tensor copy = input.is_complex() ? plan.output
                                   : allocate_tensor(input.sizes(), input.dtype(), input.device());
  copy_elements(copy, input);
  return copy;
}

void scale_in_place(GpuBackend& backend, const Tensor& spectrum, bool conjugate, double scale) {
  const Scalar factor = scale;
  MapPlanner planner(spectrum, spectrum.dtype(), 2);
  planner.add(spectrum);
  planner.add(factor);
  MapPlan& plan = planner.finish();
  plan.operands[1].conj = conjugate;
  backend.map(MapFunction::Mul, plan);
}

/// Beyond 2^31 elements cuFFT takes only some lengths and layouts. The shared kernels cut a batch
/// of any size into launches, but take no transform that is itself so large.
bool is_huge_batch(const FftPlan& plan) {
  const std::int64_t span =
      checked_storage_bytes(plan.input.sizes(), plan.input.strides(), 0, kUInt8);
  return std::max(span, plan.output.numel()) >= kIndexLimit &&
         checked_numel(plan.lengths()) <= kIndexLimit / 2;
}

/// The shared kernels scale, conjugate and follow any strides as they go. Around cuFFT, each of
/// those is another pass over memory.
bool suits_cufft(const FftPlan& plan) {
  if (plan.lengths().size() > kMostDims || plan.lengths().back() == 1 || is_huge_batch(plan))
    return false;
  const bool needs_more = plan.kind == FftKind::HalfToReal || plan.scale != 1 ||
                          (plan.inverse && !plan.input.is_complex()) ||
                          !spacing_of(plan.input, plan.rank);
  return !(needs_more && is_one_quick_pass(plan));
}

}  // namespace

void CudaBackend::fft(const FftPlan& plan) {
  if (!suits_cufft(plan)) return gpu::fft(*this, plan);
  const Tensor& output = plan.output;
  const Tensor input = staged_input(*this, plan);
  const Shape shape{.lengths = plan.lengths(),
                    .batch = checked_numel(output.sizes().slice(0, output.dim() - plan.rank)),
                    .input = input.dtype(),
                    .output = output.dtype(),
                    .input_width = input.size(-1),
                    .output_width = output.size(-1),
                    .spacing = *spacing_of(input, plan.rank)};
  // Real numbers are only ever transformed forwards, and halves backwards.
  const bool is_inverse = input.is_complex() && (plan.inverse || !output.is_complex());
  {
    const ContextScope scope = cuda().enter();
    const auto make = [&] { return std::make_shared<Plan>(cuda(), shape); };
    plans()
        .get<Plan>(shape.key(), [&] { return retry_with_empty_cache<Error>(allocator(), make); })
        ->run(*this, output, input, is_inverse ? CUFFT_INVERSE : CUFFT_FORWARD);
  }
  if (plan.kind == FftKind::HalfToReal) return;
  if (plan.kind == FftKind::RealToComplex) complete_from_half(*this, output, plan.lengths());
  const bool conjugate = plan.inverse != is_inverse;
  if (conjugate || plan.scale != 1) scale_in_place(*this, output, conjugate, plan.scale);
}

}  // namespace rushlight::gpu::cuda
