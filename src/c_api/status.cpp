#include "c_api/status.h"

#include <exception>
#include <new>

#include "rushlight/c_api.h"
#include "rushlight/error.h"

namespace rushlight::c_api {
namespace {

/// The exception owns the message, so none is copied where memory may have run out.
thread_local std::exception_ptr last_exception;
thread_local const char* last_message = "";

template <class Exception>
bool is(const std::exception& error) {
  return dynamic_cast<const Exception*>(&error) != nullptr;
}

RushlightStatus status_of(const std::exception& error) {
  if (is<ShapeError>(error)) return RUSHLIGHT_SHAPE_ERROR;
  if (is<DTypeError>(error)) return RUSHLIGHT_DTYPE_ERROR;
  if (is<DeviceError>(error)) return RUSHLIGHT_DEVICE_ERROR;
  if (is<IndexError>(error)) return RUSHLIGHT_INDEX_ERROR;
  if (is<ValueError>(error)) return RUSHLIGHT_VALUE_ERROR;
  if (is<TypeError>(error)) return RUSHLIGHT_TYPE_ERROR;
  if (is<NotImplementedError>(error)) return RUSHLIGHT_NOT_IMPLEMENTED_ERROR;
  if (is<BufferError>(error)) return RUSHLIGHT_BUFFER_ERROR;
  if (is<OutOfMemoryError>(error) || is<std::bad_alloc>(error))
    return RUSHLIGHT_OUT_OF_MEMORY_ERROR;
  if (is<FileError>(error)) return RUSHLIGHT_FILE_ERROR;
  if (is<linalg::LinAlgError>(error)) return RUSHLIGHT_LINALG_ERROR;
  return RUSHLIGHT_ERROR;
}

}  // namespace

RushlightStatus status_of_exception() noexcept {
  last_exception = std::current_exception();
  try {
    throw;
  } catch (const std::exception& error) {
    last_message = error.what();
    return status_of(error);
  } catch (...) {
    last_message = "an exception of unknown type was thrown";
    return RUSHLIGHT_ERROR;
  }
}

}  // namespace rushlight::c_api

const char* rushlight_last_error() { return rushlight::c_api::last_message; }
