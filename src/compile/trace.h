#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "compile/executor.h"
#include "compile/handover.h"
#include "compile/inputs.h"
#include "rushlight/tracing.h"

namespace rushlight::tracing {

/// One recorded call of a function, which stands for others with such inputs.
class Trace {
 public:
  enum class Outcome : std::uint8_t {
    Replayed,
    /// It does not hold for these inputs.
    Unfit,
    /// It never will again.
    Abandoned,
    /// Another call is using it.
    Busy,
  };

  Trace(Program program, std::vector<Input> inputs, Inputs::Needs needs, Deliveries deliveries);

  /// Nothing has happened unless it was replayed, or this throws.
  Outcome replay(detail::Invocation& invocation, std::vector<Tensor>& results);

  std::int64_t recorded_steps() const { return recorded_steps_; }
  std::int64_t steps() const { return steps_.load(std::memory_order_relaxed); }

 private:
  struct Lasting {
    BufferId buffer;
    Device device;
    std::int64_t bytes;
  };

  std::vector<std::size_t> find_spent_gradients(const Program& program) const;
  void prepare();
  void begin_call();
  void run_pause(const Delivery& delivery);
  Tensor make(RecipeId id);
  std::vector<Tensor> deliver(const Delivery& delivery);
  void record_history();

  /// It is optimised for the first replay, which many traces never have.
  std::optional<Program> program_;
  std::optional<Executor> executor_;
  Inputs inputs_;
  Deliveries deliveries_;
  std::vector<Lasting> lasting_;
  /// Inputs that are the `grad` of another, and are replaced without being read.
  std::vector<std::size_t> spent_gradients_;
  std::int64_t recorded_steps_;
  std::atomic<std::int64_t> steps_;

  std::atomic<bool> is_busy_ = false;
  // Those of the present call, by buffer and by recipe.
  std::vector<std::byte*> bases_;
  std::vector<std::optional<StorageRef>> storages_;
  std::vector<Tensor> made_;
};

}  // namespace rushlight::tracing
