#include "cpu/blas.h"

#include <atomic>
#include <chrono>
#include <thread>
#include <tuple>

#include "core/fork_delay.h"
#include "cpu/openblas_memory.h"
#include "cpu/threads.h"

using rushlight::cpu::Blas;

#pragma GCC visibility push(default)
extern "C" {

Blas<float>::Gemm sgemm_;
Blas<float>::Gemv sgemv_;
Blas<float>::Getrf sgetrf_;
Blas<float>::Getrs sgetrs_;
Blas<double>::Gemm dgemm_;
Blas<double>::Gemv dgemv_;
Blas<double>::Getrf dgetrf_;
Blas<double>::Getrs dgetrs_;
Blas<std::complex<float>>::Gemm cgemm_;
Blas<std::complex<float>>::Gemv cgemv_;
Blas<std::complex<float>>::Getrf cgetrf_;
Blas<std::complex<float>>::Getrs cgetrs_;
Blas<std::complex<double>>::Gemm zgemm_;
Blas<std::complex<double>>::Gemv zgemv_;
Blas<std::complex<double>>::Getrf zgetrf_;
Blas<std::complex<double>>::Getrs zgetrs_;
}
#pragma GCC visibility pop

namespace rushlight::cpu {
namespace {

/// Keeps the BLAS to the threads that call it.
class SerialBlas {
 public:
  SerialBlas() { set_blas_threads(1); }
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
  ~SerialBlas() { set_blas_threads(thread_count()); }
};

void pause_briefly() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

/// A place among the threads that are inside the BLAS. OpenBLAS lends each a buffer from a fixed
/// table, which has room for at least 50, and ends the process if that runs out.
///
/// It also ends its threads at a fork even if they are at work for another caller, which then never
/// returns. So whoever shares out the work has a `ForkDelay`.
class Admission {
 public:
  Admission() {
    for (int others = callers_;; others = callers_) {
      if (others >= kMaxCallers || !has_blas_buffers(others + 1)) {
        pause_briefly();
      } else if (callers_.compare_exchange_weak(others, others + 1)) {
        return;
      }
    }
  }
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;
  ~Admission() { --callers_; }

 private:
  static constexpr int kMaxCallers = 48;
  static inline std::atomic<int> callers_ = 0;

  ForkDelay::Part part_;
};

}  // namespace

template <class T>
const Blas<T>& blas() {
  static constexpr auto kRoutines = std::get<Blas<T>>(std::tuple{
      Blas<float>{sgemm_, sgemv_, sgetrf_, sgetrs_}, Blas<double>{dgemm_, dgemv_, dgetrf_, dgetrs_},
      Blas<std::complex<float>>{cgemm_, cgemv_, cgetrf_, cgetrs_},
      Blas<std::complex<double>>{zgemm_, zgemv_, zgetrf_, zgetrs_}});
  return kRoutines;
}

template const Blas<float>& blas();
template const Blas<double>& blas();
template const Blas<std::complex<float>>& blas();
template const Blas<std::complex<double>>& blas();

void for_blas_ranges(std::int64_t batch, double multiplications,
                     FunctionRef<void(std::int64_t, std::int64_t)> body) {
  constexpr double kGrain = 2e5;
  constexpr double kCallOverhead = 2e3;
  const auto admitted = [&](std::int64_t begin, std::int64_t end) {
    const Admission admission;
    body(begin, end);
  };
  const ForkDelay delay;
  revive_blas_threads();
  const int threads = thread_count();
  const bool members_balance = batch % threads == 0 || batch >= 4 * threads;
  if (members_balance || multiplications < kGrain || !can_share_blas_call()) {
    const SerialBlas serial;
    const auto grain = static_cast<std::int64_t>(kGrain / (multiplications + kCallOverhead));
    parallel_for(batch, grain + 1, admitted);
  } else {
    set_blas_threads(threads);
    admitted(0, batch);
  }
}

void for_blas_pieces(std::int64_t count, FunctionRef<void(std::int64_t)> body) {
  const ForkDelay delay;
  revive_blas_threads();
  const SerialBlas serial;
  parallel_for(count, 1, [&](std::int64_t begin, std::int64_t end) {
    const Admission admission;
    for (std::int64_t piece = begin; piece < end; ++piece) body(piece);
  });
}

}  // namespace rushlight::cpu
