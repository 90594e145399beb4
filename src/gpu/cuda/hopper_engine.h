#pragma once

#include "core/function_ref.h"
#include "gpu/cuda/hopper_kernels.h"
#include "gpu/cuda/runtime.h"
#include "gpu/kernel_cache.h"
#include "gpu/kernels/residue_product.h"

namespace rushlight::gpu::cuda {

class HopperEngine final : public ResidueEngine {
 public:
  HopperEngine(GpuBackend& backend, CudaRuntime& runtime) : backend_(backend), runtime_(runtime) {}

  /// Whether the device is a Hopper, and the product is large enough to repay its residues.
  bool suits(const MatrixProduct& product) const;

  void multiply_unless(const Tensor& refused, const PlaneProducts& planes) override;
  void multiply_if(const Tensor& refused, const MatrixProduct& product) override;

 private:
  template <class Arguments>
  void launch(ScalarType dtype, FunctionRef<HopperSource()> source, const Arguments& arguments);

  GpuBackend& backend_;
  CudaRuntime& runtime_;
  KernelCache kernels_;
};

}  // namespace rushlight::gpu::cuda
