#pragma once

// The language that GPU kernels are written in. docs/gpu-kernels.md is its guide.
//
//   template <class T>
//   struct Scale {
//     bool negate;  // The members are the key: each value is traced and compiled once.
//
//     struct Arguments {
//       Argument<T*> data;
//       Argument<T> factor;
//       Argument<std::uint32_t> count;
//     };
//
//     static int group_size() { return 128; }
//
//     void trace(const Arguments& arguments) const {
//       const U32 i = global_index();
//       return_if(i >= arguments.count());
//       const Value<T> product = arguments.data().load(i) * arguments.factor();
//       arguments.data().store(i, negate ? -product : product);
//     }
//   };
//
//   backend.launch(Scale<float>{.negate = true}, {divide_up(count, 128)}, {data, 2.0F, count});

#include "gpu/builder/argument.h"  // IWYU pragma: export
#include "gpu/builder/control.h"   // IWYU pragma: export
#include "gpu/builder/group.h"     // IWYU pragma: export
#include "gpu/builder/memory.h"    // IWYU pragma: export
#include "gpu/builder/value.h"     // IWYU pragma: export
