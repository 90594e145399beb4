#include <algorithm>
#include <cctype>
#include <cmath>
#include <functional>
#include <map>

#include "core/escaping.h"
#include "core/fail.h"
#include "profiler/shapes_text.h"

namespace rushlight::profiler {
namespace {

using Measure = double (*)(const Entry&);

template <auto kField>
double sum_of(const Entry& entry) {
  return static_cast<double>(entry.*kField);
}
template <auto kField>
double mean_of(const Entry& entry) {
  return entry.count == 0 ? 0 : entry.*kField / static_cast<double>(entry.count);
}

constexpr std::pair<std::string_view, Measure> kSortKeys[] = {
    {"count", sum_of<&Entry::count>},
    {"cpu_time", mean_of<&Entry::cpu_time_total>},
    {"cpu_time_total", sum_of<&Entry::cpu_time_total>},
    {"self_cpu_time_total", sum_of<&Entry::self_cpu_time_total>},
    {"device_time", mean_of<&Entry::device_time_total>},
    {"device_time_total", sum_of<&Entry::device_time_total>},
    {"self_device_time_total", sum_of<&Entry::self_device_time_total>},
    {"cpu_memory_usage", sum_of<&Entry::cpu_memory_usage>},
    {"self_cpu_memory_usage", sum_of<&Entry::self_cpu_memory_usage>},
    {"device_memory_usage", sum_of<&Entry::device_memory_usage>},
    {"self_device_memory_usage", sum_of<&Entry::self_device_memory_usage>},
};

Measure measure_named(const std::string& given) {
  std::string name = given;
  for (const std::string_view gpu : {"cuda", "vulkan"}) {
    if (const auto at = name.find(gpu); at != std::string::npos)
      name.replace(at, gpu.size(), "device");
  }
  std::string choices;
  for (const auto& [key, measure] : kSortKeys) {
    if (key == name) return measure;
    choices += text("{}{}", choices.empty() ? "" : ", ", key);
  }
  fail<ValueError>("table: sort_by is '{}'; expected one of {}", given, choices);
}

void add(Entry& sum, const Entry& entry) {
  sum.count += entry.count;
  sum.cpu_time_total += entry.cpu_time_total;
  sum.self_cpu_time_total += entry.self_cpu_time_total;
  sum.device_time_total += entry.device_time_total;
  sum.self_device_time_total += entry.self_device_time_total;
  sum.cpu_memory_usage += entry.cpu_memory_usage;
  sum.self_cpu_memory_usage += entry.self_cpu_memory_usage;
  sum.device_memory_usage += entry.device_memory_usage;
  sum.self_device_memory_usage += entry.self_device_memory_usage;
  if (entry.gpu) sum.gpu = entry.gpu;
}

std::string time_text(double microseconds) {
  if (microseconds >= 1e6) return text("{:.3f}s", microseconds / 1e6);
  if (microseconds >= 1e3) return text("{:.3f}ms", microseconds / 1e3);
  return text("{:.3f}us", microseconds);
}

std::string memory_text(double bytes) {
  for (const auto& [power, unit] :
       {std::pair(30, "GB"), std::pair(20, "MB"), std::pair(10, "KB")}) {
    const double count = std::ldexp(bytes, -power);
    if (std::abs(count) >= 1) return text("{:.2f} {}", count, unit);
  }
  return text("{:.0f} B", bytes);
}

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; }
std::size_t width_of(const std::string& utf8) {
  return std::ranges::count_if(utf8, starts_character);
}

std::string shortened(std::string utf8, std::size_t width) {
  if (width_of(utf8) <= width) return utf8;
  std::size_t end = 0;
  for (std::size_t kept = 0; kept + 3 < width; ++kept) {
    end = std::find_if(utf8.begin() + end + 1, utf8.end(), starts_character) - utf8.begin();
  }
  return utf8.substr(0, end) + "...";
}

/// "CUDA", "VULKAN", or "GPU" for both.
std::string gpu_title(ArrayRef<Entry> entries) {
  std::optional<DeviceType> type;
  for (const Entry& entry : entries) {
    if (!entry.gpu) continue;
    if (type && type != entry.gpu->type()) return "GPU";
    type = entry.gpu->type();
  }
  std::string title(type ? to_string(*type) : "gpu");
  for (char& letter : title) letter = static_cast<char>(std::toupper(letter));
  return title;
}

/// Is filled column by column.
class Grid {
 public:
  explicit Grid(std::vector<const Entry*> rows)
      : rows_(std::move(rows)), lines_(1 + rows_.size()) {}

