#pragma once

// Training one model on several ranks, each with a part of the batch.

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "rushlight/distributed.h"
#include "rushlight/nn/module.h"

namespace rushlight::nn::parallel {

struct DistributedDataParallelOptions {
  distributed::ProcessGroup process_group = {};
  /// Whether a forward pass that follows one of training first takes the first member's buffers.
  bool forward_sync_buffers = true;
  /// Whether the parameters and buffers start as the first member's.
  bool init_sync = true;
  /// Gradients travel in buckets of about this many MiB.
  double bucket_cap_mb = 25;
  /// Buckets wait for the end of the backward pass. Set it if a rank may use no parameter, or if
  /// ranks use different ones and the backward pass has other collectives.
  bool find_unused_parameters = false;
};

namespace detail {

/// What `DistributedDataParallel` does, in any language. It may change in any release.
class RUSHLIGHT_API Replica {
 public:
  /// With `init_sync` a collective, which checks that the members' parameters are alike.
  Replica(std::vector<Tensor> parameters, TensorList buffers,
          const DistributedDataParallelOptions& options);

  /// `synchronizes` says whether the backward pass of this forward pass is to average gradients.
  void before_forward(TensorList buffers, bool synchronizes) const;
  /// Makes every backward pass through these do so, and not only the next one.
  void after_forward(TensorList outputs, bool synchronizes) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace detail

/// Wraps a module, whose keys then begin with "module.". A backward pass leaves in each
/// parameter's `grad()` the mean over the group. `Holder` is the module's holder or `shared_ptr`.
template <class Holder>
class DistributedDataParallelImpl : public Module {
 public:
  explicit DistributedDataParallelImpl(const Holder& wrapped,
                                       const DistributedDataParallelOptions& options = {})
      : Module("DistributedDataParallel"),
        module(register_module("module", wrapped)),
        replica_(module->parameters(), module->buffers(), options) {}

  template <class... Arguments>
  auto forward(Arguments&&... arguments) {
    replica_.before_forward(module->buffers(), synchronizes_.get());
    auto output = module->forward(std::forward<Arguments>(arguments)...);
    if constexpr (std::is_convertible_v<decltype(output), TensorList>) {
      replica_.after_forward(output, synchronizes_.get());
    }
    return output;
  }

  /// While its result lives, forward passes lead to gradients that only add up on each rank.
  [[nodiscard]] auto no_sync() {
    const auto restore = [before = synchronizes_.get()](DistributedDataParallelImpl* self) {
      self->synchronizes_.set(before);
    };
    synchronizes_.set(false);
    return std::unique_ptr<DistributedDataParallelImpl, decltype(restore)>(this, restore);
  }

  const Holder module;

 private:
  detail::Replica replica_;
  rushlight::detail::TracedFlag synchronizes_{true};
};

template <class Holder>
struct DistributedDataParallel : ModuleHolder<DistributedDataParallelImpl<Holder>> {
  explicit DistributedDataParallel(const Holder& module,
                                   const DistributedDataParallelOptions& options = {})
      : ModuleHolder<DistributedDataParallelImpl<Holder>>(module, options) {}
};

}  // namespace rushlight::nn::parallel
