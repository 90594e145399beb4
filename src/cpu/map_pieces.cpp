#include "cpu/map_pieces.h"

#include <algorithm>

#include "cpu/convert.h"
#include "cpu/map_blocks.h"

namespace rushlight::cpu {
namespace {

using Source = MapOperand::Source;

class ConvertingRun {
 public:
  ConvertingRun(const MapKernel& kernel, const MapPlan& plan) : kernel_(kernel), plan_(plan) {
    const ScalarType output = plan.operands[0].dtype;
    if (output != kernel.result) converters_[0] = find_converter(kernel.result, output);
    for (std::size_t i = 1; i < plan.operands.size(); ++i) {
      const MapOperand& input = plan.operands[i];
      inputs_[i] = {pieces_[i], plan.strides[i] == 0};
      if (input.source == Source::Constant) {
        input.constant->store(pieces_[i], plan.compute);
      } else if (inputs_[i].repeated) {
        find_converter(input.dtype, plan.compute)(pieces_[i], input.data, 1);
      } else if (input.dtype != plan.compute) {
        converters_[i] = find_converter(input.dtype, plan.compute);
      }
    }
  }

  void run(std::int64_t begin, std::int64_t end) {
    const std::int64_t length =
        kPieceBytes / std::max<std::int64_t>(element_size(plan_.compute), kernel_.result_size);
    for (; begin < end; begin += length) run_piece(begin, std::min(length, end - begin));
  }

 private:
  static constexpr std::int64_t kPieceBytes = 2048;

  std::byte* address(std::size_t operand, std::int64_t position) const {
    return plan_.operands[operand].data + position * element_size(plan_.operands[operand].dtype);
  }

  void run_piece(std::int64_t start, std::int64_t count) {
    for (std::size_t i = 1; i < plan_.operands.size(); ++i) {
      if (converters_[i] != nullptr) {
        converters_[i](pieces_[i], address(i, start), count);
      } else if (!inputs_[i].repeated) {
        inputs_[i].data = address(i, start);
      }
    }
    kernel_.run(converters_[0] != nullptr ? pieces_[0] : address(0, start), inputs_ + 1, count);
    if (converters_[0] != nullptr) converters_[0](address(0, start), pieces_[0], count);
  }

  // Each array has the output first.
  alignas(64) std::byte pieces_[1 + kMaxMapInputs][kPieceBytes];
  Converter converters_[1 + kMaxMapInputs] = {};
  MapInput inputs_[1 + kMaxMapInputs];
  const MapKernel& kernel_;
  const MapPlan& plan_;
};

}  // namespace

bool is_convertible_run(const MapPlan& plan) {
  if (plan.sizes.size() > 1 || plan.strides[0] != 1) return false;
  for (std::size_t i = 1; i < plan.operands.size(); ++i) {
    const MapOperand& input = plan.operands[i];
    if (input.source == Source::Constant) continue;
    if (!is_plain(input, input.dtype) || plan.strides[i] > 1) return false;
  }
  return true;
}

void map_in_pieces(const MapKernel& kernel, const MapPlan& plan, std::int64_t begin,
                   std::int64_t end) {
  ConvertingRun(kernel, plan).run(begin, end);
}

}  // namespace rushlight::cpu
