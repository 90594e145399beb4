// An operator allocates its own results. A replay knows from the trace which of its allocations
// they will be, and hands it the planned memory for those.

#include <algorithm>

#include "compile/modes.h"
#include "compile/tasks.h"
#include "core/fail.h"
#include "core/tensor_impl.h"
#include "core/tensors.h"
#include "core/trace_hook.h"

namespace rushlight::tracing {
namespace {

class CallTask final : public Task, public Placer {
 public:
  CallTask(WholeCall whole, std::span<const Buffer> buffers) : whole_(std::move(whole)) {
    whole_.modes.grad_enabled = false;
    std::ranges::fill(whole_.modes.autocast_dtype, std::nullopt);
    for (std::size_t i = 0; i < whole_.arguments.size(); ++i) {
      if (const auto& view = whole_.arguments[i].view)
        whole_.call.tensors()[i] = tensor_of(*view, buffers);
    }
    for (const auto& [view, bytes, offset, ordinal] : whole_.results) {
      planned_.push_back(view ? tensor_of(*view, buffers) : Tensor());
      if (!view || !view->place) continue;
      const Place start{view->place->buffer, view->place->offset - offset};
      wishes_.push_back({start, view->geometry.device, bytes, ordinal});
    }
  }

  void run(Bases bases) override {
    for (const auto& [buffer, storage] : storages_) storage->point_to(bases[buffer]);
    for (Wish& wish : wishes_) {
      wish.seen = 0;
      wish.address = bases[wish.start.buffer] + wish.start.offset;
    }
    const ModesScope scope(whole_.modes);
    const Watching watching;
    std::vector<Tensor> results = std::move(spare_results_);
    outer_ = std::exchange(thread_modes.placer, this);
    whole_.call.invoke(results);
    thread_modes.placer = outer_;
    if (!are_in_place(results)) [[unlikely]] {
      move_into_place(results);
    }
    results.clear();
    spare_results_ = std::move(results);
  }

 private:
  /// Memory for the allocation of this size that has this ordinal.
  struct Wish {
    Place start;
    Device device;
    std::int64_t bytes;
    int ordinal;
    // In the present run.
    std::byte* address = nullptr;
    int seen = 0;
  };

  std::byte* place(Device device, std::int64_t bytes) override {
    std::byte* address = nullptr;
    for (Wish& wish : wishes_) {
      if (wish.device == device && wish.bytes == bytes && wish.seen++ == wish.ordinal) {
        address = wish.address;
      }
    }
    return address != nullptr || outer_ == nullptr ? address : outer_->place(device, bytes);
  }

  void keep(std::shared_ptr<void> owner) override {
    if (outer_ != nullptr) outer_->keep(std::move(owner));
  }

  Tensor tensor_of(const View& view, std::span<const Buffer> buffers) {
    const auto& [geometry, place] = view;
    if (!place) return geometry.on(Storage::allocate(geometry.device, 0), 0);
    auto known =
        std::ranges::find(storages_, place->buffer, [](const auto& entry) { return entry.first; });
    if (known == storages_.end()) {
      known = storages_.emplace(
          known, place->buffer,
          Storage::borrow(geometry.device, nullptr, buffers[place->buffer].bytes));
    }
    return geometry.on(known->second, place->offset);
  }

  bool are_in_place(const std::vector<Tensor>& results) const {
    return std::ranges::equal(results, planned_, [](const Tensor& result, const Tensor& planned) {
      return !planned.defined() ||
             (result.defined() && address_number(result) == address_number(planned) &&
              result.sizes() == planned.sizes() && result.strides() == planned.strides());
    });
  }

  /// The operator took another path than in the trace, as it may for other alignments.
  void move_into_place(std::vector<Tensor>& results) const {
    const auto fits = [](const Tensor& result, const Tensor& planned) {
      return !planned.defined() || (result.defined() && result.sizes() == planned.sizes());
    };
    if (!std::ranges::equal(results, planned_, fits)) {
      fail("compile: {} gave results of other shapes than it did in the trace",
           whole_.call.info().name);
    }
    // One result may have been given the place of another.
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (planned_[i].defined()) results[i] = results[i].clone();
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (planned_[i].defined()) copy_elements(planned_[i], results[i]);
    }
  }

  WholeCall whole_;
  /// These stand for the buffers in all tensors here.
  std::vector<std::pair<BufferId, StorageRef>> storages_;
  std::vector<Tensor> planned_;
  std::vector<Wish> wishes_;
  /// Empty, and kept for its capacity.
  std::vector<Tensor> spare_results_;
  Placer* outer_ = nullptr;
};

}  // namespace

std::unique_ptr<Task> make_task(WholeCall whole, std::span<const Buffer> buffers) {
  return std::make_unique<CallTask>(std::move(whole), buffers);
}

}  // namespace rushlight::tracing
