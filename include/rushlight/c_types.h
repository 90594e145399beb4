#pragma once

// The types of the C interface; include c_api.h. No number or layout here ever changes.

// NOLINTBEGIN(modernize-use-using): this is C.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "rushlight/export.h"

/// What a call ended in. Each failure is named after its exception in error.h.
typedef int32_t RushlightStatus;
enum {
  RUSHLIGHT_OK = 0,
  RUSHLIGHT_ERROR = 1,
  RUSHLIGHT_SHAPE_ERROR = 2,
  RUSHLIGHT_DTYPE_ERROR = 3,
  RUSHLIGHT_DEVICE_ERROR = 4,
  RUSHLIGHT_INDEX_ERROR = 5,
  RUSHLIGHT_VALUE_ERROR = 6,
  RUSHLIGHT_TYPE_ERROR = 7,
  RUSHLIGHT_NOT_IMPLEMENTED_ERROR = 8,
  RUSHLIGHT_BUFFER_ERROR = 9,
  RUSHLIGHT_OUT_OF_MEMORY_ERROR = 10,
  RUSHLIGHT_FILE_ERROR = 11,
  RUSHLIGHT_LINALG_ERROR = 12,
};

/// Handles. Each one that a call gives is the caller's to release.
typedef struct RushlightTensor RushlightTensor;
typedef struct RushlightTensorList RushlightTensorList;
typedef struct RushlightGenerator RushlightGenerator;

/// In these three enumerations, zero stands for Python's `None`.
typedef int32_t RushlightDType;
enum {
  RUSHLIGHT_NO_DTYPE = 0,
  RUSHLIGHT_BOOL = 1,
  RUSHLIGHT_UINT8 = 2,
  RUSHLIGHT_INT8 = 3,
  RUSHLIGHT_INT16 = 4,
  RUSHLIGHT_INT32 = 5,
  RUSHLIGHT_INT64 = 6,
  RUSHLIGHT_UINT16 = 7,
  RUSHLIGHT_UINT32 = 8,
  RUSHLIGHT_UINT64 = 9,
  RUSHLIGHT_FLOAT16 = 10,
  RUSHLIGHT_BFLOAT16 = 11,
  RUSHLIGHT_FLOAT32 = 12,
  RUSHLIGHT_FLOAT64 = 13,
  RUSHLIGHT_COMPLEX64 = 14,
  RUSHLIGHT_COMPLEX128 = 15,
};

typedef int32_t RushlightLayout;
enum {
  RUSHLIGHT_NO_LAYOUT = 0,
  RUSHLIGHT_STRIDED = 1,
  RUSHLIGHT_SPARSE_COO = 2,
  RUSHLIGHT_SPARSE_CSR = 3,
  RUSHLIGHT_SPARSE_CSC = 4,
};

typedef int32_t RushlightMemoryFormat;
enum {
  RUSHLIGHT_NO_MEMORY_FORMAT = 0,
  RUSHLIGHT_CONTIGUOUS_FORMAT = 1,
  RUSHLIGHT_PRESERVE_FORMAT = 2,
  RUSHLIGHT_CHANNELS_LAST = 3,
  RUSHLIGHT_CHANNELS_LAST_3D = 4,
};

/// Room for a device's name, such as "cuda:0".
typedef struct RushlightDeviceName {
  char text[32];
} RushlightDeviceName;

/// What a factory makes. It chooses each field that is zero, and all of them for a null pointer.
typedef struct RushlightOptions {
  RushlightDType dtype;
  RushlightLayout layout;
  /// Such as "cpu" or "vulkan:1".
  const char* device;
  bool requires_grad;
} RushlightOptions;

/// A number, as the functions below make it.
typedef struct RushlightScalar {
  /// `RUSHLIGHT_BOOL`, `_INT64` or `_UINT64` for `integer`, which holds the bits of the last;
  /// `RUSHLIGHT_FLOAT64` for `real`; `RUSHLIGHT_COMPLEX128` for `real` and `imag`.
  RushlightDType dtype;
  int64_t integer;
  double real;
  double imag;
} RushlightScalar;

static inline RushlightScalar rushlight_scalar_bool(bool value) {
  const RushlightScalar scalar = {RUSHLIGHT_BOOL, value, 0, 0};
  return scalar;
}
static inline RushlightScalar rushlight_scalar_int(int64_t value) {
  const RushlightScalar scalar = {RUSHLIGHT_INT64, value, 0, 0};
  return scalar;
}
static inline RushlightScalar rushlight_scalar_float(double value) {
  const RushlightScalar scalar = {RUSHLIGHT_FLOAT64, 0, value, 0};
  return scalar;
}
static inline RushlightScalar rushlight_scalar_complex(double real, double imag) {
  const RushlightScalar scalar = {RUSHLIGHT_COMPLEX128, 0, real, imag};
  return scalar;
}

typedef int32_t RushlightIndexKind;
enum {
  RUSHLIGHT_INDEX_NONE = 0,
  RUSHLIGHT_INDEX_ELLIPSIS = 1,
  RUSHLIGHT_INDEX_INTEGER = 2,
  RUSHLIGHT_INDEX_SLICE = 3,
  RUSHLIGHT_INDEX_TENSOR = 4,
};

/// One of the items between Python's square brackets.
typedef struct RushlightIndex {
  RushlightIndexKind kind;
  /// The integer, or the start of the slice. `:` is 0, `INT64_MAX` and 1.
  int64_t start;
  int64_t stop;
  int64_t step;
  RushlightTensor* tensor;
} RushlightIndex;

// NOLINTEND(modernize-use-using)
