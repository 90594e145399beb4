"""The list of element-wise functions, from which each back end builds its map kernels."""

from codegen.schema import DTYPE_RULES, Operator


def pascal_case(name: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in name.split("_") if word)


def dtype_set(rule: str) -> str:
    return "{" + ", ".join(f"k{dtype}" for dtype in DTYPE_RULES[rule].accepted) + "}"


def _maps(operators: list[Operator]) -> list[Operator]:
    return [op for op in operators if op.kind == "map"]


def function_header(operators: list[Operator]) -> str:
    names = ["copy"] + [op.identifier for op in _maps(operators)]
    quoted = ", ".join(f'"{name}"' for name in names)
    return f"""#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace rushlight {{

enum class MapFunction : std::uint16_t {{ {", ".join(map(pascal_case, names))} }};
inline constexpr std::size_t kMapFunctionCount = {len(names)};

constexpr std::string_view to_string(MapFunction function) {{
  constexpr std::string_view kNames[] = {{{quoted}}};
  return kNames[static_cast<std::size_t>(function)];
}}

}}  // namespace rushlight"""


def _body(op: Operator) -> str:
    assert op.dtypes is not None
    name = pascal_case(op.identifier)
    return f"""struct {name}Body {{
  static constexpr MapFunction kFunction = MapFunction::{name};
  static constexpr std::size_t kInputs = {len(op.parameters)};
  static constexpr DTypeSet kComputes = compute_dtypes({dtype_set(op.dtypes)});
  template <class... V>
  RUSHLIGHT_INLINE static auto apply(const V&... x) {{
    return math::{op.identifier}(x...);
  }}
}};
"""


def bodies_header(operators: list[Operator]) -> str:
    bodies = "\n".join(map(_body, _maps(operators)))
    visits = "\n".join(f"  visit({pascal_case(op.identifier)}Body{{}});" for op in _maps(operators))
    return f"""#pragma once

#include "core/dtypes.h"
#include "generated/map_function.h"
#include "math/elementwise.h"

namespace rushlight::math {{

{bodies}
template <class Visit>
constexpr void for_each_map_body(Visit&& visit) {{
{visits}
}}

}}  // namespace rushlight::math"""
