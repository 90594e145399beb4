// The contract of gpu/runtime.h on each GPU, with kernels written by hand.

#include "gpu/runtime.h"

#include <gtest/gtest.h>

#include <chrono>
#include <thread>
#include <vector>

#include "core/fail.h"
#include "gpu/backend.h"

namespace rushlight::gpu {
namespace {

/// Device memory straight from the runtime.
class Segment {
 public:
  Segment(Runtime& runtime, std::size_t bytes)
      : runtime_(runtime), bytes_(bytes), data_(runtime.acquire(bytes)) {}
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment() { runtime_.release(data_, bytes_); }

  std::byte* data() const { return data_; }

 private:
  Runtime& runtime_;
  std::size_t bytes_;
  std::byte* data_;
};

/// *word = *word * 3 + term, which shows the order of launches as well as their number.
struct Step {
  std::byte* word;
  std::uint64_t term;
};

class RuntimeTest : public testing::TestWithParam<DeviceType> {
 protected:
  void SetUp() override {
    if (!is_available(GetParam())) GTEST_SKIP() << unavailable_reason(GetParam());
  }

  static Runtime& runtime() {
    return static_cast<GpuBackend&>(backend_for({GetParam(), 0})).runtime();
  }

  /// A kernel of one thread, which sees a step as `words`, `term` and the `last` word after them.
  static std::unique_ptr<Kernel> load(const char* statement, bool indirect = false) {
    const char* cuda = R"(
      struct Step {{ unsigned* word; unsigned term; unsigned rest[{2}]; }};
      extern "C" __global__ void kernel_main({0} step) {{
        unsigned* words = ({1}).word;
        const unsigned term = ({1}).term, last = ({1}).rest[{2} - 1];
        {3}
      }})";
    const char* glsl = R"(#version 450
      #extension GL_EXT_buffer_reference : require
      layout(local_size_x = 1) in;
      layout(buffer_reference, buffer_reference_align = {4}) buffer Words {{ uint at[]; }};
      layout(buffer_reference) buffer Step {{ Words word; uint term; uint rest[{2}]; }};
      layout(push_constant) uniform Arguments {{ {0} }};
      #define words {1}word.at
      void main() {{
        const uint given = {1}term, last = {1}rest[{2} - 1];
        #define term given
        {3}
      }})";
    const int rest = indirect ? kLongWords : 1;
    // glslang loads a pointer with the alignment of what it points to.
    const int alignment = indirect ? 8 : 4;
    const std::string source =
        GetParam() == kCUDA
            ? text(fmt::runtime(cuda), indirect ? "const Step*" : "Step",
                   indirect ? "*step" : "step", rest, statement)
            : text(fmt::runtime(glsl),
                   indirect ? "Step block;" : "Words word; uint term; uint rest[1];",
                   indirect ? "block." : "", rest, statement, alignment);
    return runtime().load({.text = source, .group_size = 1});
  }

  template <class Arguments>
  static void launch(const Kernel& kernel, const Arguments& arguments, StreamId stream = 0) {
    runtime().launch(kernel, {1, 1, 1}, std::as_bytes(std::span(&arguments, 1)), stream);
  }

  static void write(std::byte* word, std::uint32_t value, StreamId stream = 0) {
    runtime().upload(word, reinterpret_cast<const std::byte*>(&value), sizeof(value), stream);
  }

  static std::uint32_t read(const std::byte* word, StreamId stream = 0) {
    std::uint32_t value = 0;
    runtime().download(reinterpret_cast<std::byte*>(&value), word, sizeof(value), stream);
    return value;
  }

  static constexpr int kLongWords = 1501;
  static constexpr const char* kStep = "words[0] = words[0] * 3u + term;";
};

TEST_P(RuntimeTest, CopiesAnySizeAtAnyOffsetAndTouchesNothingElse) {
  constexpr std::size_t kBytes = 14 << 20;
  const Segment segment(runtime(), kBytes);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(segment.data()) % CachingAllocator::kAlignment, 0);
  std::vector<std::byte> expected(kBytes);
  runtime().upload(segment.data(), expected.data(), kBytes, 0);

  std::size_t offset = 1;
  for (const std::size_t size : {13'000'001, 4 << 20, 65'537, 65'536, 4099, 3, 1, 0}) {
    offset += 5;
    std::vector<std::byte> sent(size);
    for (std::size_t i = 0; i < size; ++i)
      sent[i] = expected[offset + i] = std::byte(i % 251 + offset);
    runtime().upload(segment.data() + offset, sent.data(), size, 0);
    std::vector<std::byte> received(size);
    sent.swap(received);
    runtime().download(sent.data(), segment.data() + offset, size, 0);
    EXPECT_TRUE(sent == received) << size;
  }
  std::vector<std::byte> whole(kBytes);
  runtime().download(whole.data(), segment.data(), kBytes, 0);
  EXPECT_TRUE(whole == expected);
}

