#include "gpu/builder/control.h"

#include "gpu/builder/trace.h"

namespace rushlight::gpu {
namespace {

using ir::Op;

void mark(Op op, ir::Id operand = ir::Id::None) { ir::emit(op, ir::Type::Void, {operand}); }

}  // namespace

void when(Condition condition, Block then) {
  if (const auto truth = ir::constant_bits(condition.id())) {
    if (*truth != 0) then();
    return;
  }
  mark(Op::If, condition.id());
  then();
  mark(Op::End);
}

void when(Condition condition, Block then, Block otherwise) {
  if (const auto truth = ir::constant_bits(condition.id())) {
    (*truth != 0 ? then : otherwise)();
    return;
  }
  when(condition, [&] {
    then();
    mark(Op::Else);
    otherwise();
  });
}

void loop_while(FunctionRef<Condition()> unfinished, Block body) {
  mark(Op::Loop);
  when(!unfinished(), [] { mark(Op::Break); });
  body();
  mark(Op::End);
}

void loop(U32 begin, U32 end, U32 step, FunctionRef<void(U32)> body) {
  Variable<U32> index(begin);
  loop_while([&] { return index < end; },
             [&] {
               body(index);
               index += step;
             });
}

void return_if(Condition condition) {
  when(condition, [] { mark(Op::Return); });
}

}  // namespace rushlight::gpu
