// Each pass in turn looks back for one to merge with. Either it moves up to that one or that one
// moves down to it, so one of them must be independent of all steps between.

#include <algorithm>

#include "compile/merge.h"
#include "compile/optimize.h"
#include "compile/passes.h"
#include "core/backend.h"

namespace rushlight::tracing {
namespace {

/// How many steps back a pass looks, which keeps the time linear in the program's length.
constexpr std::size_t kReach = 64;
/// A longer chain gains little, and its kernel takes long to compile.
constexpr std::size_t kMostNodes = 128;
/// Trying a long chain is dear, and many that are full may read the same tensor.
constexpr int kMostLongTries = 2;

class Fuser {
 public:
  explicit Fuser(Program& program) : program_(program), readers_(program.buffers.size()) {
    for (const Step& step : program.steps) count_reads(step, 1);
  }

  void run() {
    for (Step& step : std::exchange(program_.steps, {})) {
      accesses_.push_back(accesses_of(step));
      program_.steps.push_back(std::move(step));
      std::optional<std::size_t> position = program_.steps.size() - 1;
      while (position && std::holds_alternative<Pass>(program_.steps[*position]))
        position = merge_back(*position);
    }
  }

 private:
  /// Returns where the merged pass is, if there is one.
  std::optional<std::size_t> merge_back(std::size_t late) {
    bool can_rise = true;
    int long_tries = 0;
    for (std::size_t early = late; early-- > late - std::min(late, kReach);) {
      if (std::holds_alternative<Pause>(program_.steps[early])) break;
      const bool is_long = count_nodes(early) + count_nodes(late) > kMostNodes;
      if ((!is_long || long_tries < kMostLongTries) && may_merge(early, late) &&
          (can_rise || can_sink(early, late))) {
        long_tries += is_long ? 1 : 0;
        if (std::optional<Pass> pass = merged(early, late)) {
          replace(can_rise ? early : late, can_rise ? late : early, *std::move(pass));
          return can_rise ? early : late - 1;
        }
      }
      can_rise = can_rise && !must_keep_order(late, early);
    }
    return std::nullopt;
  }

  std::size_t count_nodes(std::size_t step) const {
    const auto* pass = std::get_if<Pass>(&program_.steps[step]);
    return pass != nullptr ? pass->plan.nodes.size() : 0;
  }

  bool may_merge(std::size_t early, std::size_t late) const {
    if (!std::holds_alternative<Pass>(program_.steps[early])) return false;
    return std::ranges::any_of(accesses_[early], [&](const Access& access) {
      return std::ranges::count(accesses_[late], access.place, &Access::place) > 0;
    });
  }

  bool can_sink(std::size_t early, std::size_t late) const {
    for (std::size_t between = early + 1; between < late; ++between) {
      if (must_keep_order(early, between)) return false;
    }
    return true;
  }

  bool must_keep_order(std::size_t pass, std::size_t other) const {
    // If the operator throws, what the caller sees written must be what came before it.
    const bool may_throw = std::holds_alternative<WholeCall>(program_.steps[other]);
    return std::ranges::any_of(accesses_[pass], [&](const Access& own) {
      if (may_throw && own.writes && role_of(own.place) == Buffer::Role::Outside) return true;
      return std::ranges::any_of(accesses_[other], [&](const Access& theirs) {
        return (own.writes || theirs.writes) && own.overlaps(theirs);
      });
    });
  }

  std::optional<Pass> merged(std::size_t early, std::size_t late) {
    const std::array<const Step*, 2> parts = {&program_.steps[early], &program_.steps[late]};
    std::optional<Pass> result;
    for (const Step* part : parts) count_reads(*part, -1);
    offer_merged(std::get<Pass>(*parts[0]), std::get<Pass>(*parts[1]), [&](Pass& pass) {
      std::erase_if(pass.plan.stores, [&](const FusedPlan::Store& store) {
        const Place place = *pass.places[store.operand];
        return role_of(place) == Buffer::Role::Temporary && readers_[place.buffer] == 0;
      });
      if (pass.plan.stores.empty() || !tidy(pass) || pass.plan.nodes.size() > kMostNodes ||
          !backend_for(pass.device).can_fuse(pass.plan)) {
        return false;
      }
      result = std::move(pass);
      return true;
    });
    for (const Step* part : parts) count_reads(*part, 1);
    return result;
  }

  void replace(std::size_t kept, std::size_t dropped, Pass pass) {
    for (const std::size_t part : {kept, dropped}) count_reads(program_.steps[part], -1);
    program_.steps[kept] = std::move(pass);
    accesses_[kept] = accesses_of(program_.steps[kept]);
    count_reads(program_.steps[kept], 1);
    program_.steps.erase(program_.steps.begin() + static_cast<std::ptrdiff_t>(dropped));
    accesses_.erase(accesses_.begin() + static_cast<std::ptrdiff_t>(dropped));
  }

  void count_reads(const Step& step, int change) {
    for (const Access& access : accesses_of(step)) {
      if (!access.writes || !std::holds_alternative<Pass>(step))
        readers_[access.place.buffer] += change;
    }
  }

  Buffer::Role role_of(Place place) const { return program_.buffers[place.buffer].role; }

  /// Its steps are those seen so far.
  Program& program_;
  std::vector<Accesses> accesses_;
  /// For each buffer, how often any step may read it.
  std::vector<int> readers_;
};

}  // namespace

void fuse_passes(Program& program) { Fuser(program).run(); }

}  // namespace rushlight::tracing
