#include "generator.h"

namespace rushlight::python {

OptionalRef<Generator> as_generator(nb::handle /*object*/) { return {}; }

}  // namespace rushlight::python
