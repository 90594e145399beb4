// Sparse products through cuSPARSE, in its algorithms that give the same bits on every run.

#include <cusparse.h>

#include <array>
#include <complex>
#include <memory>

#include "core/fail.h"
#include "core/plans/sparse.h"
#include "core/tensors.h"
#include "gpu/cuda/backend.h"
#include "gpu/cuda/data_type.h"
#include "gpu/cuda/vendor_library.h"

namespace rushlight::gpu::cuda {
namespace {

struct Cusparse {
  VendorLibrary library{"cusparse", {.cuda12 = 12, .cuda13 = 12}};
  RUSHLIGHT_IMPORT(cusparseCreate);
  RUSHLIGHT_IMPORT(cusparseDestroy);
  RUSHLIGHT_IMPORT(cusparseSetStream);
  RUSHLIGHT_IMPORT(cusparseGetErrorString);
  RUSHLIGHT_IMPORT(cusparseCreateCsr);
  RUSHLIGHT_IMPORT(cusparseCreateDnVec);
  RUSHLIGHT_IMPORT(cusparseCreateDnMat);
  RUSHLIGHT_IMPORT(cusparseDestroySpMat);
  RUSHLIGHT_IMPORT(cusparseDestroyDnVec);
  RUSHLIGHT_IMPORT(cusparseDestroyDnMat);
  RUSHLIGHT_IMPORT(cusparseSpMV_bufferSize);
  RUSHLIGHT_IMPORT(cusparseSpMV);
  RUSHLIGHT_IMPORT(cusparseSpMM_bufferSize);
  RUSHLIGHT_IMPORT(cusparseSpMM);
};

const Cusparse& cusparse() { return imported<Cusparse>(); }

void check(const char* call, cusparseStatus_t status) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  if (status == CUSPARSE_STATUS_ALLOC_FAILED) fail<OutOfMemoryError>("{} ran out of memory", call);
  fail<DeviceError>("{} failed: {}", call, cusparse().cusparseGetErrorString(status));
}

VendorHandle<cusparseContext> make_handle() {
  cusparseHandle_t raw = nullptr;
  check("cusparseCreate", cusparse().cusparseCreate(&raw));
  return {raw, [](cusparseHandle_t made) noexcept { cusparse().cusparseDestroy(made); }};
}

VendorHandle<cusparseSpMatDescr> describe_rows(const SparseProduct& product) {
  const CompressedMatrix& rows = product.rows;
  const auto index = rows.starts.dtype() == kLong ? CUSPARSE_INDEX_64I : CUSPARSE_INDEX_32I;
  cusparseSpMatDescr_t raw = nullptr;
  check("cusparseCreateCsr",
        cusparse().cusparseCreateCsr(&raw, product.out.size(0), product.dense.size(0),
                                     rows.values.numel(), rows.starts.data_ptr(),
                                     rows.indices.data_ptr(), rows.values.data_ptr(), index, index,
                                     CUSPARSE_INDEX_BASE_ZERO, data_type_of(rows.values.dtype())));
  return {raw, [](cusparseSpMatDescr_t made) noexcept { cusparse().cusparseDestroySpMat(made); }};
}

VendorHandle<cusparseDnVecDescr> describe_vector(const Tensor& column) {
  cusparseDnVecDescr_t raw = nullptr;
  check("cusparseCreateDnVec",
        cusparse().cusparseCreateDnVec(&raw, column.numel(), column.data_ptr(),
                                       data_type_of(column.dtype())));
  return {raw, [](cusparseDnVecDescr_t made) noexcept { cusparse().cusparseDestroyDnVec(made); }};
}

VendorHandle<cusparseDnMatDescr> describe_matrix(const Tensor& matrix) {
  cusparseDnMatDescr_t raw = nullptr;
  check("cusparseCreateDnMat",
        cusparse().cusparseCreateDnMat(&raw, matrix.size(0), matrix.size(1), matrix.size(1),
                                       matrix.data_ptr(), data_type_of(matrix.dtype()),
                                       CUSPARSE_ORDER_ROW));
  return {raw, [](cusparseDnMatDescr_t made) noexcept { cusparse().cusparseDestroyDnMat(made); }};
}

/// Calls a routine, after the one that says how much workspace it needs. `call` takes either, and
/// their last argument.
template <class Query, class Routine, class Call>
void run(const char* name, Query query, Routine routine, Device device, const Call& call) {
  std::size_t bytes = 0;
  check(name, call(query, &bytes));
  const Tensor workspace = allocate_tensor({static_cast<std::int64_t>(bytes) + 1}, kByte, device);
  check(name, call(routine, workspace.data_ptr()));
}

void multiply(cusparseHandle_t handle, const SparseProduct& product) {
  constexpr cusparseOperation_t kAsItIs = CUSPARSE_OPERATION_NON_TRANSPOSE;
  const Tensor& out = product.out;
  const cudaDataType type = data_type_of(out.dtype());
  alignas(16) std::complex<double> one;
  alignas(16) const std::complex<double> zero;
  Scalar(1).store(&one, out.dtype());
  const auto rows = describe_rows(product);
  if (out.size(1) == 1) {
    const auto x = describe_vector(product.dense);
    const auto y = describe_vector(out);
    run("cusparseSpMV", cusparse().cusparseSpMV_bufferSize, cusparse().cusparseSpMV, out.device(),
        [&](auto routine, auto* last) {
          return routine(handle, kAsItIs, &one, rows.get(), x.get(), &zero, y.get(), type,
                         CUSPARSE_SPMV_CSR_ALG2, last);
        });
    return;
  }
  const auto b = describe_matrix(product.dense);
  const auto c = describe_matrix(out);
  run("cusparseSpMM", cusparse().cusparseSpMM_bufferSize, cusparse().cusparseSpMM, out.device(),
      [&](auto routine, auto* last) {
        return routine(handle, kAsItIs, kAsItIs, &one, rows.get(), b.get(), &zero, c.get(), type,
                       CUSPARSE_SPMM_CSR_ALG3, last);
      });
}

/// cuSPARSE trusts the indices, and reads them and the numbers in aligned runs.
bool suits_cusparse(const SparseProduct& product) {
  const CompressedMatrix& rows = product.rows;
  for (const Tensor* part : {&rows.starts, &rows.indices, &rows.values, &product.dense}) {
    if (reinterpret_cast<std::uintptr_t>(part->data_ptr()) % 16 != 0) return false;
  }
  return rows.is_canonical && product.out.dtype() != kLong;
}

}  // namespace

void CudaBackend::sparse_product(const SparseProduct& product) {
  if (!suits_cusparse(product)) return GpuBackend::sparse_product(product);
  const VendorLease<cusparseContext> handle(
      cuda(), sparse_handles_, make_handle, [&](cusparseHandle_t leased) {
        check("cusparseSetStream", cusparse().cusparseSetStream(leased, cuda().stream(stream())));
      });
  multiply(handle.get(), product);
}

}  // namespace rushlight::gpu::cuda
