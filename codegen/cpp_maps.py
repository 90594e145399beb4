"""The list of element-wise functions, from which each back end builds its map kernels."""

from collections.abc import Iterable

from codegen.schema import DTYPE_RULES, Operator

_NARROW = ("Bool", "UInt8", "Int8", "Int16")


def pascal_case(name: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in name.split("_") if word)


def _listed(dtypes: Iterable[str]) -> str:
    return "{" + ", ".join(f"k{dtype}" for dtype in dtypes) + "}"


def dtype_set(rule: str) -> str:
    return _listed(DTYPE_RULES[rule].accepted)


def _family_type(family: str) -> str:
    return f"{pascal_case(family)}Maps"


def _computes(op: Operator) -> str:
    assert op.dtypes is not None
    return f"compute_dtypes({dtype_set(op.dtypes)})"


def function_header(families: dict[str, list[Operator]]) -> str:
    maps = [op for members in families.values() for op in members]
    enumerators = ", ".join(pascal_case(op.identifier) for op in maps)
    rows = "\n".join(
        f'    {{"{m.identifier}", {len(m.parameters)}, {_computes(m)}, {str(m.costly).lower()}}},'
        for m in maps
    )
    types = "\n".join(f"struct {_family_type(family)};" for family in families)
    visits = "\n".join(
        f"  visit.template operator()<math::{_family_type(family)}>"
        f"(MapFunction::{pascal_case(members[0].identifier)}, {len(members)});"
        for family, members in families.items()
    )
    return f"""#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/dtypes.h"

namespace rushlight {{

enum class MapFunction : std::uint16_t {{ Copy, {enumerators} }};
inline constexpr std::size_t kMapFunctionCount = {1 + len(maps)};

struct MapSignature {{
  std::string_view name;
  std::size_t inputs;
  DTypeSet computes;
  bool costly;
}};

inline constexpr MapSignature kMapSignatures[] = {{
    {{"copy", 1, compute_dtypes({dtype_set("all")}), false}},
{rows}
}};

constexpr std::string_view to_string(MapFunction function) {{
  return kMapSignatures[static_cast<std::size_t>(function)].name;
}}

namespace math {{
{types}
}}  // namespace math

/// Calls `visit<Family>(first function, count)`.
template <class Visit>
void for_each_map_family(Visit&& visit) {{
{visits}
}}

}}  // namespace rushlight"""


def _body(index: int, op: Operator) -> str:
    assert op.dtypes is not None
    narrow = (d for d in DTYPE_RULES[op.dtypes].accepted if op.narrow and d in _NARROW)
    return f"""struct {pascal_case(op.identifier)}Body {{
  static constexpr std::size_t kIndex = {index};
  static constexpr std::size_t kInputs = {len(op.parameters)};
  static constexpr DTypeSet kComputes = {_computes(op)};
  static constexpr DTypeSet kNarrow = {_listed(narrow)};
  template <class... V>
  RUSHLIGHT_INLINE static auto apply(const V&... x) {{
    return math::{op.identifier}(x...);
  }}
}};
"""


def _family_source(family: str, members: list[Operator], loops: str, instantiation: str) -> str:
    """It names no other family, so that it is compiled again only when its own changes."""
    bodies = "\n".join(_body(index, op) for index, op in enumerate(members))
    visits = "\n".join(f"    visit({pascal_case(op.identifier)}Body{{}});" for op in members)
    return f"""#include "{loops}"

#include "core/dtypes.h"
#include "math/{family}.h"

namespace rushlight::math {{

{bodies}
struct {_family_type(family)} {{
  template <class Visit>
  static void for_each(Visit&& visit) {{
{visits}
  }}
}};

}}  // namespace rushlight::math

namespace rushlight {{
{instantiation.replace("Family", f"math::{_family_type(family)}")}
}}  // namespace rushlight"""


def cpu_source(family: str, members: list[Operator]) -> str:
    instantiation = "template void cpu::RUSHLIGHT_SET::add_map_kernels<Family>(MapKernelRow*);"
    return _family_source(family, members, "cpu/simd/map_loops.h", instantiation)


def gpu_source(family: str, members: list[Operator]) -> str:
    instantiation = (
        "template std::optional<gpu::Number> "
        "gpu::apply_member<Family>(std::size_t, std::span<const Number>);"
    )
    return _family_source(family, members, "gpu/kernels/map_family.h", instantiation)
