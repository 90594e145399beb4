#pragma once

#include <vector>

#include "autograd/graph.h"
#include "rushlight/streams.h"

namespace rushlight::autograd {

/// Runs each node of a backward pass in the stream of its forward operation, and leaves in the
/// caller's. A stream waits for the one before it whenever the pass moves on, so to the device the
/// pass is one sequence, which starts and ends in the caller's stream.
class PassStreams {
 public:
  PassStreams() = default;
  PassStreams(const PassStreams&) = delete;
  PassStreams& operator=(const PassStreams&) = delete;
  ~PassStreams();

  /// `gradients` are those that the node takes.
  void move_to(GraphNode& node, const tensor_list& gradients);
  /// Says that the current stream uses a gradient, which an earlier node may have made in another.
  void use(const Tensor& gradient) const;
  /// Goes back to the caller's streams, which use `results`.
  void finish(const tensor_list& results);

 private:
  /// The streams of one device that the pass has been in, from the caller's on.
  using Visited = std::vector<Stream>;

  Visited* visited_on(Device device);

  /// Empty unless the pass has changed a stream.
  std::vector<Visited> devices_;
};

}  // namespace rushlight::autograd
