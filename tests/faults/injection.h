#pragma once

// Makes the library's requests fail. The seams in this folder stand between it and the system.

#include <atomic>
#include <cstdint>
#include <functional>

namespace rushlight::faults {

/// Kinds of request, to be joined with `|`.
enum Requests : unsigned {
  /// `operator new` and `aligned_alloc`, in any thread, but not for drivers and their compilers.
  kHeap = 1,
  /// What a caching allocator is asked for.
  kBlock = 2,
  /// Pages of the system, and a driver's memory and objects.
  kSegment = 4,
  kCompilation = 8,
  kFileRead = 16,
  /// Also creating, renaming and flushing.
  kFileWrite = 32,
  kFile = kFileRead | kFileWrite,
  kThread = 64,
  /// A submission or a wait. If it fails, the device is lost for good.
  kDeviceWork = 128,
};

/// Tells apart the places in the program that make requests.
using Place = std::uintptr_t;

struct Request {
  Requests kind;
  Place place;
};

/// While it lives, `choose` decides about each request of these kinds, one at a time.
class Injection {
 public:
  Injection(unsigned kinds, std::function<bool(Request)> choose);
  Injection(const Injection&) = delete;
  Injection& operator=(const Injection&) = delete;
  ~Injection();
};

/// Whether this request is to fail. The place is taken from `origin` and the depth of the stack.
bool is_refused(Requests kind, const void* origin);
/// The origin that a variable stands for, such as the one that holds a driver's function.
const void* origin_of(const auto& variable) { return static_cast<const void*>(&variable); }

/// The calling thread's requests neither fail nor count while this is above zero.
inline constinit thread_local int exemptions = 0;

struct Exempt {
  Exempt() { ++exemptions; }
  Exempt(const Exempt&) = delete;
  Exempt& operator=(const Exempt&) = delete;
  ~Exempt() { --exemptions; }
};

/// What the library has been given and has not given back.
struct Holdings {
  std::atomic<std::int64_t> heap_blocks;
  std::atomic<std::int64_t> heap_bytes;
  std::atomic<std::int64_t> mapped_bytes;
  std::atomic<std::int64_t> driver_objects;
};
inline constinit Holdings holdings = {};

/// It makes the compilation of each kernel a place of its own.
inline constinit std::atomic<Place> live_kernels = 0;

}  // namespace rushlight::faults
