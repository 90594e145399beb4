#pragma once

// Tensors in `.npy`, `.npz` and `.safetensors` files.
//
// A file is recognised by its content and read to the CPU. With `mmap`, by default from 16 MiB on,
// it is mapped copy-on-write. A save replaces the old file only once the new one is whole.

#include <optional>
#include <string>

#include "rushlight/export.h"
#include "rushlight/ordered_dict.h"
#include "rushlight/tensor.h"

namespace rushlight {

using TensorDict = OrderedDict<std::string, Tensor>;

/// The tensor of a `.npy` file.
RUSHLIGHT_API Tensor load(const std::string& path, std::optional<bool> mmap = std::nullopt);
/// The tensors of a `.safetensors` or `.npz` file.
RUSHLIGHT_API TensorDict load_dict(const std::string& path,
                                   std::optional<bool> mmap = std::nullopt);

/// The path ends in `.npy`.
RUSHLIGHT_API void save(const Tensor& tensor, const std::string& path);
/// The path ends in `.safetensors` or `.npz`.
RUSHLIGHT_API void save(const TensorDict& tensors, const std::string& path);

inline void load(Tensor& tensor, const std::string& path) { tensor = load(path); }
inline void load(TensorDict& tensors, const std::string& path) { tensors = load_dict(path); }

/// A module or an optimiser.
template <class T>
concept Stateful = requires(T& object) { object.load_state_dict(object.state_dict()); };

template <Stateful T>
void save(const T& object, const std::string& path) {
  save(object.state_dict(), path);
}

template <Stateful T>
void load(T& object, const std::string& path) {
  const TensorDict state = load_dict(path);
  try {
    object.load_state_dict(state);
  } catch (const ValueError& error) {
    throw ValueError(error.what() + (" (in '" + path + "')"));
  }
}

/// A pointer to one, or a module's holder.
template <class T>
concept StatefulPointer = !Stateful<T> && requires(const T& pointer) { pointer->state_dict(); };

template <StatefulPointer T>
void save(const T& pointer, const std::string& path) {
  save(*pointer, path);
}

template <StatefulPointer T>
void load(const T& pointer, const std::string& path) {
  load(*pointer, path);
}

}  // namespace rushlight
