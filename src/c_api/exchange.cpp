// DLPack and files.

#include "c_api/arguments.h"
#include "c_api/status.h"
#include "rushlight/c_api.h"
#include "rushlight/dlpack.h"
#include "rushlight/files.h"

using namespace rushlight;
using namespace rushlight::c_api;

RushlightStatus rushlight_to_dlpack(DLManagedTensorVersioned** result, RushlightTensor* self) {
  const Arguments in(__func__);
  return guarded([&] {
    DLManagedTensorVersioned*& place = in["result"].target(result);
    place = toDLPackVersioned(in["self"].tensor(self));
  });
}

RushlightStatus rushlight_from_dlpack(RushlightTensor** result, DLManagedTensorVersioned* source) {
  const Arguments in(__func__);
  return guarded([&] {
    Result taken(in["result"].target(result));
    taken = fromDLPackVersioned(&in["source"].target(source));
  });
}

RushlightStatus rushlight_load(RushlightTensor** result, const char* path) {
  const Arguments in(__func__);
  return guarded(
      [&] { Result(in["result"].target(result)) = load(std::string(in["path"].text(path))); });
}

RushlightStatus rushlight_save(RushlightTensor* self, const char* path) {
  const Arguments in(__func__);
  return guarded([&] { save(in["self"].tensor(self), std::string(in["path"].text(path))); });
}

RushlightStatus rushlight_load_dict(RushlightTensorList** result, const char* path) {
  const Arguments in(__func__);
  return guarded([&] {
    RushlightTensorList*& place = in["result"].target(result);
    const TensorDict loaded = load_dict(std::string(in["path"].text(path)));
    place = new RushlightTensorList{loaded.values(), loaded.keys()};
  });
}

RushlightStatus rushlight_save_dict(const char* const* names, RushlightTensor* const* tensors,
                                    size_t count, const char* path) {
  const Arguments in(__func__);
  return guarded([&] {
    const std::vector<Tensor> values = in["tensors"].tensors(tensors, count);
    TensorDict named;
    for (const char* name : in["names"].array(names, count)) {
      named.insert(std::string(in["names"].text(name)), values[named.size()]);
    }
    save(named, std::string(in["path"].text(path)));
  });
}
