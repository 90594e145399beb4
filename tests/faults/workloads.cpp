#include "faults/workloads.h"

#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rushlight/rushlight.h"
#include "scratch_folder.h"

namespace rushlight::faults {
namespace {

using Numbers = std::vector<float>;

/// Irregular numbers between -1 and 1, on the CPU.
Tensor irregular(IntArrayRef sizes, int seed = 0) {
  Tensor result = empty(sizes);
  float* numbers = result.data_ptr<float>();
  for (std::int64_t i = 0, count = result.numel(); i < count; ++i)
    numbers[i] = static_cast<float>((i * i * 31 + i * 17 + seed * 53) % 199) / 99.5F - 1;
  return result;
}

/// It launches no kernel, so it leaves all compiling to the work itself.
Numbers numbers_of(TensorList tensors) {
  Numbers numbers;
  for (const Tensor& each : tensors) {
    const Tensor host = each.detach().cpu().to(kFloat).contiguous();
    numbers.insert(numbers.end(), host.data_ptr<float>(), host.data_ptr<float>() + host.numel());
  }
  return numbers;
}

bool are_close(const Numbers& first, const Numbers& second) {
  return std::ranges::equal(
      first, second, [](float a, float b) { return std::abs(a - b) <= 2e-4F * (1 + std::abs(b)); });
}

/// Systems whose solutions are all ones. They lie outside the library's memory, so that solving
/// them needs new segments.
class Solve final : public Work {
 public:
  Solve(Device device, std::int64_t batch, std::int64_t n) : device_(device), batch_(batch), n_(n) {
    const Tensor matrices = irregular({n, n}) + eye(n).flip(0) * (2 * n);
    matrices_ = numbers_of(matrices.expand({batch, n, n}));
    sides_ = numbers_of(matrices.sum(1).expand({batch, n}));
  }

  void run() override {
    solutions_ = linalg::solve(from_blob(matrices_.data(), {batch_, n_, n_}).to(device_),
                               from_blob(sides_.data(), {batch_, n_, 1}).to(device_))
                     .cpu();
  }
  void check_result() override { EXPECT_LT((solutions_ - 1).abs().max().item<float>(), 1e-4); }

 private:
  Device device_;
  std::int64_t batch_;
  std::int64_t n_;
  Numbers matrices_;
  Numbers sides_;
  Tensor solutions_;
};

enum class Style : std::uint8_t { Adam, DampedSgd, CompiledStep, CompiledModel };

/// A failed step must have been taken whole or not at all, so that going on gives the parameters
/// and the state of a run without faults.
template <Style kStyle>
class Training final : public Work {
 public:
  explicit Training(Device device)
      : inputs_(irregular({6, 4}).to(device)), labels_(tensor({0, 2, 1, 1, 0, 2}).to(device)) {
    for (const auto& sizes : std::vector<std::vector<std::int64_t>>{{5, 4}, {5}, {3, 5}})
      params_.push_back(irregular(sizes, std::ssize(params_)).to(device).requires_grad_());
    if (kStyle == Style::DampedSgd) {
      optimizer_ = std::make_unique<optim::SGD>(
          params_, optim::SGDOptions(0.5).momentum(0.9).dampening(0.5));
    } else {
      optimizer_ = std::make_unique<optim::Adam>(params_, optim::AdamOptions(0.1).eps(0.01));
    }
    model_ = [this](const Tensor& x) { return loss_of(x); };
    step_ = [this](const Tensor& x) { step(x); };
    if (kStyle == Style::CompiledModel) model_ = compile(model_);
    if (kStyle == Style::CompiledStep) step_ = compile(step_);
  }

  void run() override {
    for (; steps_ < kSteps; ++steps_) step_(inputs_);
  }

  void check_remains() override {
    const Numbers now = numbers_of(params_);
    if (!are_close(now, course().params[steps_])) ++steps_;
    EXPECT_TRUE(are_close(now, course().params[steps_])) << "after " << steps_ << " steps";
  }

