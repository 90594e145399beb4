#include "profiler/collector.h"

#include <algorithm>
#include <string_view>

namespace rushlight::profiler {
namespace {

/// The schema's operators get PyTorch's names, by which scripts look for them.
std::string name_of(const OperatorInfo& info) {
  std::string name = info.name;
  if (name.starts_with("compiled.") || info.overload == std::string_view("elementwise"))
    return name;
  std::ranges::replace(name, '.', '_');
  return "aten::" + name;
}

std::vector<std::vector<std::int64_t>> shapes_of(const Call& call) {
  std::vector<std::vector<std::int64_t>> shapes;
  for (std::size_t position = 0; position < call.info.parameters.size(); ++position) {
    const TensorList tensors = call.tensors(position);
    if (tensors.empty()) shapes.emplace_back();
    for (const Tensor& tensor : tensors) {
      shapes.push_back((tensor.defined() ? tensor.sizes() : IntArrayRef()).vec());
    }
  }
  return shapes;
}

/// Completes entries that have their time on the host, and their own memory and time on devices.
void add_up(std::vector<Entry>& calls) {
  // A call comes after the one around it.
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    call->self_cpu_time_total = std::max(call->self_cpu_time_total + call->cpu_time_total, 0.0);
    call->device_time_total += call->self_device_time_total;
    call->cpu_memory_usage += call->self_cpu_memory_usage;
    call->device_memory_usage += call->self_device_memory_usage;
    if (!call->parent) continue;
    Entry& parent = calls[*call->parent];
    parent.self_cpu_time_total -= call->cpu_time_total;
    parent.device_time_total += call->device_time_total;
    parent.cpu_memory_usage += call->cpu_memory_usage;
    parent.device_memory_usage += call->device_memory_usage;
  }
}

}  // namespace

double Collector::now() const {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start_)
      .count();
}

bool Collector::has_room() { return ++records_ <= options_.max_records; }

template <class Step>
void Collector::attempt(const Step& step) noexcept {
  try {
    step();
  } catch (...) {
    if (!error_) error_ = std::current_exception();
  }
}

std::optional<std::size_t> Collector::open(std::string name) {
  if (!has_room()) return std::nullopt;
  Entry& entry = report_.calls.emplace_back(Entry{std::move(name)});
  if (!open_.empty()) entry.parent = open_.back();
  open_.push_back(report_.calls.size() - 1);
  entry.start = now();
  return open_.back();
}

std::optional<std::size_t> Collector::open(const Call& call) {
  std::optional<std::size_t> position;
  attempt([&] {
    std::string name = name_of(call.info);
    // One overload that hands over to another is one call.
    if (!open_.empty() && report_.calls[open_.back()].name == name) return;
    position = open(std::move(name));
    if (position && options_.record_shapes) report_.calls[*position].input_shapes = shapes_of(call);
  });
  return position;
}

void Collector::close(std::size_t call) noexcept {
  if (!std::ranges::binary_search(open_, call)) return;
  const double end = now();
  for (; !open_.empty() && open_.back() >= call; open_.pop_back()) {
    Entry& entry = report_.calls[open_.back()];
    entry.cpu_time_total = end - entry.start;
  }
}

void Collector::memory_changed(Device device, std::int64_t bytes) noexcept {
  if (!options_.profile_memory || bytes == 0) return;
  if (!open_.empty()) {
    Entry& entry = report_.calls[open_.back()];
    (device.is_cpu() ? entry.self_cpu_memory_usage : entry.self_device_memory_usage) += bytes;
    if (!device.is_cpu()) entry.gpu = device;
  }
  if (has_room()) attempt([&] { report_.memory.push_back({now(), device, bytes}); });
}

void Collector::before_work(Device device, const char* kind) noexcept {
  if (!options_.device_times || error_) return;
  attempt([&] {
    if (open_.empty()) stray_work_ = open(std::string(kind));
    if (has_room()) timer_.begin({kind, open_.back(), device, current_stream(device), now()});
  });
}

void Collector::after_work() noexcept {
  attempt([&] { timer_.end(); });
  if (const auto call = std::exchange(stray_work_, std::nullopt)) close(*call);
}

Report Collector::finish() {
  if (!open_.empty()) close(open_.front());
  if (error_) std::rethrow_exception(error_);
  report_.device_work = timer_.finish([&] { return now(); });
  for (const DeviceWork& work : report_.device_work) {
    report_.calls[work.call].self_device_time_total += work.duration;
    report_.calls[work.call].gpu = work.device;
  }
  add_up(report_.calls);
  report_.dropped = std::max<std::int64_t>(records_ - options_.max_records, 0);
  return std::move(report_);
}

}  // namespace rushlight::profiler