TEST_P(RuntimeTest, RunsLaunchesAndUploadsInOrderAcrossManyBatches) {
  const auto kernel = load("words[0] = words[0] * 3u + term + words[1];");
  const Segment segment(runtime(), 256);
  const std::int64_t handles = runtime().live_handles();
  std::uint32_t expected = 0;
  write(segment.data(), 0);
  for (std::uint32_t i = 0; i < 5000; ++i) {
    write(segment.data() + 4, i * i);
    launch(*kernel, Step{segment.data(), i});
    expected = expected * 3 + i + i * i;
  }
  EXPECT_EQ(read(segment.data()), expected);
  EXPECT_EQ(runtime().live_handles(), handles);
}

TEST_P(RuntimeTest, PassesLongArgumentsByAddress) {
  struct LongStep {
    std::byte* word;
    std::uint32_t term;
    std::uint32_t rest[kLongWords];
  };
  ASSERT_GT(sizeof(LongStep), runtime().limits().max_argument_bytes);
  const auto kernel = load("words[0] = words[0] * 3u + term + last;", true);
  const Segment segment(runtime(), 256);
  std::uint32_t expected = 0;
  write(segment.data(), 0);
  LongStep step{segment.data(), 0, {}};
  for (step.term = 0; step.term < 1500; ++step.term) {
    step.rest[kLongWords - 1] = 7 * step.term;
    launch(*kernel, step);
    expected = expected * 3 + 8 * step.term;
  }
  EXPECT_EQ(read(segment.data()), expected);
}

TEST_P(RuntimeTest, KeepsEachThreadsWorkInOrder) {
  const auto kernel = load(kStep);
  const Segment segment(runtime(), 256);
  std::vector<std::jthread> threads(6);
  for (int index = 0; index < std::ssize(threads); ++index) {
    threads[index] = std::jthread([&, index] {
      std::byte* word = segment.data() + 4 * index;
      const auto stream = static_cast<StreamId>(index % 3);
      std::uint32_t expected = index;
      write(word, expected, stream);
      for (std::uint32_t i = 0; i < 600; ++i) {
        launch(*kernel, Step{word, i}, stream);
        expected = expected * 3 + i;
        if (i % 97 == 17) {
          EXPECT_EQ(read(word, stream), expected);
        }
      }
    });
  }
}

TEST_P(RuntimeTest, ReusedSignalsStartAtZero) {
  const auto kernel = load(kStep);
  for (std::uint32_t term = 1; term < 20; ++term) {
    const auto signal = runtime().make_signal();
    launch(*kernel, Step{signal->device_address(), term});
    if (term % 2 == 1) continue;  // Dropped with its kernel still queued.
    runtime().wait(0);
    EXPECT_EQ(signal->value(), term);
  }
}

TEST_P(RuntimeTest, RunsWorkThatNobodyWaitsFor) {
  const auto kernel = load(kStep);
  const auto signal = runtime().make_signal();
  for (int i = 0; i < 3; ++i) launch(*kernel, Step{signal->device_address(), 1});
  for (int looks = 0; looks < 6000 && signal->value() != 13; ++looks) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  EXPECT_EQ(signal->value(), 13);
}

TEST_P(RuntimeTest, RefusesAGridBeyondTheLimits) {
  const std::array arguments = {Step()};
  const Grid grid = {1, runtime().limits().max_groups[1] + 1, 1};
  EXPECT_THROW(runtime().launch(*load(""), grid, std::as_bytes(std::span(arguments)), 0), Error);
}

TEST_P(RuntimeTest, ReportsTheCompilersLog) {
  try {
    load("words[0] = undeclared_name;");
    FAIL();
  } catch (const DeviceError& error) {
    EXPECT_NE(std::string(error.what()).find("undeclared_name"), std::string::npos);
  }
}

INSTANTIATE_TEST_SUITE_P(Gpu, RuntimeTest, testing::Values(kCUDA, kVulkan),
                         [](const auto& row) { return std::string(to_string(row.param)); });

}  // namespace
}  // namespace rushlight::gpu
