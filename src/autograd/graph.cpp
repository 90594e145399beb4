#include "autograd/graph.h"

#include <array>
#include <atomic>

#include "core/modes.h"
#include "rushlight/generated/functions.h"

namespace rushlight {
namespace autograd {
namespace {

std::atomic<std::uint64_t> node_count = 0;

struct alignas(64) Stripe : ProcessMutex {};

/// A fork takes them in this order.
struct Locks {
  ProcessMutex view_edges;
  std::array<Stripe, 16> stripes;
};

Locks& locks() {
  return made_once([] { return Locks(); });
}

}  // namespace

std::unique_lock<std::mutex> lock_for(const void* object) {
  // The top bits of a product with the golden ratio tell like addresses apart.
  constexpr std::uint64_t kGolden = 0x9E3779B97F4A7C15;
  return locks().stripes[reinterpret_cast<std::uintptr_t>(object) * kGolden >> 60].lock();
}

std::unique_lock<std::mutex> lock_view_edges() { return locks().view_edges.lock(); }

Tensor GraphNode::Output::zeros() const {
  return rushlight::zeros(sizes, TensorOptions(dtype).device(device));
}

GraphNode::GraphNode(std::vector<Edge> next_edges)
    : Node(std::move(next_edges)),
      sequence_number_(node_count.fetch_add(1, std::memory_order_relaxed)) {}

std::uint64_t GraphNode::next_sequence_number() {
  return node_count.load(std::memory_order_relaxed);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the overrides keep the edges
std::shared_ptr<GraphNode> GraphNode::copy(std::vector<Edge> /*next_edges*/,
                                           Resave /*resave*/) const {
  return nullptr;
}

Edge GraphNode::add_output(IntArrayRef sizes, ScalarType dtype, Device device, Layout layout) {
  outputs_.push_back({sizes, dtype, device, layout, {}, {}, {}, current_stream(device)});
  return {shared_from_this(), static_cast<std::uint32_t>(outputs_.size() - 1)};
}

void delete_node(GraphNode* node) noexcept {
  constinit static thread_local GraphNode* doomed = nullptr;
  constinit static thread_local bool is_deleting = false;
  node->next_doomed_ = std::exchange(doomed, node);
  if (std::exchange(is_deleting, true)) return;
  while (doomed != nullptr) delete std::exchange(doomed, doomed->next_doomed_);
  is_deleting = false;
}

}  // namespace autograd

bool GradMode::is_enabled() { return thread_modes.grad_enabled; }

void GradMode::set_enabled(bool enabled) { thread_modes.grad_enabled = enabled; }

}  // namespace rushlight
