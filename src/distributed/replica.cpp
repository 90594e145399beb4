// Keeps the copies of a model alike: one broadcast at first, and then the mean of their gradients.

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "autograd/engine.h"
#include "core/fail.h"
#include "core/fork_delay.h"
#include "distributed/request.h"
#include "rushlight/binding.h"
#include "rushlight/creation.h"
#include "rushlight/function.h"
#include "rushlight/generated/functions.h"
#include "rushlight/graph_hooks.h"
#include "rushlight/nn/parallel.h"
#include "rushlight/tracing.h"

namespace rushlight::nn::parallel::detail {
namespace {

using distributed::ProcessGroup;
using distributed::ReduceOp;
using rushlight::detail::ErrorContext;

constexpr const char* kName = "DistributedDataParallel";

/// Tensors of one dtype and device that travel as one vector, by their positions in a list.
using Bucket = std::vector<std::size_t>;

/// Fills them from the last tensor to the first, as a backward pass tends to reach parameters.
/// They are ordered by when they would be complete.
template <class Predicate>
std::vector<Bucket> fill_buckets(TensorList tensors, double capacity, const Predicate& is_wanted) {
  struct Open {
    std::size_t bucket;
    double bytes;
  };
  std::vector<Bucket> buckets;
  std::map<std::tuple<ScalarType, DeviceType, int>, Open> open;
  for (std::size_t i = tensors.size(); i-- > 0;) {
    if (!is_wanted(i)) continue;
    const Tensor& tensor = tensors[i];
    const std::tuple kind(tensor.dtype(), tensor.device().type(), tensor.device().index());
    const auto [entry, is_new] = open.try_emplace(kind, Open{buckets.size(), 0});
    if (is_new) buckets.emplace_back();
    buckets[entry->second.bucket].push_back(i);
    entry->second.bytes += static_cast<double>(tensor.nbytes());
    if (entry->second.bytes >= capacity) open.erase(entry);
  }
  std::ranges::sort(buckets, std::greater(), [](const Bucket& bucket) { return bucket.back(); });
  return buckets;
}

/// A new vector with the values that `values_of` gives for each position.
template <class Values>
Tensor pack(const Bucket& bucket, const Values& values_of) {
  std::vector<Tensor> vectors;
  for (const std::size_t i : bucket) {
    const Tensor values = values_of(i).data();
    vectors.push_back(values.reshape({values.numel()}));
  }
  return cat(vectors);
}

/// Calls `take` with each position, and its part of the vector in the shape of its tensor.
template <class Take>
void unpack(const Bucket& bucket, const Tensor& vector, TensorList tensors, const Take& take) {
  std::int64_t offset = 0;
  for (const std::size_t i : bucket) {
    take(i, vector.narrow(0, offset, tensors[i].numel()).view(tensors[i].sizes()));
    offset += tensors[i].numel();
  }
}

/// The mean of the members' sparse gradients. One that is undefined counts as zero.
Tensor sparse_mean(const Tensor& gradient, const Tensor& parameter, const ProcessGroup& group) {
  const int members = distributed::get_world_size(group);
  const Tensor own = gradient.defined() ? gradient.coalesce() : Tensor();
  const TensorOptions counting = TensorOptions(kLong).device(kCPU);
  const Tensor counts = empty({members, 2}, counting);
  distributed::all_gather_into_tensor(
      counts,
      own.defined() ? tensor({own._nnz(), own.sparse_dim()}, counting) : zeros({2}, counting),
      group);
  const std::vector<std::int64_t> entries = counts.select(1, 0).to_vector<std::int64_t>();
  const auto total = counts.select(1, 0).sum().item<std::int64_t>();
  const auto sparse_dim = counts.select(1, 1).amax().item<std::int64_t>();

  std::vector<std::int64_t> sizes = parameter.sizes().slice(sparse_dim).vec();
  sizes.insert(sizes.begin(), total);
  const Tensor values = empty(sizes, parameter.options());
  const Tensor indices = empty({sparse_dim, total}, parameter.options().dtype(kLong));
  distributed::all_gather(values.split_with_sizes(entries),
                          own.defined() ? own._values() : values.narrow(0, 0, 0), group);
  distributed::all_gather(indices.split_with_sizes(entries, 1),
                          own.defined() ? own._indices() : indices.narrow(1, 0, 0), group);
  return sparse_coo_tensor(indices, values.div_(members), parameter.sizes()).coalesce();
}

}  // namespace

class Replica::State : public std::enable_shared_from_this<State> {
 public:
  State(std::vector<Tensor> parameters, const DistributedDataParallelOptions& options)
      : parameters_(std::move(parameters)),
        notes_(parameters_.size()),
        options_(options),
        capacity_(options.bucket_cap_mb * (1 << 20)),
        group_(distributed::Group::of(options.process_group)) {
    if (!(capacity_ >= 0)) {
      fail<ValueError>("bucket_cap_mb is {}; expected a size", options.bucket_cap_mb);
    }
    if (group_->member < 0) fail<ValueError>("this rank is outside the group; expected a member");
    if (std::ranges::none_of(parameters_, &Tensor::requires_grad)) {
      fail("the module has no parameter that requires a gradient; expected at least one");
    }
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    for (const Notes& notes : notes_) {
      if (notes.remove_hook) notes.remove_hook();
    }
  }

