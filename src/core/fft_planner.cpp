#include "core/fft_planner.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/tensor_impl.h"
#include "core/tensors.h"

namespace rushlight {
namespace {

/// The kernel is symmetric, so its two ends may share a place.
std::int64_t convolution_length(std::int64_t count) {
  const auto least = static_cast<std::uint64_t>(2 * count - 2);
  const auto multiple_of = [&](std::uint64_t odd) {
    return odd * std::bit_ceil((least + odd - 1) / odd);
  };
  return static_cast<std::int64_t>(std::min({multiple_of(1), multiple_of(3), multiple_of(5)}));
}

bool is_plain(const FftSide& side) {
  return side.format == FftFormat::Complex && side.factors == nullptr;
}

void insert_axis(FftAxes& axes, const FftAxis& axis) {
  if (axis.count == 1) return;
  std::size_t place = 0;
  while (place < axes.size() && axes[place].source_stride <= axis.source_stride) ++place;
  axes.insert(place, axis);
}

/// Whether the real lines of an even length can be read as complex ones. A GPU needs alignment.
bool lies_in_pairs(const Tensor& real) {
  if (real.stride(-1) != 1) return false;
  if (real.is_cpu()) return true;
  const auto address = reinterpret_cast<std::uintptr_t>(real.data_ptr());
  return address % (2 * element_size(real.dtype())) == 0 &&
         std::ranges::all_of(real.strides().slice(0, real.dim() - 1),
                             [](std::int64_t stride) { return stride % 2 == 0; });
}

/// A copy of the input of a real transform, with each line where its spectrum will be.
Tensor copy_into_output(const FftPlan& plan) {
  DimVector strides = plan.output.strides();
  for (std::int64_t& stride : strides) stride *= 2;
  strides.back() = 1;
  Tensor copy =
      restride(plan.output, plan.input.sizes(), strides, 2 * plan.output.storage_offset());
  TensorImpl::of(copy).dtype = plan.input.dtype();
  copy_elements(copy, plan.input);
  return copy;
}

}  // namespace

bool is_smooth(std::int64_t length, int largest_prime) {
  length >>= std::countr_zero(static_cast<std::uint64_t>(length));
  for (int prime = 3; prime <= largest_prime && length > 1; prime += 2) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1;
}

bool are_columns(const FftPass& pass, const FftAxes& axes) {
  return !axes.empty() && axes[0].source_stride < pass.source.step;
}

std::int64_t count_lines(const FftAxes& axes) {
  std::int64_t lines = 1;
  for (const FftAxis& axis : axes) lines *= axis.count;
  return lines;
}

/// A job as two that meet in a workspace, which has plain lines of the job's length.
struct FftPlanner::Relay {
  Tensor workspace;
  Job first;
  Job second;
};

FftPlanner::Relay FftPlanner::relay(const Job& job) const {
  const FftPass& pass = job.pass;
  Relay result{allocate_tensor({count_lines(job.axes), pass.length}, pass.dtype, tables_.device()),
               job, job};
  const bool columns = are_columns(pass, job.axes);
  const std::int64_t entry = element_size(pass.dtype);
  std::int64_t stride = columns ? entry : entry * pass.length;
  for (std::size_t i = 0; i < job.axes.size(); ++i) {
    result.first.axes[i].destination_stride = result.second.axes[i].source_stride = stride;
    stride *= job.axes[i].count * (columns && i == 0 ? pass.length : 1);
  }
  result.first.pass.destination =
      result.second.pass.source = {.data = elements_of(result.workspace).data,
                                   .step = columns ? entry * job.axes[0].count : entry,
                                   .count = pass.length};
  result.first.pass.scale = 1;
  return result;
}

void FftPlanner::run(const FftPlan& plan) const {
  const Tensor& output = plan.output;
  const std::int64_t last = output.dim() - 1;
  const auto run_other_dims = [&](const Tensor& source, const Tensor& destination) {
    for (std::int64_t dim = last - 1; dim > last - plan.rank; --dim) {
      run_complex(dim, dim == last - 1 ? source : destination, destination, plan.inverse, 1);
    }
  };

  if (plan.kind == FftKind::ComplexToComplex) {
    run_complex(last, plan.input, output, plan.inverse, plan.scale);
    run_other_dims(output, output);
  } else if (plan.kind == FftKind::HalfToReal) {
    const Tensor half = plan.rank == 1
                            ? plan.input
                            : allocate_tensor(plan.input.sizes(), tables_.dtype(), output.device());
    run_other_dims(plan.input, half);
    run_real(plan, half);
  } else {
    const bool is_odd = plan.input.size(last) % 2 != 0;
    run_real(plan, is_odd || lies_in_pairs(plan.input) ? plan.input : copy_into_output(plan));
    if (plan.rank > 1) {
      DimVector sizes = output.sizes();
      sizes.back() = plan.input.size(last) / 2 + 1;
      const Tensor half = restride(output, sizes, output.strides(), output.storage_offset());
      run_other_dims(half, half);
    }
    if (plan.kind == FftKind::RealToComplex) mirror(plan);
  }
}

FftPlanner::Job FftPlanner::lines_along(std::int64_t dim, const Tensor& source,
                                        const Tensor& destination) const {
  const auto stride_of = [](const Tensor& tensor, std::int64_t along) {
    // Any stride may be given to a dimension of size 1.
    return (tensor.size(along) == 1 ? 1 : tensor.stride(along)) * element_size(tensor.dtype());
  };
  const auto side_of = [&](const Tensor& tensor) {
    return FftSide{.data = elements_of(tensor).data,
                   .step = stride_of(tensor, dim),
                   .count = tensor.size(dim),
                   .conjugate = tensor.is_conj()};
  };
  Job job{
      {.dtype = tables_.dtype(), .source = side_of(source), .destination = side_of(destination)},
      {}};
  FftAxis joined;
  for (std::int64_t other = source.dim(); other-- > 0;) {
    if (other == dim) continue;
    const FftAxis axis{source.size(other), stride_of(source, other), stride_of(destination, other)};
    if (axis.source_stride == joined.source_stride * joined.count &&
        axis.destination_stride == joined.destination_stride * joined.count) {
      joined.count *= axis.count;
    } else {
      insert_axis(job.axes, std::exchange(joined, axis));
    }
  }
  insert_axis(job.axes, joined);
  return job;
}

void FftPlanner::run_complex(std::int64_t dim, const Tensor& source, const Tensor& destination,
                             bool inverse, double scale) const {
  Job job = lines_along(dim, source, destination);
  // An inverse transform is a forward one between conjugates.
  job.pass.source.conjugate ^= inverse;
  job.pass.destination.conjugate = inverse;
  job.pass.scale = scale;
  run_any_length(job);
}

void FftPlanner::run_real(const FftPlan& plan, const Tensor& source) const {
  Job job = lines_along(source.dim() - 1, source, plan.output);
  job.pass.scale = plan.scale;
  const bool to_real = plan.kind == FftKind::HalfToReal;
  FftSide& real = to_real ? job.pass.destination : job.pass.source;
  FftSide& half = to_real ? job.pass.source : job.pass.destination;
  half.conjugate ^= plan.inverse;
  FftTables::Roots roots;
  if (real.count % 2 == 0) {
    roots = tables_.roots(real.count);
    real.count /= 2;
    real.step *= 2;
    half.format = FftFormat::Tangled;
    half.roots = roots.view;
  } else {
    real.format = FftFormat::Real;
    half.format = FftFormat::Half;
  }
  half.count = real.count;
  run_any_length(job);
}

void FftPlanner::run_any_length(Job job) const {
  const std::int64_t count = job.pass.source.count;
  if (is_smooth(count, tastes_.largest_prime)) {
    job.pass.length = count;
    if (fits_one_pass(job)) return transform(job.pass, job.axes);
    return run_in_parts(job, [&](const Job& part) { run_smooth(part); });
  }
  job.pass.length = convolution_length(count);
  const FftTables::Table chirp = tables_.chirp(count);
  const FftTables::Table filter = tables_.filter(count, job.pass.length);
  job.pass.source.factors = job.pass.destination.factors = chirp->data();
  run_in_parts(job, [&](const Job& part) {
    Relay halves = relay(part);
    halves.first.pass.destination.factors = filter->data();
    run_smooth(halves.first);
    run_smooth(halves.second);
  });
}

void FftPlanner::run_in_parts(const Job& job, FunctionRef<void(const Job&)> body) const {
  const std::int64_t line_bytes = job.pass.length * element_size(job.pass.dtype);
  std::int64_t wanted = std::max<std::int64_t>(tastes_.part_bytes / line_bytes, 1);
  if (job.pass.length <= tastes_.longest_row || are_columns(job.pass, job.axes)) {
    wanted = (wanted + tastes_.abreast - 1) / tastes_.abreast * tastes_.abreast;
  }
  // A part has all of the axes before `cut`, `width` of that one, and one place in the others.
  std::size_t cut = 0;
  std::int64_t whole = 1;
  for (; cut < job.axes.size() && whole * job.axes[cut].count <= wanted; ++cut) {
    whole *= job.axes[cut].count;
  }
  if (cut == job.axes.size()) return body(job);
  const std::int64_t width = wanted / whole;
  const std::int64_t size = job.axes[cut].count;
  const std::int64_t parts = count_lines(job.axes) / (whole * size) * ((size + width - 1) / width);

  for_each_part(parts, whole * width * line_bytes, [&](std::int64_t number) {
    Job part = job;
    part.axes.resize(cut);
    for (std::size_t i = cut; i < job.axes.size(); ++i) {
      FftAxis axis = job.axes[i];
      const std::int64_t step = i == cut ? width : 1;
      const std::int64_t places = (axis.count + step - 1) / step;
      const std::int64_t start = number % places * step;
      number /= places;
      part.pass.source.data += start * axis.source_stride;
      part.pass.destination.data += start * axis.destination_stride;
      axis.count = std::min(step, axis.count - start);
      insert_axis(part.axes, axis);
    }
    body(part);
  });
}

bool FftPlanner::fits_one_pass(const Job& job) const {
  const std::int64_t length = job.pass.length;
  if (count_lines(job.axes) * 4 <= tastes_.abreast) return length <= tastes_.longest_lone;
  return length <= (are_columns(job.pass, job.axes) ? tastes_.longest_column : tastes_.longest_row);
}

void FftPlanner::run_smooth(Job job) const {
  if (fits_one_pass(job)) return transform(job.pass, job.axes);
  Tensor converted;
  if (!is_plain(job.pass.source)) {
    const Relay halves = relay(job);
    convert(halves.first.pass, halves.first.axes);
    converted = halves.workspace;
    job = halves.second;
  }
  if (is_plain(job.pass.destination)) return run_in_steps(job);
  const Relay halves = relay(job);
  run_in_steps(halves.first);
  convert(halves.second.pass, halves.second.axes);
}

std::int64_t FftPlanner::last_factor(std::int64_t length) const {
  const auto limit = static_cast<double>(tastes_.longest_factor);
  const auto size = static_cast<double>(length);
  const double steps = std::max(2.0, std::ceil(std::log2(size) / std::log2(limit)));
  const std::int64_t even_share = std::llround(std::pow(size, 1 / steps));
  const std::int64_t most = std::min(tastes_.longest_factor, length / 2);
  for (std::int64_t factor = even_share; factor <= most; ++factor) {
    if (length % factor == 0) return factor;
  }
  std::int64_t factor = even_share;
  while (length % factor != 0) --factor;
  return factor;
}

// Every r-th entry of a line, from each of r starts, is transformed into a row of m results. Then
// the columns of these rows are twiddled and transformed where they lie.
void FftPlanner::run_in_steps(const Job& job) const {
  if (fits_one_pass(job)) return transform(job.pass, job.axes);
  Relay steps{{}, job, job};
  if (job.pass.source.data == job.pass.destination.data) {
    steps = relay(job);
  } else {
    steps.first.pass.scale = 1;
    steps.first.pass.destination.conjugate = false;
    steps.second.pass.source = steps.first.pass.destination;
    steps.second.axes.clear();
    for (const FftAxis& axis : job.axes) {
      insert_axis(steps.second.axes,
                  {axis.count, axis.destination_stride, axis.destination_stride});
    }
  }
  const std::int64_t r = last_factor(job.pass.length);
  const std::int64_t m = job.pass.length / r;

  FftPass& rows = steps.first.pass;
  insert_axis(steps.first.axes, {r, rows.source.step, m * rows.destination.step});
  rows.source.step *= r;
  rows.length = rows.source.count = rows.destination.count = m;
  run_in_steps(steps.first);

  FftPass& columns = steps.second.pass;
  insert_axis(steps.second.axes, {m, columns.source.step, columns.destination.step, true});
  columns.source.step *= m;
  columns.destination.step *= m;
  columns.length = columns.source.count = columns.destination.count = r;
  const FftTables::Roots twiddles = tables_.roots(job.pass.length);
  columns.twiddles = twiddles.view;
  transform(columns, steps.second.axes);
}

}  // namespace rushlight
