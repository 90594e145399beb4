#pragma once

// rushlight from C99, and from any language that can call C. docs/c-interface.md has the rules.
//
// A function's results come first. One that fails gives a status other than `RUSHLIGHT_OK`, and
// leaves those results as they were. No exception leaves any of them.

#include "rushlight/c_types.h"
#include "rushlight/generated/c_operators.h"

/// Rises when functions are added. None is ever removed or changed.
#define RUSHLIGHT_C_API_VERSION 1

// DLPack's own type. It is only named here, so any version of its header may be included too.
struct DLManagedTensorVersioned;

#ifdef __cplusplus
extern "C" {
#endif

// The library.

/// The `RUSHLIGHT_C_API_VERSION` of the library that is loaded.
RUSHLIGHT_API int32_t rushlight_c_api_version(void);
/// Its release, such as "1.2.3".
RUSHLIGHT_API const char* rushlight_version(void);
/// The message of the calling thread's last failure, or "". It lasts until the thread's next.
RUSHLIGHT_API const char* rushlight_last_error(void);

// Making and releasing tensors.

/// Copies elements of `options->dtype` that lie in row-major order in the host's memory. The dtype
/// is required, and `bytes` must be their exact size.
RUSHLIGHT_API RushlightStatus rushlight_tensor_from_data(RushlightTensor** result, const void* data,
                                                         size_t bytes, const int64_t* sizes,
                                                         size_t rank,
                                                         const RushlightOptions* options);
/// Uses memory on the CPU or on a CUDA device without copying it. Null strides are row-major ones.
/// Once no tensor needs the memory, any thread may call `deleter(context)`, unless that is null or
/// this call fails.
RUSHLIGHT_API RushlightStatus rushlight_tensor_from_blob(RushlightTensor** result, void* data,
                                                         const int64_t* sizes,
                                                         const int64_t* strides, size_t rank,
                                                         const RushlightOptions* options,
                                                         void (*deleter)(void*), void* context);
/// A handle that stands for a number, for parameters that take a tensor or a number. It promotes as
/// in Python: a float32 tensor times 2.0 stays float32.
RUSHLIGHT_API RushlightStatus rushlight_tensor_from_number(RushlightTensor** result,
                                                           RushlightScalar number);
/// Another handle to the same tensor.
RUSHLIGHT_API RushlightStatus rushlight_tensor_share(RushlightTensor** result,
                                                     RushlightTensor* self);
/// The tensor lives on while other handles, views or a graph need it. Null is ignored.
RUSHLIGHT_API void rushlight_tensor_release(RushlightTensor* self);

// Describing them. Arrays last until the handle is released or the tensor's shape is changed.

RUSHLIGHT_API RushlightStatus rushlight_tensor_dim(size_t* result, RushlightTensor* self);
RUSHLIGHT_API RushlightStatus rushlight_tensor_numel(int64_t* result, RushlightTensor* self);
RUSHLIGHT_API RushlightStatus rushlight_tensor_sizes(const int64_t** result, RushlightTensor* self);
/// In elements.
RUSHLIGHT_API RushlightStatus rushlight_tensor_strides(const int64_t** result,
                                                       RushlightTensor* self);
RUSHLIGHT_API RushlightStatus rushlight_tensor_storage_offset(int64_t* result,
                                                              RushlightTensor* self);
RUSHLIGHT_API RushlightStatus rushlight_tensor_is_contiguous(bool* result, RushlightTensor* self);
RUSHLIGHT_API RushlightStatus rushlight_tensor_dtype(RushlightDType* result, RushlightTensor* self);
RUSHLIGHT_API RushlightStatus rushlight_tensor_layout(RushlightLayout* result,
                                                      RushlightTensor* self);
RUSHLIGHT_API RushlightStatus rushlight_tensor_device(RushlightDeviceName* result,
                                                      RushlightTensor* self);

// Reading them. All but the first wait for the device.

/// The address of the first element, on the tensor's device. A lazy conjugate or negative is
/// refused.
RUSHLIGHT_API RushlightStatus rushlight_tensor_data_ptr(void** result, RushlightTensor* self);
/// The only element.
RUSHLIGHT_API RushlightStatus rushlight_tensor_item(RushlightScalar* result, RushlightTensor* self);
/// Converts the elements to `dtype`, and writes them to the host's memory in row-major order.
/// `bytes` must be their exact size.
RUSHLIGHT_API RushlightStatus rushlight_tensor_read(void* data, size_t bytes, RushlightDType dtype,
                                                    RushlightTensor* self);
/// The text that Python prints, cut to `capacity` with its terminator. As with `snprintf`, `length`
/// gets that of the whole text, unless it is null.
RUSHLIGHT_API RushlightStatus rushlight_tensor_to_string(char* text, size_t capacity,
                                                         size_t* length, RushlightTensor* self);

// Python's `self[indices]` and `self[indices] = values`, which may stand for a number.

RUSHLIGHT_API RushlightStatus rushlight_tensor_getitem(RushlightTensor** result,
                                                       RushlightTensor* self,
                                                       const RushlightIndex* indices,
                                                       size_t indices_count);
RUSHLIGHT_API RushlightStatus rushlight_tensor_setitem(RushlightTensor* self,
                                                       const RushlightIndex* indices,
                                                       size_t indices_count,
                                                       RushlightTensor* values);

// Lists of results.

RUSHLIGHT_API RushlightStatus rushlight_list_size(size_t* result, RushlightTensorList* list);
/// A new handle, or null where the list has no tensor.
RUSHLIGHT_API RushlightStatus rushlight_list_get(RushlightTensor** result,
                                                 RushlightTensorList* list, size_t position);
/// The name that a tensor had in its file, or "". It lasts as long as the list.
RUSHLIGHT_API RushlightStatus rushlight_list_name(const char** result, RushlightTensorList* list,
                                                  size_t position);
RUSHLIGHT_API void rushlight_list_release(RushlightTensorList* list);

// Gradients, as in autograd.h.

RUSHLIGHT_API RushlightStatus rushlight_tensor_requires_grad(bool* result, RushlightTensor* self);
RUSHLIGHT_API RushlightStatus rushlight_tensor_set_requires_grad(RushlightTensor* self,
                                                                 bool requires_grad);
/// Null if none has been collected.
RUSHLIGHT_API RushlightStatus rushlight_tensor_grad(RushlightTensor** result,
                                                    RushlightTensor* self);
/// Null drops it.
RUSHLIGHT_API RushlightStatus rushlight_tensor_set_grad(RushlightTensor* self,
                                                        RushlightTensor* gradient);
/// `gradient` may be null for a real tensor of one element.
RUSHLIGHT_API RushlightStatus rushlight_tensor_backward(RushlightTensor* self,
                                                        RushlightTensor* gradient,
                                                        bool retain_graph, bool create_graph);
/// `grad_outputs` is null, or has an entry for each output, which may be null in turn.
RUSHLIGHT_API RushlightStatus rushlight_autograd_grad(
    RushlightTensorList** result, RushlightTensor* const* outputs, size_t outputs_count,
    RushlightTensor* const* inputs, size_t inputs_count, RushlightTensor* const* grad_outputs,
    bool retain_graph, bool create_graph, bool allow_unused);
/// Whether the calling thread records operators. On at first.
RUSHLIGHT_API bool rushlight_is_grad_enabled(void);
RUSHLIGHT_API void rushlight_set_grad_enabled(bool enabled);

// Devices, as in devices.h. Each is named by text, such as "cuda" or "cuda:1".

/// The devices of this type. Zero where the driver is missing.
RUSHLIGHT_API RushlightStatus rushlight_device_count(int32_t* result, const char* type);
RUSHLIGHT_API RushlightStatus rushlight_supports_dtype(bool* result, const char* device,
                                                       RushlightDType dtype);
RUSHLIGHT_API RushlightStatus rushlight_synchronize(const char* device);
/// The bytes that live tensors hold.
RUSHLIGHT_API RushlightStatus rushlight_memory_allocated(int64_t* result, const char* device);
RUSHLIGHT_API RushlightStatus rushlight_empty_cache(const char* device);
RUSHLIGHT_API RushlightStatus rushlight_get_num_threads(int32_t* result);
RUSHLIGHT_API RushlightStatus rushlight_set_num_threads(int32_t count);

// Random numbers, as in generator.h.

RUSHLIGHT_API RushlightStatus rushlight_manual_seed(uint64_t seed);
RUSHLIGHT_API RushlightStatus rushlight_generator_create(RushlightGenerator** result,
                                                         const char* device, uint64_t seed);
RUSHLIGHT_API void rushlight_generator_release(RushlightGenerator* generator);

// Other libraries and files, as in dlpack.h and files.h.

/// Shares the memory until the result's deleter is called.
RUSHLIGHT_API RushlightStatus rushlight_to_dlpack(struct DLManagedTensorVersioned** result,
                                                  RushlightTensor* self);
/// Takes `source` over, unless it fails.
RUSHLIGHT_API RushlightStatus rushlight_from_dlpack(RushlightTensor** result,
                                                    struct DLManagedTensorVersioned* source);

/// A `.npy` file.
RUSHLIGHT_API RushlightStatus rushlight_load(RushlightTensor** result, const char* path);
RUSHLIGHT_API RushlightStatus rushlight_save(RushlightTensor* self, const char* path);
/// A `.safetensors` or `.npz` file.
RUSHLIGHT_API RushlightStatus rushlight_load_dict(RushlightTensorList** result, const char* path);
RUSHLIGHT_API RushlightStatus rushlight_save_dict(const char* const* names,
                                                  RushlightTensor* const* tensors, size_t count,
                                                  const char* path);

#ifdef __cplusplus
}
#endif
