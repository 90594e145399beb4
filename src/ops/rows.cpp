#include "core/plans/rows.h"

#include "core/backend.h"
#include "generated/rows_parts.h"
#include "ops/checks.h"
#include "ops/lines.h"

namespace rushlight::ops {
namespace {

TensorSpec row_spec(const Tensor& input, std::int64_t dim, std::optional<ScalarType> dtype) {
  wrap_dim(dim, input.dim());
  const ScalarType result = dtype.value_or(input.dtype());
  check_dtype(dtype ? "the result" : "input", result, kFloatingDTypes);
  return {input.sizes(), result, input.device()};
}

TensorSpec backward_spec(const Tensor& gradient, const Tensor& result, std::int64_t dim) {
  check_twins({"gradient", gradient}, {"result", result});
  return row_spec(result, dim, std::nullopt);
}

void forward(RowFunction function, const Tensor& out, const Tensor& self, std::int64_t dim) {
  const Tensor input = plain_input(self, out.dtype());
  backend_of(out).normalize_rows(
      {function, lines_along(out, dim), elements_of(out), elements_of(input)});
}

void backward(RowFunction function, const Tensor& out, const Tensor& gradient, const Tensor& result,
              std::int64_t dim) {
  const Tensor input = plain_contiguous(result);
  const Tensor plain_gradient = plain_contiguous(gradient);
  backend_of(out).normalize_rows({function, lines_along(out, dim), elements_of(out),
                                  elements_of(input), elements_of(plain_gradient).data});
}

}  // namespace

TensorSpec softmax_meta(const Tensor& self, std::int64_t dim, std::optional<ScalarType> dtype) {
  return row_spec(self, dim, dtype);
}
void softmax_kernel(const Tensor& out, const Tensor& self, std::int64_t dim,
                    std::optional<ScalarType> /*dtype*/) {
  forward(RowFunction::Softmax, out, self, dim);
}

TensorSpec log_softmax_meta(const Tensor& self, std::int64_t dim, std::optional<ScalarType> dtype) {
  return row_spec(self, dim, dtype);
}
void log_softmax_kernel(const Tensor& out, const Tensor& self, std::int64_t dim,
                        std::optional<ScalarType> /*dtype*/) {
  forward(RowFunction::LogSoftmax, out, self, dim);
}

TensorSpec softmax_backward_meta(const Tensor& gradient, const Tensor& result, std::int64_t dim) {
  return backward_spec(gradient, result, dim);
}
void softmax_backward_kernel(const Tensor& out, const Tensor& gradient, const Tensor& result,
                             std::int64_t dim) {
  backward(RowFunction::SoftmaxBackward, out, gradient, result, dim);
}

TensorSpec log_softmax_backward_meta(const Tensor& gradient, const Tensor& result,
                                     std::int64_t dim) {
  return backward_spec(gradient, result, dim);
}
void log_softmax_backward_kernel(const Tensor& out, const Tensor& gradient, const Tensor& result,
                                 std::int64_t dim) {
  backward(RowFunction::LogSoftmaxBackward, out, gradient, result, dim);
}

}  // namespace rushlight::ops
