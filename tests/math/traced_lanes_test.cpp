// The public tracing value is a whole family of lanes: the library's own templates take it.

#include <gtest/gtest.h>

#include <cmath>

#include "math/exponential.h"
#include "rushlight/creation.h"
#include "rushlight/devices.h"
#include "rushlight/elementwise.h"

namespace rushlight {
namespace {

TEST(TracedLanes, RunTheLibrarysExponential) {
  const auto own_exp = elementwise<float>("own_exp", []<class V>(V x) { return math::exp<V>(x); });
  const std::vector<float> points = {-80, -1, 0, 0.25, 88};
  for (const Device device : available_devices()) {
    const auto found = own_exp(tensor(points, device)).to_vector<double>();
    for (std::size_t i = 0; i < points.size(); ++i) {
      EXPECT_NEAR(found[i] / std::exp(double{points[i]}), 1, 0x1p-22) << points[i];
    }
  }
}

}  // namespace
}  // namespace rushlight
