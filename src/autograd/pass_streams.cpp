#include "autograd/pass_streams.h"

#include <algorithm>

#include "core/modes.h"
#include "core/stream_control.h"

namespace rushlight::autograd {
namespace {

/// Unlike `set_current_stream`, it leaves the current device.
void continue_in(const Stream& stream) {
  const Device device = stream.device();
  const Stream before = get_current_stream(device);
  thread_modes.current_stream[static_cast<int>(device.type())][device.index()] =
      static_cast<StreamId>(stream.id());
  if (stream != before) stream.wait_stream(before);
}

}  // namespace

PassStreams::~PassStreams() {
  // Only a pass that has thrown has any left.
  for (const Visited& streams : devices_) {
    try {
      continue_in(streams.front());
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first error is reported.
    }
  }
}

PassStreams::Visited* PassStreams::visited_on(Device device) {
  const auto found = std::ranges::find(devices_, device,
                                       [](const Visited& streams) { return streams[0].device(); });
  return found == devices_.end() ? nullptr : &*found;
}

void PassStreams::move_to(GraphNode& node, const tensor_list& gradients) {
  const bool is_leaf = node.next_edges().empty();
  for (const GraphNode::Output& output : node.outputs()) {
    Visited* visited = visited_on(output.device);
    if (visited == nullptr) {
      if (is_leaf || output.stream == current_stream(output.device)) continue;
      visited = &devices_.emplace_back(1, get_current_stream(output.device));
    }
    const Stream stream =
        is_leaf ? visited->front() : StreamAccess::named(output.device, output.stream);
    if (std::ranges::find(*visited, stream) == visited->end()) visited->push_back(stream);
    continue_in(stream);
  }
  for (const Tensor& gradient : gradients) use(gradient);
}

void PassStreams::use(const Tensor& gradient) const {
  if (!devices_.empty() && gradient.defined())
    record_stream(gradient, get_current_stream(gradient.device()));
}

void PassStreams::finish(const tensor_list& results) {
  for (const Visited& streams : devices_) {
    continue_in(streams.front());
    // Each may reuse the memory of a saved tensor that another has read.
    for (const Stream& stream : streams) stream.wait_stream(streams.front());
  }
  for (const Tensor& result : results) use(result);
  devices_.clear();
}

}  // namespace rushlight::autograd
