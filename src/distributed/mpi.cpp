// The transport on MPI. The functions are those of the MPI 3.1 standard. Its handles and constants
// are in two binary interfaces, whose values are those in mpi.h of Open MPI 4.1 and of MPICH 5.0.

#include <sched.h>

#include <algorithm>
#include <type_traits>

#include "core/fail.h"
#include "distributed/mpi_library.h"
#include "distributed/transport.h"

namespace rushlight::distributed {
namespace {

/// A handle is the address of an object.
struct OpenMpiInterface {
  using Handle = void*;

  const MpiLibrary& library = MpiLibrary::get();
  Handle world = library.require("ompi_mpi_comm_world");
  Handle self = library.require("ompi_mpi_comm_self");
  Handle byte = library.require("ompi_mpi_byte");
  Handle no_info = library.require("ompi_mpi_info_null");
  Handle errors_return = library.require("ompi_mpi_errors_return");
  void* no_status = nullptr;
  int any_source = -1;
  int shared_memory = 0;
};

/// A handle is a number.
struct MpichInterface {
  using Handle = int;

  const MpiLibrary& library = MpiLibrary::get();
  Handle world = 0x44000000;
  Handle self = 0x44000001;
  Handle byte = 0x4c00010d;
  Handle no_info = 0x1c000000;
  Handle errors_return = 0x54000001;
  void* no_status = reinterpret_cast<void*>(1);
  int any_source = -2;
  int shared_memory = 1;
};

constexpr int kThreadMultiple = 3;

[[noreturn]] void fail_call(const char* name, int code) {
  char message[512] = {};  // MPICH's MPI_MAX_ERROR_STRING, which is the larger.
  int length = 0;
  reinterpret_cast<int (*)(int, char*, int*)>(MpiLibrary::get().require("MPI_Error_string"))(
      code, message, &length);
  fail("{} failed: {}", name, std::string_view(message));
}

/// One of MPI's functions. Calling it throws if it fails.
template <class... Parameters>
class Function {
 public:
  explicit Function(const char* name)
      : name_(name),
        address_(reinterpret_cast<int (*)(Parameters...)>(MpiLibrary::get().require(name))) {}

  void operator()(Parameters... arguments) const {
    if (const int code = address_(arguments...)) fail_call(name_, code);
  }

 private:
  const char* name_;
  int (*address_)(Parameters...);
};

template <class Interface>
class Mpi final : public Transport {
  using Handle = typename Interface::Handle;

 public:
  explicit Mpi(std::function<void()> before_finalize)
      : before_finalize_(std::move(before_finalize)) {
    start();
    // A communicator of our own keeps our messages apart from the program's.
    Function<Handle, Handle*>("MPI_Comm_dup")(abi_.world, &job_);
    Function<Handle, Handle>("MPI_Comm_set_errhandler")(job_, abi_.errors_return);
    comm_rank_(job_, &position_.rank);
    comm_size_(job_, &position_.size);
    survey_machine();
    watch_finalize();
  }

  Position position() const override { return position_; }
  int core_sharers() const override { return core_sharers_; }

  Request send(std::span<const std::byte> bytes, int rank, int tag) override {
    Handle request{};
    isend_(bytes.data(), static_cast<int>(bytes.size()), abi_.byte, rank, tag, job_, &request);
    return recast<Request>(request);
  }

  Request receive(std::span<std::byte> bytes, int rank, int tag) override {
    Handle request{};
    irecv_(bytes.data(), static_cast<int>(bytes.size()), abi_.byte,
           rank == kAnyRank ? abi_.any_source : rank, tag, job_, &request);
    return recast<Request>(request);
  }

  bool is_done(Request request) override {
    auto handle = recast<Handle>(request);
    int is_done = 0;
    test_(&handle, &is_done, abi_.no_status);
    return is_done != 0;
  }

  void cancel(Request request) override {
    auto handle = recast<Handle>(request);
    Function<Handle*>("MPI_Cancel")(&handle);
    Function<Handle*, void*>("MPI_Wait")(&handle, abi_.no_status);
  }