  void check_result() override {
    EXPECT_TRUE(are_close(numbers_of(params_), course().params[kSteps]));
    EXPECT_TRUE(are_close(state(), course().last_state));
  }

 private:
  /// A compiled function is traced, then replayed, then recorded.
  static constexpr int kSteps = kStyle == Style::Adam || kStyle == Style::DampedSgd ? 2 : 5;

  struct Course {
    std::vector<Numbers> params;
    Numbers last_state;
  };

  /// Of eager steps on the CPU.
  static const Course& course() {
    static const Course undisturbed = [] {
      Training plain(kCPU);
      plain.model_ = [&](const Tensor& x) { return plain.loss_of(x); };
      Course made{{numbers_of(plain.params_)}, {}};
      for (int i = 0; i < kSteps; ++i) {
        plain.step(plain.inputs_);
        made.params.push_back(numbers_of(plain.params_));
      }
      made.last_state = plain.state();
      return made;
    }();
    return undisturbed;
  }

  Tensor loss_of(const Tensor& x) const {
    const Tensor hidden = tanh(linear(x, params_[0], params_[1]));
    return nn::functional::cross_entropy(linear(hidden, params_[2]), labels_);
  }

  void step(const Tensor& x) {
    optimizer_->zero_grad();
    model_(x).backward();
    optimizer_->step();
  }

  Numbers state() const { return numbers_of(optimizer_->state_dict().values()); }

  Tensor inputs_;
  Tensor labels_;
  std::vector<Tensor> params_;
  std::unique_ptr<optim::Optimizer> optimizer_;
  std::function<Tensor(const Tensor&)> model_;
  std::function<void(const Tensor&)> step_;
  int steps_ = 0;
};

/// Replaces a file and reads it back. A failed save leaves the old file, and no other.
class Save final : public Work {
 public:
  Save(Device device, const std::string& name)
      : path_(folder_.path / name), old_(irregular({7}, 1)), new_(irregular({kCount}).to(device)) {
    store(old_);
  }

  void run() override {
    if (!is_saved_) store(new_);
    is_saved_ = true;
    loaded_ = fetch();
  }

  void check_remains() override {
    EXPECT_EQ(numbers_of(fetch()), numbers_of(is_saved_ ? new_ : old_));
    EXPECT_EQ(folder_.files().size(), 1);
  }

  void check_result() override {
    EXPECT_EQ(numbers_of(loaded_), numbers_of(new_));
    EXPECT_EQ(folder_.files().size(), 1);
  }

 private:
  /// Enough for a block of its own, and for several writes.
  static constexpr std::int64_t kCount = 2500;

  bool is_single() const { return path_.ends_with(".npy"); }

  void store(const Tensor& values) const {
    if (is_single()) return save(values, path_);
    save(TensorDict{{"a name that needs the heap", values}, {"empty", empty({0})}}, path_);
  }

  Tensor fetch() const {
    return is_single() ? load(path_, true) : load_dict(path_, true).values()[0];
  }

  ScratchFolder folder_;
  std::string path_;
  Tensor old_;
  Tensor new_;
  Tensor loaded_;
  bool is_saved_ = false;
};

using Results = std::vector<Tensor>;

/// A function of a tensor, whose results must be those that it has on the CPU without faults.
template <Results (*kFunction)(const Tensor&, Device)>
class Calls final : public Work {
 public:
  explicit Calls(Device device) : device_(device) {}

  void run() override { results_ = kFunction(input_, device_); }
  void check_remains() override { EXPECT_TRUE(equal(input_, irregular(input_.sizes()))); }
  void check_result() override {
    static const Numbers expected = numbers_of(kFunction(input_, kCPU));
    EXPECT_TRUE(are_close(numbers_of(results_), expected));
  }