  void start(TensorList buffers) {
    watch_parameters();
    if (!options_.init_sync) return;
    std::string forms = text("of {} parameters", parameters_.size());
    for (const Tensor& parameter : parameters_)
      forms += (parameter.requires_grad() ? ", " : ", frozen ") + distributed::form_of(parameter);
    distributed::agree(kName, std::move(forms), group_);
    take_first_members(parameters_);
    take_first_members(buffers);
  }

  void before_forward(TensorList buffers, bool synchronizes, bool is_compiled) {
    if (options_.forward_sync_buffers && buffers_may_differ_) take_first_members(buffers);
    buffers_may_differ_ = GradMode::is_enabled() && synchronizes;
    if (!GradMode::is_enabled()) return;
    watch_parameters();
    is_armed_ = synchronizes;
    stays_armed_ = synchronizes && is_compiled;
  }

  /// A backward pass has reached the result of a forward pass that synchronizes.
  void on_output_gradient() {
    is_armed_ = true;
    // It may reach no parameter on this rank, and the others would wait for this one.
    if (!options_.find_unused_parameters || !autograd::is_in_backward()) return;
    const ErrorContext context(kName);
    current_pass();
  }

 private:
  /// What the members tell each other of a parameter after a pass.
  enum Flag : std::uint8_t { kUsed = 1, kLate = 2, kDense = 4 };

  struct Notes {
    /// Expires when the graph drops the hook, as when the parameter moves to another device.
    std::weak_ptr<const autograd::Hook> hook;
    rushlight::detail::RemoveHook remove_hook;
    /// Whether it has got a gradient since the last mean.
    std::atomic<bool> is_used = false;
    /// Whether its gradients have been sparse, so that it is in no bucket.
    bool is_sparse = false;
  };

  /// One backward pass. If that throws, this is dropped.
  struct Pass {
    std::thread::id thread = std::this_thread::get_id();
    std::vector<Bucket> buckets;
    /// For each parameter: whether it has a gradient from this pass, whether that has been sent,
    /// and whether more has come since, as it does from nested passes.
    std::vector<bool> is_ready, is_sent, is_late;
    /// How many of the next bucket's parameters are known to be ready.
    std::size_t ready_count = 0;
    std::vector<std::pair<Tensor, distributed::Work>> sent;
  };

  ProcessGroup group() const { return ProcessGroup(group_); }

