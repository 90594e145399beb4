#include "core/package_folders.h"

#include <dlfcn.h>
#include <glob.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "core/fail.h"
#include "rushlight/package_folders.h"

namespace rushlight {
namespace {

constinit std::atomic<const std::vector<std::string>*> named_folders = nullptr;

}  // namespace

void detail::set_package_folders(std::vector<std::string> folders) {
  named_folders = new std::vector(std::move(folders));
}

std::vector<std::string> package_folders() {
  std::vector<std::string> folders;
  if (const std::vector<std::string>* named = named_folders) folders = *named;

  // A wheel has this library in rushlight/lib.
  if (Dl_info self{}; dladdr(&named_folders, &self) != 0 && self.dli_fname[0] == '/') {
    folders.push_back(
        std::filesystem::path(self.dli_fname).parent_path().parent_path().parent_path());
  }

  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const char* prefix = secure_getenv(variable);
    if (prefix == nullptr || *prefix == '\0') continue;
    glob_t matches{};
    if (glob(text("{}/lib/python3*/site-packages", prefix).c_str(), 0, nullptr, &matches) == 0) {
      folders.insert(folders.end(), matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    }
    globfree(&matches);
  }
  return folders;
}

}  // namespace rushlight
