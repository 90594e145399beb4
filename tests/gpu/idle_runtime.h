#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gpu/runtime.h"

namespace rushlight::gpu {

/// An H100 that keeps its kernels' sources and runs none. Its tensors may be anywhere.
class IdleRuntime : public Runtime {
 public:
  explicit IdleRuntime(Dialect dialect)
      : limits_{.dialect = dialect,
                .float64 = true,
                .int64 = true,
                .narrow_storage = true,
                .fused_multiply_add = true,
                .float16_conversion = true,
                .subgroup_shuffle = true,
                .float16_fragments = dialect == Dialect::Glsl,
                .int8_fragments = dialect == Dialect::Glsl,
                .warp_matrices = dialect == Dialect::Cuda,
                .subgroup_size = 32,
                .max_group_size = 1024,
                .max_shared_bytes = 49152,
                .max_argument_bytes = dialect == Dialect::Glsl ? 256 : 4096,
                .compute_units = 132} {}

  const Limits& limits() const override { return limits_; }
  std::unique_ptr<Kernel> load(const KernelSource& source) override {
    sources.push_back(source.text);
    return std::make_unique<Kernel>();
  }

  const DeviceProperties& properties() const override { return properties_; }
  std::int64_t live_handles() const override { return 0; }
  std::byte* acquire(std::size_t) override { return &nowhere_; }
  void release(std::byte*, std::size_t) noexcept override {}
  void launch(const Kernel&, Grid, std::span<const std::byte>, StreamId) override {}
  void upload(std::byte*, const std::byte*, std::size_t, StreamId) override {}
  void download(std::byte*, const std::byte*, std::size_t, StreamId) override {}
  void wait(StreamId) override {}
  void wait_for_all() override {}
  std::unique_ptr<Signal> make_signal() override { return std::make_unique<SilentSignal>(); }

  std::vector<std::string> sources;

 private:
  struct SilentSignal final : Signal {
    std::byte* device_address() const override { return nullptr; }
    std::uint32_t value() const override { return 0; }
    void clear() override {}
  };

  std::byte nowhere_{};
  DeviceProperties properties_;
  Limits limits_;
};

}  // namespace rushlight::gpu
