// The parts that `rushlight.serialization` is made of.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <cstring>
#include <string>

#include "claims.h"
#include "errors.h"
#include "module.h"
#include "rushlight/binding.h"
#include "rushlight/file_access.h"
#include "tensor_object.h"
#include "types.h"

namespace rushlight::python {
namespace {

using namespace nb::literals;
using detail::AtomicOutputFile;
using detail::InputFile;
using detail::ZipReader;

struct LoadContext : detail::ErrorContext {
  LoadContext() : ErrorContext("load") {}
};
struct SaveContext : detail::ErrorContext {
  SaveContext() : ErrorContext("save") {}
};
using Saving = nb::call_guard<SaveContext, ReleasedGil>;

/// The bytes that the system knows a `str`, `bytes` or `PathLike` by.
std::string path_of(nb::handle path) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), static_cast<void*>(&encoded)) == 0)
    throw nb::python_error();
  return nb::steal<nb::bytes>(encoded).c_str();
}

/// Names in old zip archives need not be UTF-8.
nb::object name_object(const std::string& name) {
  return checked(PyUnicode_DecodeUTF8(name.data(), std::ssize(name), "surrogateescape"));
}

std::string name_of(nb::handle name) {
  const nb::bytes bytes(checked(PyUnicode_AsEncodedString(name.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

/// Runs a reader without the lock, and gives its tensors as a `dict`.
template <class Read>
nb::dict read_dict(const Read& read) {
  const LoadContext context;
  nb::dict result;
  for (const auto& item : without_gil(read)) result[name_object(item.key())] = nb::cast(*item);
  return result;
}

/// `read(offset, count)` is a Python function that returns up to that many bytes.
InputFile::Read reader_of(const nb::object& read) {
  return [read](std::int64_t offset, void* into, std::int64_t bytes) {
    const Reentry reentry;
    // The copy that Python holds stays in the cache.
    constexpr std::int64_t kChunkBytes = 1 << 20;
    const nb::bytes chunk(
        call_python(read, nb::int_(offset), nb::int_(std::min(bytes, kChunkBytes))));
    const std::int64_t count = std::min<std::int64_t>(chunk.size(), bytes);
    std::memcpy(into, chunk.data(), count);
    return count;
  };
}

void bind_input(nb::module_& module) {
  nb::class_<InputFile>(module, "_InputFile")
      .def(
          "__init__",
          [](InputFile* self, nb::handle path, std::optional<bool> mmap) {
            const LoadContext context;
            new (self) InputFile(path_of(path), mmap);
          },
          "path"_a, "mmap"_a.none())
      .def("__init__",
           [](InputFile* self, nb::handle name, std::int64_t size, const nb::object& read) {
             new (self) InputFile(path_of(name), size, reader_of(read));
           })
      .def_prop_ro("name", [](const InputFile& self) { return name_object(self.name()); })
      .def_prop_ro("size", &InputFile::size)
      .def("format",
           [](const InputFile& self) {
             constexpr const char* kNames[] = {"npy", "zip", "safetensors", "other"};
             return kNames[static_cast<int>(format_of(self))];
           })
      .def("read",
           [](const InputFile& self, std::int64_t offset, std::int64_t bytes, const char* what) {
             const LoadContext context;
             const std::string content = self.read_text(offset, bytes, what);
             return nb::bytes(content.data(), content.size());
           })
      .def("read_vector",
           [](const InputFile& self, std::int64_t offset, std::int64_t count, nb::handle dtype,
              const char* what) {
             const LoadContext context;
             const ScalarType type = require_dtype(dtype);
             return without_gil([&] { return self.tensor_at(offset, {count}, type, what); });
           })
      .def("read_npy",
           [](const InputFile& self) {
             const LoadContext context;
             std::int64_t end = 0;
             const Tensor tensor = without_gil([&] { return read_npy(self, &end); });
             return nb::make_tuple(tensor, end);
           })
      .def("read_safetensors",
           [](const InputFile& self) { return read_dict([&] { return read_safetensors(self); }); });

  nb::class_<ZipReader>(module, "_ZipReader")
      .def(nb::init<const InputFile&>(), nb::keep_alive<1, 2>(), nb::call_guard<LoadContext>())
      .def("names",
           [](const ZipReader& self) {
             nb::list names;
             for (const std::string& name : self.names()) names.append(name_object(name));
             return names;
           })
      .def(
          "size_of",
          [](const ZipReader& self, nb::handle name) { return self.size_of(name_of(name)); },
          nb::call_guard<LoadContext>())
      .def(
          "read",
          [](const ZipReader& self, nb::handle name, bool may_borrow) {
            const LoadContext context;
            const std::string member = name_of(name);
            return without_gil([&] { return self.read(member, may_borrow); });
          },
          "name"_a, "may_borrow"_a = true)
      .def("read_npz",
           [](const ZipReader& self) { return read_dict([&] { return read_npz(self); }); });
}

void bind_output(nb::module_& module) {
  nb::class_<AtomicOutputFile>(module, "_AtomicOutputFile")
      .def("__init__",
           [](AtomicOutputFile* self, nb::handle path) {
             const SaveContext context;
             new (self) AtomicOutputFile(path_of(path));
           })
      .def("write",
           [](AtomicOutputFile& self, const nb::bytes& data) {
             const SaveContext context;
             const void* source = data.data();
             const auto bytes = static_cast<std::int64_t>(data.size());
             without_gil([&] { self.write(source, bytes); });
             return bytes;
           })
      .def("commit", &AtomicOutputFile::commit, Saving())
      .def("discard", &AtomicOutputFile::discard);

  module.def("_save_tensor", [](const Tensor& tensor, nb::handle file) {
    const std::string path = path_of(file);
    without_gil({reads(tensor)}, [&] { save(tensor, path); });
  });
  module.def("_save_dict", [](const nb::dict& named, nb::handle file) {
    const std::string path = path_of(file);
    TensorDict tensors;
    for (const auto [name, tensor] : named) tensors.insert(name_of(name), nb::cast<Tensor>(tensor));
    std::vector<Use> uses;
    for (const auto& item : tensors) uses.push_back(reads(*item));
    without_gil(uses, [&] { save(tensors, path); });
  });
}

}  // namespace

void bind_files(nb::module_& module) {
  bind_input(module);
  bind_output(module);
}

}  // namespace rushlight::python
