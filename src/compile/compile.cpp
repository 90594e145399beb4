#include "rushlight/compile.h"

#include <cstdio>

#include "compile/signature.h"

namespace rushlight::detail {

bool have_same_bits(const Scalar& first, const Scalar& second) {
  return first.type() == second.type() && tracing::bits_of(first) == tracing::bits_of(second);
}

void print_warning(Origin origin, const std::string& message) {
  std::fprintf(stderr, "%s:%d: warning: %s\n", origin.file, origin.line, message.c_str());
}

}  // namespace rushlight::detail
