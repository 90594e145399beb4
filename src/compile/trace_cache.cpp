#include "rushlight/tracing.h"

namespace rushlight::detail {

class TraceCache::State {
 public:
  CompileStats stats;
};

TraceCache::TraceCache() : state_(std::make_unique<State>()) {}
TraceCache::~TraceCache() = default;

void TraceCache::call(Invocation& invocation) { invocation.run_eagerly(); }
void TraceCache::clear() {}
CompileStats TraceCache::stats() const { return state_->stats; }
void TraceCache::visit(const std::function<void(const Circumstances&)>& /*visitor*/) const {}

bool is_tracing() { return false; }
void stop_tracing(const std::string& /*what*/) {}
void run_untraced(const std::function<void(TensorList)>& work, TensorList tensors) {
  work(tensors);
}

}  // namespace rushlight::detail
