#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compile/program.h"

namespace rushlight::tracing {

/// Turns the memory that a traced function uses into a program's buffers: one for each storage that
/// it allocates, and one for all else on a device, in which an offset is an address.
class Allocations {
 public:
  explicit Allocations(Program& program) : program_(program) {}

  void add(const Storage& storage);
  void remove(const Storage& storage) noexcept;

  /// None if the function did not allocate the tensor's memory.
  std::optional<BufferId> buffer_of(const Tensor& tensor) const;
  /// These are for what a step is about to use, and may put another step before it.
  Place place_of(Device device, const std::byte* address);
  View view_of(const Tensor& tensor);

  /// Lets the host at the tensor's memory if no step has used that. What it leaves is a constant.
  [[nodiscard]] bool lend_to_host(const Tensor& tensor);
  /// Whether its values may differ from call to call.
  bool varies(BufferId buffer) const { return states_[buffer].varies; }
  /// A step has written it.
  void mark_written(BufferId buffer, bool varies);
  /// It belongs to an operator that is replayed as a whole, so nothing else may use it.
  void hide(BufferId buffer) { states_[buffer].is_hidden = true; }

 private:
  struct State {
    /// Null once it has been freed, and for memory from outside.
    const Storage* storage = nullptr;
    /// The dtype that the host may have filled it with, until a step uses it.
    std::optional<ScalarType> host_dtype = std::nullopt;
    bool is_used = false;
    bool varies = false;
    bool is_hidden = false;
  };
  using Address = std::tuple<DeviceType, int, std::uintptr_t>;

  static Address address_of(Device device, const std::byte* pointer);
  BufferId add_buffer(Buffer buffer, const State& state);
  BufferId all_else_on(Device device);
  void copy_from_host(BufferId buffer, ScalarType dtype);

  Program& program_;
  std::vector<State> states_;
  std::unordered_map<const Storage*, BufferId> live_;
  std::map<Address, BufferId> by_address_;
  std::unordered_set<const Storage*> borrowed_;
  std::vector<BufferId> all_else_;
};

}  // namespace rushlight::tracing
