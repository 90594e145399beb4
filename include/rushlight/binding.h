#pragma once

// What a binding to another language needs beyond the public API. It may change in any release.

#include <cstdint>
#include <string>

#include "rushlight/export.h"
#include "rushlight/tensor.h"

namespace rushlight::detail {

/// A tensor has at most one wrapper: the foreign object that stands for it and owns one handle to
/// it. While any other handle exists, the tensor holds one reference to the wrapper in turn, taken
/// and dropped through these hooks. So a wrapper's identity and attributes last as long as its
/// tensor, and the two form no cycle once the wrapper is the only owner.
///
/// The hooks run on any thread and may wait for an interpreter's lock. Therefore the library never
/// copies or destroys a `Tensor` while it holds a lock of its own.
struct WrapperHooks {
  void (*retain)(void* wrapper) noexcept;
  void (*release)(void* wrapper) noexcept;
};

RUSHLIGHT_API void set_wrapper_hooks(WrapperHooks hooks);
/// Null if the tensor has none.
RUSHLIGHT_API void* wrapper_of(const Tensor& tensor);
/// `owned` is the handle that `wrapper` owns.
RUSHLIGHT_API void attach_wrapper(const Tensor& owned, void* wrapper);
/// For the wrapper's destructor, before it drops its handle.
RUSHLIGHT_API void detach_wrapper(const Tensor& owned);
/// The number of handles to the tensor.
RUSHLIGHT_API std::int64_t use_count(const Tensor& tensor);

/// Makes every write to the tensor's storage an error, for borrowed memory that is read-only.
RUSHLIGHT_API void mark_read_only(const Tensor& tensor);
RUSHLIGHT_API bool is_read_only(const Tensor& tensor);
/// Stops the tensor's storage from ever moving, before its address is given to another library.
RUSHLIGHT_API void pin_address(const Tensor& tensor);

/// Opens the messages of errors thrown during its lifetime with `name`, unless an enclosing scope
/// has named them: users see the operator that they called, not those that it is made of.
class RUSHLIGHT_API ErrorContext {
 public:
  explicit ErrorContext(const char* name) noexcept;
  ErrorContext(const ErrorContext&) = delete;
  ErrorContext& operator=(const ErrorContext&) = delete;
  ~ErrorContext();

  /// The message, opened with the name that is in force, if one is.
  static std::string label(const std::string& message);

 private:
  bool outermost_;
};

}  // namespace rushlight::detail
