// Versions, devices and generators.

#include "c_api/arguments.h"
#include "c_api/status.h"
#include "rushlight/c_api.h"
#include "rushlight/devices.h"

using namespace rushlight;
using namespace rushlight::c_api;

int32_t rushlight_c_api_version() { return RUSHLIGHT_C_API_VERSION; }

const char* rushlight_version() { return RUSHLIGHT_VERSION; }

RushlightStatus rushlight_device_count(int32_t* result, const char* type) {
  const Arguments in(__func__);
  return guarded(
      [&] { in["result"].target(result) = device_count(in["type"].device(type).type()); });
}

RushlightStatus rushlight_supports_dtype(bool* result, const char* device, RushlightDType dtype) {
  const Arguments in(__func__);
  return guarded([&] {
    in["result"].target(result) =
        supports_dtype(in["device"].device(device), in["dtype"].dtype(dtype));
  });
}

RushlightStatus rushlight_synchronize(const char* device) {
  const Arguments in(__func__);
  return guarded([&] { synchronize(in["device"].device(device)); });
}

RushlightStatus rushlight_memory_allocated(int64_t* result, const char* device) {
  const Arguments in(__func__);
  return guarded([&] {
    in["result"].target(result) = memory_stats(in["device"].device(device)).allocated_bytes;
  });
}

RushlightStatus rushlight_empty_cache(const char* device) {
  const Arguments in(__func__);
  return guarded([&] { empty_cache(in["device"].device(device)); });
}

RushlightStatus rushlight_get_num_threads(int32_t* result) {
  const Arguments in(__func__);
  return guarded([&] { in["result"].target(result) = get_num_threads(); });
}

RushlightStatus rushlight_set_num_threads(int32_t count) {
  return guarded([&] { set_num_threads(count); });
}

RushlightStatus rushlight_manual_seed(uint64_t seed) {
  return guarded([&] { manual_seed(seed); });
}

RushlightStatus rushlight_generator_create(RushlightGenerator** result, const char* device,
                                           uint64_t seed) {
  const Arguments in(__func__);
  return guarded([&] {
    RushlightGenerator*& place = in["result"].target(result);
    place = new RushlightGenerator{Generator(in["device"].device(device), seed)};
  });
}

void rushlight_generator_release(RushlightGenerator* generator) { delete generator; }
