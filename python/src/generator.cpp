#include "generator.h"

#include <string>

#include "gil.h"
#include "module.h"
#include "rushlight/generator.h"
#include "tensor_object.h"
#include "types.h"

namespace rushlight::python {
namespace {

using namespace nb::literals;

nb::handle generator_type;

/// A negative seed counts back from 2^64.
std::uint64_t require_seed(nb::handle object) {
  if (PyIndex_Check(object.ptr()) == 0) {
    throw Error("manual_seed: seed is of type " + name_of_type(object) + "; expected an integer");
  }
  const nb::object number = checked(PyNumber_Index(object.ptr()));
  std::uint64_t seed = 0;
  if (nb::try_cast(number, seed)) return seed;
  if (std::int64_t negative = 0; nb::try_cast(number, negative)) return negative;
  throw ValueError(std::string("manual_seed: seed is ") + nb::str(number).c_str() +
                   "; expected -2**63 <= seed < 2**64");
}

void construct(Generator* self, nb::handle device) {
  const Device where = device.is_none() ? Device(kCPU) : require_device(device);
  new (self) Generator(without_gil([&] { return Generator(where); }));
}

}  // namespace

OptionalRef<Generator> as_generator(nb::handle object) {
  if (!object.type().is(generator_type) || !nb::inst_ready(object)) return {};
  return *nb::inst_ptr<Generator>(object);
}

void bind_generator(nb::module_& module) {
  constexpr auto kSelf = nb::rv_policy::none;
  generator_type =
      nb::class_<Generator>(module, "Generator", nb::is_final(), nb::is_weak_referenceable(),
                            "A source of random numbers for tensors on one type of device.")
          .def("__init__", construct, "device"_a = nb::none())
          .def_prop_ro("device", &Generator::device)
          .def(
              "manual_seed",
              [](Generator& self, nb::handle seed) -> Generator& {
                self.set_current_seed(require_seed(seed));
                return self;
              },
              "seed"_a, kSelf, "Starts the seed's numbers from their beginning.")
          .def("seed", &Generator::seed, "Takes a seed from the system, and returns it.")
          .def("initial_seed", &Generator::current_seed, "The seed that the numbers started from.")
          .def("get_state", &Generator::get_state, "The seed and the offset as a tensor of bytes.")
          .def(
              "set_state",
              [](Generator& self, const Tensor& state) -> Generator& {
                self.set_state(state);
                return self;
              },
              "new_state"_a, kSelf, "Goes to a state that `get_state` gave.")
          .def("clone_state", &Generator::clone, "An independent generator in the same state.")
          .def("get_offset", &Generator::get_offset, "The 32-bit words drawn since the seed.")
          .def(
              "set_offset",
              [](Generator& self, std::uint64_t offset) -> Generator& {
                self.set_offset(offset);
                return self;
              },
              "offset"_a, kSelf, "Goes to an offset, which is a multiple of 4.")
          .release();
  generator_type.attr("__module__") = "rushlight";

  module.def("_default_generator", [](Device device) { return default_generator(device); });
  module.def("_manual_seed", [](nb::handle seed) { manual_seed(require_seed(seed)); });
}

}  // namespace rushlight::python
