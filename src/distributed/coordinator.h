#pragma once

// The protocol between ranks. A call is announced at once, runs when the other ranks have announced
// the same, and fails if they announce another, leave, or take too long. One thread uses this.

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <set>
#include <string>

#include "distributed/execution.h"

namespace rushlight::distributed {

class Coordinator {
 public:
  /// `finish` is given each operation as it ends, to settle its outcome.
  using Finish = std::function<void(Operation&&, Outcome::Result)>;

  Coordinator(Transport& transport, Finish finish);

  void add(Operation operation);
  /// Does what it can without waiting, and says whether that was anything.
  bool advance();
  /// Whether nothing of this process is under way.
  bool is_idle() { return has_sent_all() && tasks_.empty(); }
  bool has_sent_all() { return post_.flush(); }
  /// Ends every call with this error, after the transport has failed.
  void give_up(const std::exception_ptr& error);

  /// Tells every rank that this one starts nothing more.
  void announce_exit(int status);
  bool has_everybody_exited() const { return std::ssize(exits_) == transport_.position().size; }
  /// Whether a rank has exited with an error, so that the job cannot end in order.
  bool has_anybody_failed() const;
  /// Once everybody has exited and this is idle.
  void close() { post_.close(); }

 private:
  /// What has come for a group, possibly before this process made it.
  struct Channel {
    /// By rank.
    std::map<int, std::deque<Envelope>> calls;
    std::list<Envelope> offers;
    std::set<int> departed;
    /// The number of members, once this process has left.
    std::size_t closed_size = 0;
    /// Why the group is of no more use.
    std::string failure;
    Communicators communicators;
  };

  struct Task {
    Operation operation;
    int lane = 0;
    /// For a message that is being sent.
    std::optional<Envelope> answer = {};
    std::unique_ptr<Execution> execution = nullptr;
  };
  using Tasks = std::list<Task>;

  void file(const Envelope& envelope);
  void announce(Task& task);
  int take_lane();
  static Envelope envelope_of(const Task& task, Envelope::Kind kind);

  /// Returns whether the task has ended.
  bool drive(Tasks::iterator task, bool is_its_turn, bool& has_moved);
  void check_peers(const Task& task, const Channel& channel) const;
  /// The ranks from which the task still needs word.
  std::vector<int> awaited(const Task& task, const Channel& channel) const;

  // Each takes the other sides' envelopes, or gives none if they have yet to come.
  std::vector<Envelope> match_collective(const Task& task, Channel& channel);
  std::vector<Envelope> match_message(const Task& task, Channel& channel);

  void end(Tasks::iterator task, Outcome::Result result);
  void break_group(const Group& group, const char* reason);
  void leave(const Group& group);
  void withdraw_receives(const Group* group);
  void forget_if_deserted(std::uint64_t group);
  bool has_tasks(std::uint64_t group) const;

  Transport& transport_;
  Finish finish_;
  Post post_;
  /// In the order of their calls.
  Tasks tasks_;
  /// Those that failed while the transport had their memory. They keep it, and their lanes.
  Tasks abandoned_;
  std::map<std::uint64_t, Channel> channels_;
  /// The status of each rank that is exiting.
  std::map<int, std::int64_t> exits_;
  std::set<int> lanes_;
  int last_lane_ = 0;
};

}  // namespace rushlight::distributed