  void close() override {
    before_finalize_ = [] {};
    if (is_ours_) Function<>("MPI_Finalize")();
  }

 private:
  template <class To, class From>
  static To recast(From value) {
    if constexpr (std::is_pointer_v<Handle>) {
      return reinterpret_cast<To>(value);
    } else {
      return static_cast<To>(value);
    }
  }

  static int ask(const char* question) {
    int answer = 0;
    Function<int*>{question}(&answer);
    return answer;
  }

  void start() {
    if (ask("MPI_Finalized") != 0) fail("the program has finalized MPI, which cannot start again");
    is_ours_ = ask("MPI_Initialized") == 0;
    if (is_ours_) {
      // One thread of ours calls it, so any level serves. The highest lets the program call it too.
      int provided = 0;
      Function<int*, char***, int, int*>("MPI_Init_thread")(nullptr, nullptr, kThreadMultiple,
                                                            &provided);
    } else if (const int level = ask("MPI_Query_thread"); level < kThreadMultiple) {
      fail("the program started MPI at thread level {}; expected MPI_THREAD_MULTIPLE", level);
    }
  }

  void survey_machine() {
    Handle machine{};
    Function<Handle, int, int, Handle, Handle*>("MPI_Comm_split_type")(
        job_, abi_.shared_memory, position_.rank, abi_.no_info, &machine);
    comm_rank_(machine, &position_.local_rank);
    comm_size_(machine, &position_.local_size);

    cpu_set_t own{};
    sched_getaffinity(0, sizeof own, &own);
    std::vector<cpu_set_t> all(position_.local_size);
    Function<const void*, int, Handle, void*, int, Handle, Handle>("MPI_Allgather")(
        &own, sizeof own, abi_.byte, all.data(), sizeof own, abi_.byte, machine);
    const auto shares_a_core = [&](cpu_set_t other) {
      CPU_AND(&other, &other, &own);
      return CPU_COUNT(&other) > 0;
    };
    core_sharers_ = std::max<int>(1, std::ranges::count_if(all, shares_a_core));
    Function<Handle*>("MPI_Comm_free")(&machine);
  }

  /// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF (section 8.7.1).
  void watch_finalize() {
    using Delete = int (*)(Handle, int, void*, void*);
    using Copy = int (*)(Handle, int, void*, void*, void*, int*);
    const Copy never = [](Handle, int, void*, void*, void*, int* is_copied) {
      return *is_copied = 0;
    };
    const Delete tell = [](Handle, int, void* self, void*) {
      static_cast<Mpi*>(self)->before_finalize_();
      return 0;
    };
    int key = 0;
    Function<Copy, Delete, int*, void*>("MPI_Comm_create_keyval")(never, tell, &key, nullptr);
    Function<Handle, int, void*>("MPI_Comm_set_attr")(abi_.self, key, this);
  }

  const Interface abi_;
  const Function<Handle, int*> comm_rank_{"MPI_Comm_rank"};
  const Function<Handle, int*> comm_size_{"MPI_Comm_size"};
  const Function<const void*, int, Handle, int, int, Handle, Handle*> isend_{"MPI_Isend"};
  const Function<void*, int, Handle, int, int, Handle, Handle*> irecv_{"MPI_Irecv"};
  const Function<Handle*, int*, void*> test_{"MPI_Test"};

  std::function<void()> before_finalize_;
  bool is_ours_ = false;
  Handle job_{};
  Position position_;
  int core_sharers_ = 1;
};

}  // namespace

std::unique_ptr<Transport> connect_by_mpi(std::function<void()> before_finalize) {
  const MpiLibrary& library = MpiLibrary::get();
  if (library.is_open_mpi()) {
    return std::make_unique<Mpi<OpenMpiInterface>>(std::move(before_finalize));
  }
  // The handles of any other would be taken for addresses.
  if (library.find("MPIR_Dup_fn") == nullptr) {
    fail("the MPI library is {}; expected the binary interface of Open MPI or of MPICH",
         library.describe());
  }
  return std::make_unique<Mpi<MpichInterface>>(std::move(before_finalize));
}

}  // namespace rushlight::distributed
