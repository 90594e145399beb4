// `math::Rescaling` for square matrices of any size.

#include "gpu/kernels/spectral_parts.h"

namespace rushlight::gpu {
namespace {

enum class Pass : std::uint8_t { Measure, Copy };

/// A thread has a row. The first pass finds each row's extent, and the second the matrix's.
template <class T>
struct CopyRescaled {
  using Entry = Traced<T>;
  using V = math::Part<Entry>;
  using Extent = math::Signed<V>;

  Pass pass;
  bool hermitian;
  std::int16_t exponent;

  struct Arguments {
    MatricesArgument<T> copy;
    MatricesArgument<RealOf<T>> roots;
    MatricesArgument<math::Element<Extent>> extents;
    MatricesArgument<const T> a;
    Argument<std::uint32_t> n;
  };

  static int group_size() { return 32; }

  void trace(const Arguments& arguments) const {
    const U32 member = group_index(1);
    const U32 row = global_index();
    return_if(row >= arguments.n());
    const auto in_row = [&](U32 column) { return load(arguments.a, member, row, column); };
    const Bursts bursts{8};
    Variable<Extent> extent;
    if (pass == Pass::Measure) {
      bursts(0, arguments.n(), in_row,
             [&](U32, const Entry& x) { extent = larger(extent.get(), math::extent_of(x)); });
      arguments.extents.at(member, row, 0).store(0, extent);
      return;
    }
    bursts(
        0, arguments.n(), [&](U32 other) { return arguments.extents.load(member, other, 0); },
        [&](U32, const Extent& other) { extent = larger(extent.get(), other); });
    const auto rescaling = math::Rescaling<V>::of(extent, exponent);
    when(row == 0, [&] { arguments.roots.at(member, 0, 0).store(0, rescaling.root()); });
    bursts(0, arguments.n(), in_row, [&](U32 column, const Entry& x) {
      arguments.copy.at(member, row, column)
          .store(0, select(rescaling.failed(), math::from_real<Entry>(0), rescaling.apply(x)));
    });
  }

 private:
  Entry load(const MatricesArgument<const T>& a, U32 member, U32 row, U32 column) const {
    if (!hermitian) return a.load(member, row, column);
    const Entry x = a.load(member, larger(row, column), smaller(row, column));
    return select(row == column, math::from_real<Entry>(math::real_part(x)),
                  select(row < column, math::conjugated(x), x));
  }
};

/// A thread has a value, and that value's vector.
template <class T>
struct UndoRescaling {
  using V = Value<RealOf<T>>;

  bool vectors;

  struct Arguments {
    MatricesArgument<RealOf<T>> values;
    MatricesArgument<T> vectors;
    MatricesArgument<const RealOf<T>> roots;
    MatricesArgument<const std::int32_t> info;
    Argument<std::uint32_t> n;
  };

  static int group_size() { return 128; }

  void trace(const Arguments& arguments) const {
    const U32 member = group_index(1);
    const U32 own = global_index();
    return_if(own >= arguments.n());
    const math::Rescaling<V> rescaling(select(arguments.info.load(member, 0, 0) == 0,
                                              arguments.roots.load(member, 0, 0),
                                              math::Format<V>::kNan));
    arguments.values.at(member, own, 0)
        .store(0, rescaling.undo(arguments.values.load(member, own, 0)));
    return_if(!(rescaling.failed() & vectors));
    loop(arguments.n(), [&](U32 i) {
      arguments.vectors.at(member, i, own).store(0, math::from_real<Traced<T>>(rescaling.root()));
    });
  }
};

}  // namespace

void copy_rescaled(GpuBackend& backend, const SpectralProblem& problem, int exponent,
                   const Tensor& copy, const Tensor& roots) {
  const std::int64_t batch = copy.size(kBatchDim);
  const std::int64_t n = copy.size(kRowDim);
  const Tensor extents = allocate_tensor({batch, n}, roots.dtype(), copy.device());
  visit_matrix_dtype(copy.dtype(), [&]<class T>(std::type_identity<T>) {
    for (const Pass pass : {Pass::Measure, Pass::Copy}) {
      const CopyRescaled<T> kernel{pass, problem.hermitian, static_cast<std::int16_t>(exponent)};
      backend.launch(kernel, {divide_up(n, kernel.group_size()), batch},
                     {copy, roots, extents, problem.a, n});
    }
  });
}

void undo_rescaling(GpuBackend& backend, const EighPlan& plan, const Tensor& roots,
                    const Tensor& info) {
  const std::int64_t n = plan.a.size(kRowDim);
  visit_matrix_dtype(plan.a.dtype(), [&]<class T>(std::type_identity<T>) {
    const UndoRescaling<T> kernel{plan.vectors.defined()};
    backend.launch(kernel, {divide_up(n, kernel.group_size()), plan.a.size(kBatchDim)},
                   {plan.values, plan.vectors, roots, info, n});
  });
}

}  // namespace rushlight::gpu
