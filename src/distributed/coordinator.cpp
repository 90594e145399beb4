#include "distributed/coordinator.h"

#include <algorithm>

#include "core/fail.h"
#include "rushlight/binding.h"

namespace rushlight::distributed {
namespace {

using Kind = Request::Kind;
using rushlight::detail::ErrorContext;

/// A call that does not take place, as all who take part find alike. The group stays usable.
class Declined : public Error {
 public:
  using Error::Error;
};

constexpr std::size_t kMostRanksNamed = 8;

std::string name_ranks(const std::vector<int>& ranks) {
  std::string names = ranks.size() == 1 ? "rank" : "ranks";
  for (std::size_t i = 0; i < std::min(ranks.size(), kMostRanksNamed); ++i)
    names += text("{} {}", i == 0 ? "" : ",", ranks[i]);
  return ranks.size() > kMostRanksNamed ? names + " and more" : names;
}

[[noreturn]] void decline_mismatch(ArrayRef<Envelope> sides) {
  std::string calls;
  for (const Envelope& side : sides.slice(0, std::min(sides.size(), kMostRanksNamed)))
    calls += text("\n  rank {}: {}", side.sender, side.text());
  fail<Declined>("the ranks' calls differ; expected them to match:{}", calls);
}

}  // namespace

Coordinator::Coordinator(Transport& transport, Finish finish)
    : transport_(transport), finish_(std::move(finish)), post_(transport) {}

bool Coordinator::has_anybody_failed() const {
  return std::ranges::any_of(exits_, [](const auto& exit) { return exit.second != 0; });
}

bool Coordinator::has_tasks(std::uint64_t group) const {
  return std::ranges::any_of(tasks_,
                             [&](const Task& task) { return task.operation.group->id == group; });
}

void Coordinator::add(Operation operation) {
  const std::shared_ptr<const Group> group = operation.group;
  if (operation.request.kind == Kind::Leave) {
    Outcome::Result result;
    try {
      leave(*group);
    } catch (const std::exception&) {
      result.error = std::current_exception();
    }
    return finish_(std::move(operation), std::move(result));
  }
  const auto task = tasks_.insert(tasks_.end(), {std::move(operation)});
  try {
    const ErrorContext context(task->operation.request.name);
    announce(*task);
  } catch (const std::exception& error) {
    break_group(*group, error.what());
    end(task, {std::current_exception()});
  }
}

int Coordinator::take_lane() {
  if (lanes_.size() == kLastTag) fail("{} calls are under way; expected fewer", lanes_.size());
  do {
    last_lane_ = last_lane_ % kLastTag + 1;
  } while (!lanes_.insert(last_lane_).second);
  return last_lane_;
}

Envelope Coordinator::envelope_of(const Task& task, Envelope::Kind kind) {
  const Request& request = task.operation.request;
  const std::string call = request.name + (request.terms.empty() ? "" : " " + request.terms);
  Envelope envelope{
      .kind = kind,
      .sender = task.operation.group->ranks[task.operation.group->member],
      .group = task.operation.group->id,
      .number = request.tag,
      .lane = task.lane,
      .terms = fingerprint(request.kind == Kind::Collective ? call : request.terms),
      .balance = request.balance,
      .gpu = task.operation.gpu,
  };
  envelope.set_text(call + request.parts);
  return envelope;
}

void Coordinator::announce(Task& task) {
  task.lane = take_lane();
  const Request& request = task.operation.request;
  if (request.kind == Kind::Send)
    post_.send(envelope_of(task, Envelope::Kind::Offer), request.peer);
  if (request.kind != Kind::Collective) return;
  const Envelope call = envelope_of(task, Envelope::Kind::Call);
  for (const int rank : task.operation.group->ranks) post_.send(call, rank);
}

void Coordinator::file(const Envelope& envelope) {
  if (envelope.kind == Envelope::Kind::Exit) {
    exits_[envelope.sender] = envelope.number;
    return;
  }
  Channel& channel = channels_[envelope.group];
  switch (envelope.kind) {
    case Envelope::Kind::Call: channel.calls[envelope.sender].push_back(envelope); break;
    case Envelope::Kind::Offer: channel.offers.push_back(envelope); break;
    case Envelope::Kind::Answer:
      for (Task& task : tasks_) {
        if (task.lane == envelope.number && task.operation.group->id == envelope.group)
          task.answer = envelope;
      }
      break;
    case Envelope::Kind::Leave:
      channel.departed.insert(envelope.sender);
      forget_if_deserted(envelope.group);
      break;
    default:
      if (channel.failure.empty())
        channel.failure = text("on rank {}, {}", envelope.sender, envelope.text());
      // Their kernels might wait for that rank for ever.
      channel.communicators.clear();
  }
}

bool Coordinator::advance() {
  bool has_moved = false;
  const bool is_flushed = post_.flush();
  for (; const std::optional<Envelope> envelope = post_.take(); has_moved = true) file(*envelope);

  // A group's collectives run in order. So do all that may go by NCCL, which could otherwise wait
  // in one group on one rank and in another on the next.
  std::set<std::uint64_t> busy_groups;
  bool is_nccl_busy = false;
  for (auto next = tasks_.begin(); next != tasks_.end();) {
    const auto task = next++;
    const std::uint64_t group = task->operation.group->id;
    const bool is_collective = task->operation.request.kind == Kind::Collective;
    const bool may_use_nccl = task->operation.gpu != gpu::cuda::GpuIdentity();
    // These block the thread until other ranks act, which those do only once they have our word.
    const bool may_block = may_use_nccl || !task->operation.request.algorithm;
    const bool waits = (is_collective && busy_groups.contains(group)) ||
                       (may_use_nccl && is_nccl_busy) || (may_block && !is_flushed);
    if (drive(task, !waits, has_moved)) {
      has_moved = true;
    } else if (is_collective) {
      busy_groups.insert(group);
      is_nccl_busy |= may_use_nccl;
    }
  }
  return has_moved;
}

bool Coordinator::drive(Tasks::iterator task, bool is_its_turn, bool& has_moved) {
  const Operation& operation = task->operation;
  const ErrorContext context(operation.request.name);
  Channel& channel = channels_[operation.group->id];
  Outcome::Result result;
  try {
    if (!channel.failure.empty()) fail<Declined>("the group has failed: {}", channel.failure);
    if (task->execution == nullptr && is_its_turn) {
      const std::vector<Envelope> others = operation.request.kind == Kind::Collective
                                               ? match_collective(*task, channel)
                                               : match_message(*task, channel);
      if (!others.empty()) {
        task->execution = std::make_unique<Execution>(operation, task->lane, others, transport_,
                                                      channel.communicators);
      }
    }
    if (task->execution != nullptr) has_moved |= task->execution->advance();
    if (task->execution == nullptr || !task->execution->is_done()) {
      if (is_its_turn) check_peers(*task, channel);
      return false;
    }
    result = task->execution->result();
  } catch (const Declined&) {
    result.error = std::current_exception();
  } catch (const std::exception& error) {
    result.error = std::current_exception();
    break_group(*operation.group, error.what());
  }
  end(task, std::move(result));
  return true;
}

std::vector<Envelope> Coordinator::match_collective(const Task& task, Channel& channel) {
  std::vector<Envelope> calls;
  if (!awaited(task, channel).empty()) return calls;
  std::uint64_t balance = 0;
  for (const int rank : task.operation.group->ranks) {
    balance += calls.emplace_back(channel.calls[rank].front()).balance;
    channel.calls[rank].pop_front();
  }
  for (const Envelope& call : calls) {
    if (call.terms != calls.front().terms) decline_mismatch({calls.front(), call});
  }
  if (balance != 0) decline_mismatch(calls);
  return calls;
}

std::vector<Envelope> Coordinator::match_message(const Task& task, Channel& channel) {
  const Request& request = task.operation.request;
  std::optional<Envelope> other = task.answer;
  const auto offer = std::ranges::find_if(channel.offers, [&](const Envelope& each) {
    return request.kind == Kind::Receive && each.number == request.tag &&
           (request.peer == kAnyRank || request.peer == each.sender);
  });
  if (!other && offer == channel.offers.end()) return {};
  Envelope own = envelope_of(task, Envelope::Kind::Answer);
  if (!other) {
    other = *offer;
    channel.offers.erase(offer);
    own.number = other->lane;
    post_.send(own, other->sender);
  }
  if (other->terms != own.terms) decline_mismatch({own, *other});
  return {*other};
}

std::vector<int> Coordinator::awaited(const Task& task, const Channel& channel) const {
  const Request& request = task.operation.request;
  const bool is_collective = request.kind == Kind::Collective;
  if (!is_collective && request.peer != kAnyRank) return {request.peer};
  std::vector<int> ranks = task.operation.group->ranks;
  std::erase_if(ranks, [&](int rank) {
    if (!is_collective) return rank == transport_.position().rank;
    const auto calls = channel.calls.find(rank);
    return task.execution == nullptr && calls != channel.calls.end() && !calls->second.empty();
  });
  return ranks;
}

void Coordinator::check_peers(const Task& task, const Channel& channel) const {
  const std::vector<int> ranks = awaited(task, channel);
  const bool is_running = task.execution != nullptr;
  const Request& request = task.operation.request;
  std::vector<int> gone;
  for (const int rank : ranks) {
    const auto exit = exits_.find(rank);
    if (exit != exits_.end() && exit->second != 0)
      fail<Declined>("rank {} has exited with status {}", rank, exit->second);
    // One that leaves in order first completes what it has begun.
    if (!is_running && (exit != exits_.end() || channel.departed.contains(rank)))
      gone.push_back(rank);
  }
  if (!gone.empty() && (request.kind == Kind::Collective || gone == ranks)) {
    fail<Declined>("{} exited or left the group; expected a matching call", name_ranks(gone));
  }
  const Outcome& outcome = *task.operation.outcome;
  if (Clock::now() < outcome.deadline()) return;
  fail("timed out after {} ms, waiting for {}", outcome.timeout().count(),
       is_running || ranks.empty() ? "data" : name_ranks(ranks));
}

void Coordinator::end(Tasks::iterator task, Outcome::Result result) {
  if (task->execution != nullptr && task->execution->is_in_flight()) {
    abandoned_.splice(abandoned_.end(), tasks_, task);
    return finish_(Operation(task->operation), std::move(result));
  }
  task->execution = nullptr;
  lanes_.erase(task->lane);
  finish_(std::move(task->operation), std::move(result));
  tasks_.erase(task);
}

void Coordinator::give_up(const std::exception_ptr& error) {
  while (!tasks_.empty()) end(tasks_.begin(), {error});
}

void Coordinator::break_group(const Group& group, const char* reason) {
  channels_[group.id].failure = reason;
  Envelope notice{.kind = Envelope::Kind::Failure, .group = group.id};
  notice.set_text(reason);
  for (const int rank : group.ranks) post_.send(notice, rank);
}

void Coordinator::withdraw_receives(const Group* group) {
  advance();
  for (auto next = tasks_.begin(); next != tasks_.end();) {
    const auto task = next++;
    const Operation& operation = task->operation;
    if (operation.request.kind != Kind::Receive || task->execution != nullptr) continue;
    if (group != nullptr && group != operation.group.get()) continue;
    const std::string message = text("{}: this rank left the group", operation.request.name);
    end(task, {std::make_exception_ptr(Error(message))});
  }
}

void Coordinator::leave(const Group& group) {
  // No answer may follow the notice.
  withdraw_receives(&group);
  for (const int rank : group.ranks)
    post_.send({.kind = Envelope::Kind::Leave, .group = group.id}, rank);
  Channel& channel = channels_[group.id];
  channel.closed_size = group.ranks.size();
  if (channel.communicators.empty() || has_tasks(group.id)) return;
  synchronize_calls();
  channel.communicators.clear();
}

void Coordinator::forget_if_deserted(std::uint64_t group) {
  const Channel& channel = channels_[group];
  if (channel.departed.size() == channel.closed_size && channel.communicators.empty() &&
      !has_tasks(group)) {
    channels_.erase(group);
  }
}

void Coordinator::announce_exit(int status) {
  if (status == 0) withdraw_receives(nullptr);
  for (int rank = 0; rank < transport_.position().size; ++rank)
    post_.send({.kind = Envelope::Kind::Exit, .number = status}, rank);
}

}  // namespace rushlight::distributed
