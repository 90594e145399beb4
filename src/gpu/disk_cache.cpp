#include "gpu/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <climits>
#include <ctime>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "core/file_size_limit.h"
#include "gpu/process.h"

namespace rushlight::gpu {
namespace {

constexpr std::uint32_t kDefaultMebibytes = 256;
/// Ends the name of every file of ours, finished or not. No other file is ever removed.
constexpr std::string_view kSuffix = ".kernel";
constexpr std::string_view kDraftPrefix = "draft-";
constexpr std::size_t kDigestLength = 16;
/// Trimming leaves one part in this many free, so that it need not follow every write.
constexpr std::int64_t kSlack = 8;

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

 private:
  int number_;
};

/// 64-bit FNV-1a in hexadecimal. It need not resist collisions, since a file holds its whole key.
std::string digest(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return text("{:016x}", hash);
}

/// A file is this heading, the compiled kernel, and the digest of that kernel.
std::string heading_for(const CacheKey& key) {
  std::string heading = "rushlight kernel 1\n";
  for (const std::string_view part : {key.compiler, key.options, key.device, key.source}) {
    heading += text("{}\n{}\n", part.size(), part);
  }
  return heading;
}

/// The file's status, if it is this user's and nobody else may write to it.
std::optional<struct stat> private_status(const Descriptor& file) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || status.st_uid != geteuid()) return std::nullopt;
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) return std::nullopt;
  return status;
}

/// Makes the folder and its parents where they are missing. Those may be links, but not the folder
/// itself: in a shared parent, another user could point it at any folder of this one's.
Descriptor open_folder(const std::string& path) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string part = path.substr(0, end);
    // The umask may have taken the owner's own rights.
    if (mkdir(part.c_str(), S_IRWXU) == 0)
      fchmodat(AT_FDCWD, part.c_str(), S_IRWXU, AT_SYMLINK_NOFOLLOW);
  }
  return Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