  void add_column(const std::string& title, const std::function<std::string(const Entry&)>& cell) {
    std::vector<std::string> cells = {title};
    for (const Entry* row : rows_) cells.push_back(cell(*row));
    const std::size_t width = width_of(std::ranges::max(cells, {}, width_of));
    const bool is_first = rule_.empty();
    rule_ += (is_first ? "" : "  ") + std::string(width, '-');
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(width - width_of(cells[i]), ' ');
      lines_[i] += is_first ? cells[i] + padding : "  " + padding + cells[i];
    }
  }
  void add_column(const std::string& title, Measure measure, std::string (*format)(double)) {
    add_column(title, [&](const Entry& entry) { return format(measure(entry)); });
  }
  void add_share(const std::string& title, Measure measure, double whole) {
    add_column(title, [&](const Entry& entry) {
      return text("{:.2f}%", whole > 0 ? 100 * measure(entry) / whole : 0.0);
    });
  }

  std::string str() const {
    std::string all = text("{0}\n{1}\n{0}\n", rule_, lines_[0]);
    for (std::size_t i = 1; i < lines_.size(); ++i) all += lines_[i] + '\n';
    return all + rule_ + '\n';
  }

 private:
  std::vector<const Entry*> rows_;
  std::vector<std::string> lines_;
  std::string rule_;
};

std::vector<const Entry*> shown_rows(ArrayRef<Entry> entries, const TableOptions& options) {
  std::vector<const Entry*> rows;
  for (const Entry& entry : entries) rows.push_back(&entry);
  if (!options.sort_by.empty()) {
    const Measure measure = measure_named(options.sort_by);
    std::ranges::stable_sort(rows, std::greater(), [&](const Entry* row) { return measure(*row); });
  }
  if (options.row_limit >= 0 && options.row_limit < std::ssize(rows))
    rows.resize(options.row_limit);
  return rows;
}

}  // namespace

std::vector<Entry> key_averages(ArrayRef<Entry> entries, bool group_by_input_shape) {
  std::vector<Entry> sums;
  std::map<std::pair<std::string_view, decltype(Entry::input_shapes)>, std::size_t> positions;
  for (const Entry& entry : entries) {
    const auto shapes = group_by_input_shape ? entry.input_shapes : decltype(entry.input_shapes)();
    const auto [place, is_new] = positions.try_emplace({entry.name, shapes}, sums.size());
    if (is_new) sums.push_back({.name = entry.name, .input_shapes = shapes, .count = 0});
    add(sums[place->second], entry);
  }
  return sums;
}

std::string table(ArrayRef<Entry> entries, const TableOptions& options) {
  Entry all;
  for (const Entry& entry : entries) add(all, entry);
  const auto any_has = [&](Measure measure) {
    return std::ranges::any_of(entries, [&](const Entry& entry) { return measure(entry) != 0; });
  };
  const std::string gpu = gpu_title(entries);

  Grid grid(shown_rows(entries, options));
  grid.add_column("Name", [&](const Entry& entry) {
    return shortened(printable(entry.name), options.max_name_column_width);
  });
  std::string totals;
  const auto add_times = [&](const std::string& place, Measure self, Measure total, Measure mean) {
    grid.add_share("Self " + place + " %", self, self(all));
    grid.add_column("Self " + place, self, time_text);
    grid.add_share(place + " total %", total, self(all));
    grid.add_column(place + " total", total, time_text);
    grid.add_column(place + " time avg", mean, time_text);
    totals += text("Self {} time total: {}\n", place, time_text(self(all)));
  };
  const auto add_memory = [&](const std::string& place, Measure self, Measure total) {
    if (!any_has(self) && !any_has(total)) return;
    grid.add_column(place + " Mem", total, memory_text);
    grid.add_column("Self " + place + " Mem", self, memory_text);
  };

  add_times("CPU", sum_of<&Entry::self_cpu_time_total>, sum_of<&Entry::cpu_time_total>,
            mean_of<&Entry::cpu_time_total>);
  if (all.device_time_total > 0) {
    add_times(gpu, sum_of<&Entry::self_device_time_total>, sum_of<&Entry::device_time_total>,
              mean_of<&Entry::device_time_total>);
  }
  add_memory("CPU", sum_of<&Entry::self_cpu_memory_usage>, sum_of<&Entry::cpu_memory_usage>);
  add_memory(gpu, sum_of<&Entry::self_device_memory_usage>, sum_of<&Entry::device_memory_usage>);
  grid.add_column("# of Calls", [](const Entry& entry) { return std::to_string(entry.count); });
  if (std::ranges::any_of(entries, [](const Entry& each) { return !each.input_shapes.empty(); })) {
    grid.add_column("Input Shapes", [&](const Entry& entry) {
      return shortened(shapes_text(entry), options.max_shapes_column_width);
    });
  }
  return grid.str() + totals;
}

}  // namespace rushlight::profiler