 private:
  Device device_;
  Tensor input_ = irregular({4, 3, 14, 14});
  Results results_;
};

Results cross_streams(const Tensor& host, Device device) {
  if (device.is_cpu()) return {pin_memory(host) + host};
  const Stream main = get_current_stream(device);
  static std::map<DeviceType, Stream> sides;
  const Stream side = sides.try_emplace(device.type(), device).first->second;
  const Tensor x = pin_memory(host).to(device, std::nullopt, /*non_blocking=*/true);
  side.wait_stream(main);
  record_stream(x, side);
  Event done(/*enable_timing=*/true);
  const StreamGuard guard(side);
  const Tensor twice = x + x;
  done.record(side);
  done.synchronize();
  return {twice};
}

/// Those with tables in a cache, or with workspaces for each thread.
Results other_families(const Tensor& host, Device device) {
  const Tensor x = host.to(device).detach().requires_grad_();
  const Tensor pooled = avg_pool2d(conv2d(x, x.narrow(2, 0, 3).narrow(3, 0, 3)), {2, 2});
  const Tensor spectrum = fft::rfft2(x).abs();
  const Tensor sorted = std::get<0>(x.flatten(1).sort(1));
  const Tensor plane = x[0][0].detach();
  const Tensor product = matmul(plane.relu().to_sparse(), plane);
  const Tensor gradient = autograd::grad({pooled.mean() + sorted.cumsum(0).mean()}, {x})[0];
  return {pooled, spectrum, sorted, product, gradient, linalg::svdvals(plane)};
}

Results factorisations(const Tensor& host, Device device) {
  const Tensor a = host.flatten().narrow(0, 0, 2312).view({2, 34, 34}).to(device) / 8;
  const Tensor positive = matmul(a, a.mT()) + eye(34, a.options());
  return {linalg::cholesky(positive),
          linalg::eigvalsh(positive),
          linalg::inv(positive),
          std::get<1>(linalg::qr(positive)).abs(),
          linalg::pinv(positive),
          linalg::matrix_exp(a),
          linalg::eigvals(positive).abs().sum(),
          std::get<0>(linalg::lstsq(positive, a))};
}

/// Gradients through views, writes, indices, hooks and layers, under the profiler.
Results gradients(const Tensor& host, Device device) {
  const Tensor x = host.to(device).detach().requires_grad_();
  const Tensor rows = tensor({3, 0, 3}).to(device);
  profiler::Profile profile;
  const Tensor y = layer_norm(x, {14}) * 2;
  y.register_hook([](const Tensor& grad) { return grad * 3; });
  y[1].mul_(x[0]);
  const Tensor z = cat({y.index_select(0, rows), scaled_dot_product_attention(x, x, x)});
  const Tensor loss = einsum("abcd,abed->", {z, z.softmax(2)}) / 100;
  const Tensor slope = autograd::grad({loss}, {x})[0];
  profile.stop();
  return {slope, slope.masked_select(x > 0.9)};
}

template <class Type, auto... kArguments>
std::unique_ptr<Work> make(Device device) {
  return std::make_unique<Type>(device, kArguments...);
}

/// Large enough for the BLAS, cuSOLVER, or teams of threads.
std::unique_ptr<Work> solve_large(Device device) {
  return std::make_unique<Solve>(device, 2, device.is_cuda() ? 600 : device.is_cpu() ? 130 : 20);
}

constexpr char kNpy[] = "a.npy";
constexpr char kNpz[] = "a.npz";
constexpr char kSafetensors[] = "a.safetensors";

constexpr Workload kWorkloads[] = {
    {"solve_small", make<Solve, 4000, 3>},
    {"solve_large", solve_large, true},
    {"compiled_step", make<Training<Style::CompiledStep>>, true},
    {"compiled_model", make<Training<Style::CompiledModel>>, true},
    {"adam", make<Training<Style::Adam>>},
    {"sgd", make<Training<Style::DampedSgd>>, true},
    {"npy", make<Save, kNpy>},
    {"npz", make<Save, kNpz>, true},
    {"safetensors", make<Save, kSafetensors>, true},
    {"streams", make<Calls<cross_streams>>},
    {"other_families", make<Calls<other_families>>, true},
    {"factorisations", make<Calls<factorisations>>, true},
    {"gradients", make<Calls<gradients>>, true},
};

}  // namespace

std::span<const Workload> workloads() { return kWorkloads; }

}  // namespace rushlight::faults