  /// Autograd does not see these writes, since a second forward pass may precede a backward one.
  void take_first_members(TensorList tensors) const {
    const auto is_strided = [&](std::size_t i) { return tensors[i].layout() == kStrided; };
    for (const Bucket& bucket : fill_buckets(tensors, capacity_, is_strided)) {
      const Tensor vector = pack(bucket, [&](std::size_t i) { return tensors[i]; });
      distributed::broadcast(vector, group_->ranks.front(), group());
      if (group_->member == 0) continue;
      unpack(bucket, vector, tensors,
             [&](std::size_t i, const Tensor& values) { tensors[i].data().copy_(values); });
    }
  }

  /// A parameter may have been frozen until now.
  void watch_parameters() {
    const std::lock_guard lock(mutex_);
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      if (!notes_[i].hook.expired() || !parameters_[i].requires_grad()) continue;
      const auto tell = [weak = weak_from_this(), i](const Tensor&) {
        if (const auto self = weak.lock()) self->on_gradient(i);
      };
      const auto hook = std::make_shared<const autograd::Hook>(tell);
      notes_[i].hook = hook;
      notes_[i].remove_hook = rushlight::detail::add_gradient_hook(
          parameters_[i], [hook](const Tensor& gradient) { return (*hook)(gradient); }, true);
    }
  }

  /// Begins one if there is none.
  std::shared_ptr<Pass> current_pass() {
    std::shared_ptr<Pass> pass;
    {
      const std::lock_guard lock(mutex_);
      if (const std::shared_ptr<Pass> running = pass_.lock()) {
        if (running->thread == std::this_thread::get_id()) return running;
        fail("another thread is in a backward pass; expected one at a time");
      }
      pass_ = pass = std::make_shared<Pass>();
    }
    pass->buckets = fill_buckets(parameters_, capacity_, [&](std::size_t i) {
      return (parameters_[i].requires_grad() || notes_[i].is_used) && !notes_[i].is_sparse;
    });
    pass->is_ready = pass->is_sent = pass->is_late = std::vector<bool>(parameters_.size());
    autograd::after_backward([self = shared_from_this(), pass] { self->end_pass(*pass); });
    return pass;
  }

  void on_gradient(std::size_t parameter) {
    notes_[parameter].is_used = true;
    if (!is_armed_) return;
    const ErrorContext context(kName);
    const NoGradGuard no_grad;
    const std::shared_ptr<Pass> pass = current_pass();
    pass->is_ready[parameter] = true;
    pass->is_late[parameter] = pass->is_sent[parameter];
    // Every rank sends the buckets in one order, whichever is complete first.
    while (!options_.find_unused_parameters && pass->sent.size() < pass->buckets.size()) {
      const Bucket& next = pass->buckets[pass->sent.size()];
      for (; pass->ready_count < next.size(); ++pass->ready_count) {
        if (!pass->is_ready[next[pass->ready_count]]) return;
      }
      send_next(*pass);
    }
  }

  /// Zeros if there is none.
  Tensor dense_gradient(std::size_t parameter) const {
    const Tensor gradient = parameters_[parameter].grad();
    if (!gradient.defined()) return zeros_like(parameters_[parameter]);
    return gradient.layout() == kStrided ? gradient : gradient.to_dense();
  }

  std::pair<Tensor, distributed::Work> send(const Bucket& bucket) const {
    const Tensor vector = pack(bucket, [&](std::size_t i) { return dense_gradient(i); });
    return {vector, distributed::all_reduce(vector, ReduceOp::AVG, group(), /*async_op=*/true)};
  }

  void send_next(Pass& pass) const {
    const Bucket& bucket = pass.buckets[pass.sent.size()];
    pass.sent.push_back(send(bucket));
    pass.ready_count = 0;
    for (const std::size_t i : bucket) pass.is_sent[i] = true;
  }

