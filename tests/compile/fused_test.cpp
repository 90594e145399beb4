// Each back end's `FusedKernel` against its eager operators. A GPU may decline any plan that has a
// reduction; what the CPU must accept is checked.

#include <gtest/gtest.h>

#include "compile/plan_builder.h"

namespace rushlight::testing {
namespace {

struct Space {
  Sizes sizes;
  Sizes reduced = {};
};

/// Calls `build` for each space on each device, and checks what it stores.
template <class Build>
void check(const std::vector<Space>& spaces, const Build& build, double tolerance = 2e-5) {
  for (const Device device : available_devices()) {
    manual_seed(0);
    for (const Space& space : spaces) {
      PlanBuilder plan(device, space.sizes, space.reduced);
      build(plan);
      const bool has_run = plan.run_and_compare(tolerance);
      EXPECT_TRUE(has_run || !device.is_cpu()) << IntArrayRef(space.sizes);
    }
  }
}

Tensor transposed(const PlanBuilder& plan) {
  return plan.random({plan.sizes()[1], plan.sizes()[0]}).t();
}

TEST(Fused, RunsAChainOfAnyLength) {
  check({{{1}}, {{3}}, {{512}}, {{1025}}, {{100'003}}}, [](PlanBuilder& plan) {
    const Value a = plan.load_random();
    const Value b = plan.load_random();
    plan.store(sigmoid(a * b + a) * 0.5 + b);
  });
}

TEST(Fused, BroadcastsAlongShortAndLongDimensions) {
  check({{{2, 3}}, {{5001, 3}}, {{700, 8}}, {{37, 130}}, {{30, 2500}}}, [](PlanBuilder& plan) {
    const Value x = plan.load_random();
    const Value column = exp(plan.load(plan.random({plan.sizes()[0], 1})));
    const Value row = exp(plan.load(plan.random({plan.sizes()[1]})));
    plan.store((x * row + column) * plan.load(plan.random({})));
    plan.store(column * row);
    plan.store(row);
  });
}

TEST(Fused, BroadcastsAlongAlternateDimensions) {
  check({{{301, 3, 2, 3}}, {{3, 5, 7, 140}}, {{2, 3, 600, 5}}}, [](PlanBuilder& plan) {
    const Sizes& sizes = plan.sizes();
    const Value even = plan.load(plan.random({sizes[0], 1, sizes[2], 1}));
    const Value odd = plan.load(plan.random({sizes[1], 1, sizes[3]}));
    plan.store(sigmoid(even) * odd + plan.load(plan.random({sizes[0], sizes[1], 1, 1})));
  });
}

TEST(Fused, ReadsAndWritesTransposedAndSlicedOperands) {
  check({{{3, 5}}, {{1000, 3}}, {{3, 1000}}, {{139, 531}}}, [](PlanBuilder& plan) {
    const auto sliced = [&](std::int64_t step) {
      const std::int64_t width = plan.sizes()[1] * step;
      return plan.random({plan.sizes()[0], width + 3}).slice(1, 1, 1 + width, step);
    };
    const Value a = plan.load_random();
    const Value sum = a + plan.load(transposed(plan)) * plan.load(sliced(1));
    plan.store(sum, transposed(plan));
    plan.store(sum * plan.load(sliced(3)), sliced(1));
    plan.store(sum, sliced(2));
  });
}

TEST(Fused, RoundsEachNodeToItsDType) {
  check({{{5}}, {{3001}}}, [](PlanBuilder& plan) {
    const Value half = plan.load_random(kHalf);
    const Value wide = to(plan.load_random(kBFloat16), kFloat);
    plan.store((half * half + 0.3) * 1.7);
    plan.store(to(sigmoid(wide) * half, kBFloat16));
    plan.store(to(wide * 9, kInt) + plan.load_random(kLong));
  });
}

TEST(Fused, WrapsNarrowIntegersAndChoosesByMasks) {
  check({{{7}}, {{4099}}}, [](PlanBuilder& plan) {
    const Value a = plan.load_random(kInt8);
    const Value b = plan.load_random(kInt8);
    const Value mask = (a * b + 100 > a) & plan.load_random(kBool);
    plan.store(mask);
    plan.store(where(mask, a, b * 7));
    plan.store(where(mask, plan.load_random(), plan.load_random()));
  });
}

TEST(Fused, AppliesLazyFlags) {
  check({{{3, 2}}, {{70, 33}}}, [](PlanBuilder& plan) {
    const Tensor z = plan.random(plan.sizes(), kComplexFloat);
    const Value conjugate = plan.load(z.conj());
    plan.store(conjugate * plan.load(z) + plan.load(imag(z.conj())));
    plan.store(conjugate);
  });
}

TEST(Fused, GivesPositions) {
  check({{{2, 3}}, {{900, 5}}, {{3, 1500}}}, [](PlanBuilder& plan) {
    const Value offset = plan.position(plan.random(plan.sizes()));
    plan.store(offset * 3 + plan.position(plan.random({plan.sizes()[0], 1})));
    plan.store(plan.position(transposed(plan)));
  });
}

TEST(Fused, LoadsOldValuesOfWhatItOverwrites) {
  const std::vector<Space> spaces = {{{3}}, {{2051}}};
  check(spaces, [](PlanBuilder& plan) {
    const Value a = plan.load_random();
    const Value b = plan.load_random();
    const Value kept = to(a, kFloat);
    const Value next = a * b;
    plan.overwrite(a, next);
    plan.overwrite(b, next + kept);
  });
  check(spaces, [](PlanBuilder& plan) {
    const Value a = plan.load_random();
    const Value b = plan.load_random();
    plan.overwrite(a, b);
    plan.overwrite(b, a);
  });
}

TEST(Fused, TakesHundredsOfNodesThatLiveLong) {
  check({{{1100}}}, [](PlanBuilder& plan) {
    std::vector<Value> terms = {plan.load_random()};
    for (int i = 1; i < 100; ++i) terms.push_back(terms.back() * 0.9 + terms[i / 2] * 0.1);
    Value total = terms.back();
    for (const Value& term : terms) total = total - term;
    plan.store(total);
  });
}

const std::vector<Space> kRowsThatFit = {
    {{1, 7}, {1}},    {{1000, 3}, {1}},       {{333, 8}, {1}},       {{21, 768}, {1}},
    {{3, 9001}, {1}}, {{37, 301}, {0}},       {{3, 10, 700}, {1}},   {{4, 33, 49}, {0, 2}},
    {{3, 1500}, {0}}, {{5, 6, 7}, {0, 1, 2}}, {{9, 4, 5, 3}, {1, 3}}};

TEST(Fused, FeedsReductionsToASoftmaxAndItsGradient) {
  check(kRowsThatFit, [](PlanBuilder& plan) {
    const Value x = plan.load_random();
    const Value gradient = plan.load_random();
    const Value raised = exp(x - amax(x));
    const Value y = raised / sum(raised);
    plan.overwrite(x, y);
    plan.store(y * (gradient - sum(gradient * y)));
  });
}

TEST(Fused, FeedsReductionsToALayerNorm) {
  check(kRowsThatFit, [](PlanBuilder& plan) {
    const Value x = plan.load_random();
    const auto [variance, centre] = var_mean(x);
    const Value scale = rsqrt(variance + 0.01) * plan.load(plan.random(plan.row_sizes()));
    plan.store((x - centre) * scale + plan.load(plan.random({plan.sizes().back()})));
    plan.store_per_row(scale);
    plan.store(centre);
  });
}

const std::vector<Space> kAnyRows = {
    {{5}, {0}},         {{300'001}, {0}},      {{3, 70'001}, {1}}, {{9000, 3}, {1}},
    {{30'001, 3}, {0}}, {{203, 1100}, {0}},    {{2, 4100}, {0}},   {{70, 45, 49}, {0, 2}},
    {{5, 900, 7}, {1}}, {{90, 700, 2}, {0, 2}}};

TEST(Fused, ReducesAnyDimensionsBesideStoresOfPoints) {
  check(kAnyRows, [](PlanBuilder& plan) {
    const Value running = plan.load(plan.random(plan.row_sizes()));
    const Value error = plan.load_random() - running;
    const Value squared = error * error;
    plan.store(squared);
    plan.store_per_row(sum(squared));
    plan.store_per_row(amax(error) - amin(error));
    plan.overwrite(running, running * 0.9 + mean(error));
  });
}

TEST(Fused, ReducesTransposedAndBroadcastTerms) {
  check({{{150, 531}, {0}}, {{150, 531}, {1}}, {{150, 531}, {0, 1}}}, [](PlanBuilder& plan) {
    plan.store_per_row(mean(plan.load_random() * plan.load(transposed(plan))));
    plan.store_per_row(mean(plan.load(plan.random({plan.sizes()[1]}))));
  });
}

TEST(Fused, ReducesEachKindOfNumber) {
  const auto build = [](PlanBuilder& plan) {
    plan.store_per_row(sum(plan.load_random() > plan.load_random()));
    plan.store_per_row(amax(plan.load_random(kInt8)));
    plan.store_per_row(mean(plan.load_random(kHalf)));
    plan.store_per_row(mean(plan.load_random(kComplexFloat)));
  };
  check({{{40, 50}, {1}}, {{2, 5000}, {1}}, {{300, 50}, {0}}}, build, 1e-3);
}

TEST(Fused, SumsMillionsOfTermsAccurately) {
  for (const Device device : available_devices()) {
    for (const Space& space : {Space{{3'000'000}, {0}}, Space{{1'000'000, 3}, {0}}}) {
      PlanBuilder plan(device, space.sizes, space.reduced);
      const Tensor totals = plan.store_per_row(sum(plan.load(ones(space.sizes, device)) * 0.1));
      if (!plan.run()) continue;
      const double exact = static_cast<double>(0.1F) * static_cast<double>(space.sizes[0]);
      EXPECT_LT((totals.cpu().to(kDouble) / exact - 1).abs().max().item<double>(), 1e-6) << device;
    }
  }
}

TEST(Fused, GivesTheSameBitsWithAnyNumberOfThreads) {
  const int original = get_num_threads();
  for (const Space& space : kAnyRows) {
    PlanBuilder plan(Device(kCPU), space.sizes, space.reduced);
    const Tensor totals = plan.store_per_row(sum(plan.load_random() * 1.1));
    Tensor first;
    for (const int threads : {1, 2, 7}) {
      set_num_threads(threads);
      totals.zero_();
      EXPECT_TRUE(plan.run());
      if (!first.defined()) first = totals.clone();
      EXPECT_TRUE(equal(totals, first)) << IntArrayRef(space.sizes) << " with " << threads;
    }
  }
  set_num_threads(original);
}

TEST(Fused, CpuDeclinesToKeepRowsThatOutgrowItsCache) {
  for (const Space& space : {Space{{2, 300'000}, {1}}, Space{{5000, 100}, {0}}}) {
    PlanBuilder plan(Device(kCPU), space.sizes, space.reduced);
    const Value x = plan.load_random();
    plan.store(x - mean(x));
    EXPECT_FALSE(plan.run());
  }
}

}  // namespace
}  // namespace rushlight::testing
