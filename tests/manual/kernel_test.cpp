// The kernel of docs/gpu-kernels.md.

#include <gtest/gtest.h>

#include "core/tensors.h"
#include "gpu/backend.h"
#include "gpu/builder.h"
#include "rushlight/rushlight.h"

namespace rushlight::gpu {
namespace {

template <class T>
struct RowSums {
  static constexpr int kTeam = 32;

  bool squares;

  struct Arguments {
    Argument<const T*> matrix;
    Argument<T*> sums;
    Argument<std::uint32_t> rows;
    Argument<std::uint32_t> columns;
  };

  static int group_size() { return 128; }

  void trace(const Arguments& arguments) const {
    const U32 row = global_index() / kTeam;
    const U32 member = thread_index() % kTeam;
    const Condition has_row = row < arguments.rows();

    Variable<Value<T>> sum;
    when(has_row, [&] {
      const Pointer<const T> start = arguments.matrix() + row * arguments.columns();
      loop(member, arguments.columns(), kTeam, [&](U32 column) {
        const Value<T> x = start.load(column);
        sum += squares ? x * x : x;
      });
    });
    for (int mask = 1; mask < kTeam; mask *= 2) sum += shuffle_xor(sum.get(), mask, kTeam);
    when(has_row & (member == 0), [&] { arguments.sums().store(row, sum); });
  }
};

TEST(ManualKernel, SumsTheSquaresOfEachRow) {
  for (const Device device : available_devices()) {
    if (device.is_cpu()) continue;
    auto& backend = static_cast<GpuBackend&>(backend_for(device));
    const std::uint32_t rows = 5, columns = 70;
    const Tensor input =
        arange(rows, TensorOptions(kFloat).device(device)).unsqueeze(1).repeat({1, columns});
    const Tensor output = zeros({rows}, input.options());
    std::byte *matrix = elements_of(input).data, *sums = elements_of(output).data;
    backend.launch(RowSums<float>{.squares = true}, {divide_up(rows, 4)},
                   {matrix, sums, rows, columns});
    EXPECT_EQ(output.to_vector<float>(), std::vector<float>({0, 70, 280, 630, 1120}));
  }
}

}  // namespace
}  // namespace rushlight::gpu
