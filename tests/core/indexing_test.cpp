// The C++ spelling of indexing. Its rules are tested from Python.

#include <gtest/gtest.h>

#include <vector>

#include "rushlight/rushlight.h"

namespace {

namespace rl = rushlight;
using namespace rl::indexing;
using Ints = std::vector<int>;

TEST(Indexing, ReadsAndWritesAsPythonDoes) {
  for (const rl::Device device : rl::available_devices()) {
    const rl::Tensor x = rl::tensor({{0, 1, 2}, {3, 4, 5}}, device);
    const rl::Tensor ends = rl::tensor({-1, 0});
    EXPECT_EQ(x.index({1, Slice(None, None, 2)}).to_vector<int>(), Ints({3, 5}));
    EXPECT_EQ(x.index({None, Ellipsis, true, 0}).sizes(), rl::IntArrayRef({1, 2, 1}));
    EXPECT_EQ(x.index({"...", ends}).to_vector<int>(), Ints({2, 0, 5, 3}));
    EXPECT_THROW(x.index({"all"}), rl::IndexError);

    x.index_put_({x > 3}, 9).index_put_({0, ends}, rl::tensor({7, 8}));
    x.index_put_({ends}, rl::tensor({1, 0, 0}, device), /*accumulate=*/true);
    x.index_put_({ends}, x.index({Slice()}));
    EXPECT_EQ(x.to_vector<int>(), Ints({4, 9, 9, 9, 1, 7}));
  }
}

}  // namespace
