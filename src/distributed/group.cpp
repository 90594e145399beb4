#include "distributed/group.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>
#include <set>

#include "core/fail.h"
#include "core/fork_delay.h"
#include "core/trace_hook.h"
#include "distributed/agent.h"
#include "distributed/request.h"
#include "gpu/cuda/nccl.h"
#include "rushlight/binding.h"

namespace rushlight::distributed {
namespace {

using rushlight::detail::ErrorContext;

constexpr Timeout kDefaultTimeout = std::chrono::minutes(30);

/// The groups of this process.
struct Registry {
  static Registry& get() {
    return made_once([] { return Registry(); });
  }

  /// All who make a group count alike how many came before it, and so agree on its id.
  std::shared_ptr<Group> add(std::vector<int> ranks, int own_rank, Backend backend,
                             Timeout timeout) {
    auto group = std::make_shared<Group>();
    group->ranks = std::move(ranks);
    group->member = group->find_member(own_rank);
    group->backend = backend;
    group->timeout = timeout;
    if (group->member < 0) return group;
    const std::string members =
        to_string(std::vector<std::int64_t>(group->ranks.begin(), group->ranks.end()));
    group->id = fingerprint(text("{} {}", members, made[members]++));
    return joined.emplace_back(std::move(group));
  }

  std::mutex mutex;
  HeldAcrossForks held{mutex};
  std::shared_ptr<Group> world;
  std::vector<std::shared_ptr<Group>> joined;
  std::map<std::string, std::int64_t> made;
};

}  // namespace

std::uint64_t fingerprint(std::string_view text) {
  // FNV-1a, and SplitMix64's last steps so that sums of these do not cancel.
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char letter : text) hash = (hash ^ letter) * 0x100000001b3;
  hash = (hash ^ (hash >> 30)) * 0xbf58476d1ce4e5b9;
  hash = (hash ^ (hash >> 27)) * 0x94d049bb133111eb;
  return hash ^ (hash >> 31);
}

std::shared_ptr<Group> Group::of(const ProcessGroup& handle) {
  if (handle.group_ != nullptr) return handle.group_;
  Registry& registry = Registry::get();
  const std::lock_guard lock(registry.mutex);
  if (registry.world != nullptr) return registry.world;
  fail<ValueError>("the default process group has not been initialized; call init_process_group");
}

int Group::find_member(int rank) const {
  const auto found = std::ranges::find(ranks, rank);
  return found == ranks.end() ? -1 : static_cast<int>(found - ranks.begin());
}

int Group::member_of(int rank, const char* argument) const {
  if (const int found = find_member(rank); found >= 0) return found;
  fail<ValueError>("{} is {}; expected one of the group's ranks, {}", argument, rank,
                   IntArrayRef(std::vector<std::int64_t>(ranks.begin(), ranks.end())));
}

std::vector<int> ProcessGroup::ranks() const { return Group::of(*this)->ranks; }

bool is_nccl_available() { return gpu::cuda::nccl_problem().empty(); }

bool is_initialized() {
  Registry& registry = Registry::get();
  const std::lock_guard lock(registry.mutex);
  return registry.world != nullptr;
}

ProcessGroup init_process_group(const GroupOptions& options) {
  const ErrorContext context("init_process_group");
  obstruct_trace("makes a process group");
  const Timeout timeout = checked_timeout(options.timeout.value_or(kDefaultTimeout));
  const Position position = Agent::get().join(timeout);
  std::vector<int> ranks(position.size);
  std::iota(ranks.begin(), ranks.end(), 0);

  Registry& registry = Registry::get();
  const std::lock_guard lock(registry.mutex);
  if (registry.world != nullptr) {
    fail<ValueError>("the default process group exists already; call destroy_process_group first");
  }
  registry.world = registry.add(std::move(ranks), position.rank,
                                options.backend.value_or(Backend::MPI), timeout);
  return ProcessGroup(registry.world);
}

ProcessGroup new_group(const std::vector<int>& ranks, const GroupOptions& options,
                       bool use_local_synchronization) {
  const ErrorContext context("new_group");
  obstruct_trace("makes a process group");
  const std::shared_ptr<Group> world = Group::of({});
  const Timeout timeout = checked_timeout(options.timeout.value_or(world->timeout));
  for (const int rank : ranks) world->member_of(rank, "a rank");
  const std::vector<std::int64_t> listed(ranks.begin(), ranks.end());
  if (ranks.empty() || std::set(ranks.begin(), ranks.end()).size() != ranks.size()) {
    fail<ValueError>("ranks is {}; expected at least one rank, and none twice",
                     IntArrayRef(listed));
  }
  if (!use_local_synchronization) agree("new_group", text("of {}", IntArrayRef(listed)), world);

  Registry& registry = Registry::get();
  const std::lock_guard lock(registry.mutex);
  return ProcessGroup(
      registry.add(ranks, world->member, options.backend.value_or(world->backend), timeout));
}

void destroy_process_group(const ProcessGroup& group) {
  const ErrorContext context("destroy_process_group");
  obstruct_trace("destroys a process group");
  const std::shared_ptr<Group> named = Group::of(group);
  if (named->is_destroyed) fail<ValueError>("the group has been destroyed; expected a live one");
  std::vector<std::shared_ptr<Group>> doomed;
  {
    Registry& registry = Registry::get();
    const std::lock_guard lock(registry.mutex);
    if (named == registry.world) {
      registry.world = nullptr;
      doomed.swap(registry.joined);
    } else if (std::erase(registry.joined, named) != 0) {
      doomed.push_back(named);
    }
  }
  for (const std::shared_ptr<Group>& each : doomed) {
    each->is_destroyed = true;
    Agent::get().leave(each);
  }
}

int get_rank(const ProcessGroup& group) {
  const ErrorContext context("get_rank");
  return Group::of(group)->member;
}

int get_world_size(const ProcessGroup& group) {
  const ErrorContext context("get_world_size");
  const std::shared_ptr<Group> found = Group::of(group);
  return found->member < 0 ? -1 : found->size();
}

Backend get_backend(const ProcessGroup& group) {
  const ErrorContext context("get_backend");
  return Group::of(group)->backend;
}

int get_node_local_rank() {
  const ErrorContext context("get_node_local_rank");
  return detail::position().local_rank;
}

Position detail::position() {
  Group::of({});
  return Agent::get().position();
}

}  // namespace rushlight::distributed