Descriptor open_for_reading(int folder, const char* name) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  return Descriptor(
      openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

std::optional<std::string> read_kernel(int folder, const std::string& name,
                                       std::string_view heading, std::int64_t capacity) {
  const Descriptor file = open_for_reading(folder, name.c_str());
  const auto status = private_status(file);
  if (!status || !S_ISREG(status->st_mode) || status->st_size > capacity) return std::nullopt;

  std::string content(static_cast<std::size_t>(status->st_size), '\0');
  if (read(file.get(), content.data(), content.size()) != status->st_size) return std::nullopt;
  if (content.size() < heading.size() + kDigestLength || !content.starts_with(heading)) {
    return std::nullopt;
  }
  std::string kernel =
      content.substr(heading.size(), content.size() - heading.size() - kDigestLength);
  if (!content.ends_with(digest(kernel))) return std::nullopt;
  futimens(file.get(), nullptr);  // Marks it as recently used.
  return kernel;
}

bool replace(int folder, const std::string& draft, const std::string& name) {
  const auto rename = [&] { return renameat(folder, draft.c_str(), folder, name.c_str()) == 0; };
  // An empty folder in the file's place makes way too.
  return rename() || (unlinkat(folder, name.c_str(), AT_REMOVEDIR) == 0 && rename());
}

/// Readers see the old file or the new one. What a power cut leaves of it fails its digest.
void write_atomically(int folder, const std::string& name, std::string_view content) {
  if (!is_allowed_file_size(content.size())) return;
  // Containers that share the folder have threads of the same numbers.
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  const std::string draft = text("{}{}-{}-{}", kDraftPrefix, gettid(), now, name);
  constexpr mode_t kMode = S_IRUSR | S_IWUSR;
  const Descriptor file(
      openat(folder, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kMode));
  if (file.get() < 0) return;
  fchmod(file.get(), kMode);
  flock(file.get(), LOCK_EX | LOCK_NB);  // See `is_abandoned`.
  const bool done = write(file.get(), content.data(), content.size()) == std::ssize(content) &&
                    replace(folder, draft, name);
  if (!done) unlinkat(folder, draft.c_str(), 0);
}

struct StoredFile {
  std::string name;
  std::int64_t bytes;
  std::pair<std::int64_t, std::int64_t> last_use;
};

std::vector<StoredFile> list_files(int folder) {
  struct Close {
    void operator()(DIR* listing) const noexcept { closedir(listing); }
  };
  const int own = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (own < 0) return {};
  const std::unique_ptr<DIR, Close> listing(fdopendir(own));
  if (!listing) {
    close(own);
    return {};
  }
  std::vector<StoredFile> files;
  while (const dirent* entry = readdir(listing.get())) {  // NOLINT(concurrency-mt-unsafe)
    struct stat status{};
    if (std::string_view(entry->d_name).ends_with(kSuffix) &&
        fstatat(dirfd(listing.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
      files.push_back(
          {entry->d_name, status.st_size, {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}});
    }
  }
  return files;
}

/// Whether it is the draft of a process that was killed. A writer locks its draft before the first
/// byte, and the lock ends with the process.
bool is_abandoned(int folder, const StoredFile& file) {
  constexpr std::int64_t kLongestWriteSeconds = 600;
  if (!file.name.starts_with(kDraftPrefix)) return false;
  if (std::time(nullptr) - file.last_use.first > kLongestWriteSeconds) return true;
  return file.bytes > 0 &&
         flock(open_for_reading(folder, file.name.c_str()).get(), LOCK_SH | LOCK_NB) == 0;
}

/// Keeps the most recently used files, up to `limit` bytes.
void trim(int folder, std::int64_t limit) {
  std::vector<StoredFile> files = list_files(folder);
  std::ranges::sort(files, std::greater(), &StoredFile::last_use);
  std::int64_t total = 0;
  for (const StoredFile& file : files) {
    const bool is_useless = is_abandoned(folder, file);
    if (!is_useless) total += file.bytes;
    if (is_useless || total > limit) unlinkat(folder, file.name.c_str(), 0);
  }
}

/// Accounts without a home have one like /nonexistent, which root could create. Under sudo it may
/// be another user's, who would be locked out of the folders made there.
bool is_own_home(const std::string& home) {
  struct stat status{};
  return home.starts_with('/') && stat(home.c_str(), &status) == 0 &&
         (status.st_uid == geteuid() || geteuid() != 0);
}

std::string user_folder() {
  const std::string_view chosen = environment("RUSHLIGHT_CACHE_DIR");
  if (chosen.starts_with('/')) return text("{}/kernels", chosen);
  if (!chosen.empty()) {
    // The process may move to another folder later.
    char here[PATH_MAX];
    return getcwd(here, sizeof(here)) != nullptr ? text("{}/{}/kernels", here, chosen) : "";
  }
  // The XDG specification says to ignore a relative path.
  const std::string_view caches = environment("XDG_CACHE_HOME");
  if (caches.starts_with('/')) return text("{}/rushlight/kernels", caches);
  const std::string home(environment("HOME"));
  return is_own_home(home) ? text("{}/.cache/rushlight/kernels", home) : "";
}

std::int64_t user_capacity() {
  const std::string setting(environment("RUSHLIGHT_CACHE_MB"));
  const char* const end = setting.data() + setting.size();
  std::uint32_t mebibytes = kDefaultMebibytes;
  const auto [stop, error] = std::from_chars(setting.data(), end, mebibytes);
  if (!setting.empty() && (error != std::errc() || stop != end)) {
    fail<ValueError>("RUSHLIGHT_CACHE_MB is '{}'; expected a whole number of mebibytes", setting);
  }
  return std::int64_t{mebibytes} << 20;
}

}  // namespace

DiskCache::DiskCache(std::string folder, std::int64_t capacity)
    : folder_(std::move(folder)), capacity_(capacity) {}

DiskCache& DiskCache::of_user() {
  // Never destroyed: another thread may be compiling when the process exits.
  static auto& cache = *new DiskCache(user_folder(), user_capacity());
  return cache;
}

std::string DiskCache::find_or_compile(const CacheKey& key, FunctionRef<std::string()> compile) {
  if (folder_.empty() || capacity_ == 0) return compile();
  const Descriptor folder = open_folder(folder_);
  if (!private_status(folder)) return compile();

  const std::string heading = heading_for(key);
  const std::string name = digest(heading).append(kSuffix);
  if (auto stored = read_kernel(folder.get(), name, heading, capacity_)) return *std::move(stored);

  std::string kernel = compile();
  const std::string content = heading + kernel + digest(kernel);
  const std::int64_t limit = capacity_ - capacity_ / kSlack;
  if (std::ssize(content) > limit) return kernel;
  write_atomically(folder.get(), name, content);
  if (due_for_trimming(std::ssize(content))) trim(folder.get(), limit);
  return kernel;
}

bool DiskCache::due_for_trimming(std::int64_t bytes) {
  if (allowance_.fetch_sub(bytes) >= bytes) return false;
  allowance_ = capacity_ / kSlack;
  return true;
}

}  // namespace rushlight::gpu