  /// For each parameter, those that any member has set.
  std::vector<std::uint8_t> share_flags(const Pass& pass) const {
    std::vector<std::uint8_t> flags;
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      const Tensor gradient = parameters_[i].grad();
      flags.push_back((notes_[i].is_used ? kUsed : 0) | (pass.is_late[i] ? kLate : 0) |
                      (gradient.defined() && !gradient.is_sparse() ? kDense : 0));
    }
    const Tensor all = tensor(flags, TensorOptions(kByte).device(kCPU));
    distributed::all_reduce(all, ReduceOp::BOR, group());
    return all.to_vector<std::uint8_t>();
  }

  void store(std::size_t parameter, const Tensor& mean) const {
    const Tensor& owner = parameters_[parameter];
    if (const Tensor gradient = owner.grad(); gradient.defined() && gradient.layout() == kStrided) {
      gradient.copy_(mean);
    } else {
      owner.set_grad(empty_like(owner).copy_(mean));
    }
  }

  void end_pass(Pass& pass) {
    const ErrorContext context(kName);
    const NoGradGuard no_grad;
    is_armed_ = stays_armed_.load();
    while (pass.sent.size() < pass.buckets.size()) send_next(pass);
    const std::vector<std::uint8_t> flags = share_flags(pass);
    const auto wants_dense = [&](std::size_t i) {
      return (flags[i] & (kUsed | kDense)) == (kUsed | kDense);
    };

    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      notes_[i].is_used = false;
      if ((flags[i] & kUsed) == 0) continue;
      notes_[i].is_sparse = !wants_dense(i);
      if (notes_[i].is_sparse) {
        parameters_[i].set_grad(sparse_mean(parameters_[i].grad(), parameters_[i], group()));
      } else if (!pass.is_sent[i]) {
        pass.buckets.push_back({i});
        send_next(pass);
      }
    }
    for (std::size_t number = 0; number < pass.buckets.size(); ++number) {
      const Bucket& bucket = pass.buckets[number];
      pass.sent[number].second.wait();
      const auto is_late = [&](std::size_t i) { return (flags[i] & kLate) != 0; };
      const auto [vector, work] =
          std::ranges::any_of(bucket, is_late) ? send(bucket) : std::move(pass.sent[number]);
      work.wait();
      unpack(bucket, vector, parameters_, [&](std::size_t i, const Tensor& mean) {
        if (wants_dense(i)) store(i, mean);
      });
    }
  }

  const std::vector<Tensor> parameters_;
  std::vector<Notes> notes_;
  const DistributedDataParallelOptions options_;
  const double capacity_;
  const std::shared_ptr<distributed::Group> group_;
  std::atomic<bool> buffers_may_differ_ = true;
  /// Whether the next gradient starts a pass that averages.
  std::atomic<bool> is_armed_ = false;
  /// The results of a compiled forward pass have no hooks to arm it again.
  std::atomic<bool> stays_armed_ = false;
  /// Guards `pass_` and the hooks.
  FreedByForks mutex_;
  std::weak_ptr<Pass> pass_;
};

Replica::Replica(std::vector<Tensor> parameters, TensorList buffers,
                 const DistributedDataParallelOptions& options) {
  const ErrorContext context(kName);
  state_ = std::make_shared<State>(std::move(parameters), options);
  state_->start(buffers);
}

void Replica::before_forward(TensorList buffers, bool synchronizes) const {
  const bool is_compiled = rushlight::detail::is_tracing();
  rushlight::detail::run_untraced(
      [weak = std::weak_ptr(state_), synchronizes, is_compiled](TensorList given) {
        const ErrorContext context(kName);
        const auto state = weak.lock();
        if (state == nullptr) fail("a compiled function has outlived the module that it calls");
        state->before_forward(given, synchronizes, is_compiled);
      },
      buffers);
}

void Replica::after_forward(TensorList outputs, bool synchronizes) const {
  if (!synchronizes || !GradMode::is_enabled() || rushlight::detail::is_tracing()) return;
  for (const Tensor& output : outputs) {
    if (!output.defined() || output.is_leaf()) continue;
    output.register_hook([weak = std::weak_ptr(state_)](const Tensor&) {
      if (const auto state = weak.lock()) state->on_output_gradient();
    });
  }
}

}  // namespace rushlight::nn::parallel::detail
