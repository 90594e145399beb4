// The format of https://github.com/huggingface/safetensors: the length of a header in 8 bytes, that
// header in JSON, and the tensors' elements without gaps.

#include <algorithm>
#include <bit>
#include <limits>
#include <nlohmann/json.hpp>

#include "core/escaping.h"
#include "core/fail.h"
#include "io/formats.h"

namespace rushlight {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr int kLengthBytes = 8;
/// The format's own limit.
constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;
/// The safetensors package stops here too. Only fields that mean nothing yet can nest at all.
constexpr int kMaxNesting = 128;
constexpr std::string_view kMetadata = "__metadata__";

/// In the order of `ScalarType`. The format has no complex128.
constexpr std::string_view kCodes[] = {"BOOL", "U8",  "I8",  "I16",  "I32", "I64", "U16",
                                       "U32",  "U64", "F16", "BF16", "F32", "F64", "C64"};
static_assert(std::size(kCodes) == static_cast<std::size_t>(kComplexDouble));

/// What the header says of one tensor.
struct Entry {
  std::string name;
  std::optional<ScalarType> dtype;
  std::optional<std::vector<std::int64_t>> shape;
  std::optional<std::vector<std::int64_t>> offsets;
};

void check_entry(const Entry& entry, const detail::InputFile& file) {
  if (!entry.dtype || !entry.shape || !entry.offsets || entry.offsets->size() != 2) {
    fail<ValueError>("'{}' has an incomplete entry {}; expected dtype, shape and two data_offsets",
                     file.name(), quote(entry.name));
  }
  const std::int64_t bytes = file.bytes_of(*entry.shape, *entry.dtype, quote(entry.name));
  if (entry.offsets->back() - entry.offsets->front() != bytes) {
    fail<ValueError>("'{}' has {} at the offsets {}; expected {} bytes for {} of shape {}",
                     file.name(), quote(entry.name), IntArrayRef(*entry.offsets), bytes,
                     *entry.dtype, IntArrayRef(*entry.shape));
  }
}

/// Collects the entries from the events of nlohmann-json's parser. That builds no tree, which a
/// damaged header could make large or deep.
class HeaderReader {
 public:
  using Json = nlohmann::json;

  explicit HeaderReader(const detail::InputFile& file) : file_(file) {}

  std::vector<Entry> entries;

  bool start_object(std::size_t /*size*/) {
    if (depth_ > kInHeader) pass_over();
    return descend();
  }
  bool start_array(std::size_t /*size*/) {
    if (depth_ == kInEntry && is_list_field()) {
      auto& list = field_ == "shape" ? entries.back().shape : entries.back().offsets;
      if (list) refuse("only one");
      list_ = &list.emplace();
    } else {
      pass_over();
    }
    return descend();
  }
  bool end_object() {
    if (depth_ == kInEntry && !in_metadata_) check_entry(entries.back(), file_);
    return end_array();
  }
  bool end_array() {
    list_ = nullptr;
    --depth_;
    return true;
  }

  bool key(const std::string& name) {
    if (depth_ == kInHeader) {
      in_metadata_ = name == kMetadata;
      field_.clear();
      if (!in_metadata_) {
        entries.emplace_back().name = name;
      } else if (std::exchange(has_metadata_, true)) {
        refuse("only one");
      }
    } else if (depth_ == kInEntry && !in_metadata_) {
      field_ = name;
    }
    return true;
  }

  bool string(const std::string& value) {
    if (depth_ == kInEntry && in_metadata_) return true;
    if (depth_ != kInEntry || field_ != "dtype") return pass_over();
    if (entries.back().dtype) refuse("only one");
    const auto* code = std::find(std::begin(kCodes), std::end(kCodes), value);
    if (code == std::end(kCodes)) {
      fail<ValueError>("'{}' has {} of dtype {}; expected one that rushlight has", file_.name(),
                       quote(entries.back().name), quote(value));
    }
    entries.back().dtype = static_cast<ScalarType>(code - kCodes);
    return true;
  }
  bool number_unsigned(std::uint64_t value) {
    if (list_ == nullptr || value > std::numeric_limits<std::int64_t>::max()) return pass_over();
    if (list_->size() == kMaxRank) refuse(text("at most {} numbers", kMaxRank));
    list_->push_back(static_cast<std::int64_t>(value));
    return true;
  }
  bool null() const { return (depth_ == kInHeader && in_metadata_) || pass_over(); }
  bool boolean(bool /*value*/) const { return pass_over(); }
  bool number_integer(std::int64_t /*value*/) const { return pass_over(); }
  bool number_float(double /*value*/, const std::string& /*text*/) const { return pass_over(); }
  bool binary(const Json::binary_t& /*value*/) const { return pass_over(); }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) const {
    fail<ValueError>("'{}' has a header that is not JSON: {}", file_.name(), quote(error.what()));
  }

 private:
  static constexpr int kInHeader = 1, kInEntry = 2;

  bool is_list_field() const { return field_ == "shape" || field_ == "data_offsets"; }

  bool descend() {
    if (++depth_ <= kMaxNesting) return true;
    fail<ValueError>("'{}' has a header that is nested too deeply; expected at most {} levels",
                     file_.name(), kMaxNesting);
  }

  [[noreturn]] void refuse(const std::string& wanted) const {
    const std::string part = in_metadata_ ? std::string(kMetadata)
                                          : text("{} of {}", field_, quote(entries.back().name));
    fail<ValueError>("'{}' has a malformed {}; expected {}", file_.name(), part, wanted);
  }

  /// Accepts a value only where it means nothing to us: in an unknown field of an entry.
  bool pass_over() const {
    if (depth_ < kInHeader)
      fail<ValueError>("'{}' has a header that is no JSON object", file_.name());
    if (in_metadata_) refuse("strings by name");
    // In the place of an entry's object, it leaves the entry incomplete.
    if (depth_ == kInHeader) check_entry(entries.back(), file_);
    if (field_ == "dtype") refuse("a string");
    if (is_list_field()) refuse("a list of integers from 0 to 2^63");
    return true;
  }

  const detail::InputFile& file_;
  int depth_ = 0;
  bool in_metadata_ = false;
  bool has_metadata_ = false;
  /// The entry's field that is being read, if any is.
  std::string field_;
  std::vector<std::int64_t>* list_ = nullptr;
};

/// Makes spaces of the line ends and tabs between tokens, each of which nlohmann-json would spell
/// in eight bytes for an error's message.
void blank_out_spacing(std::string& json) {
  bool in_string = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    char& byte = json[i];
    if (byte == '"') in_string = !in_string;
    if (in_string && byte == '\\') ++i;
    if (!in_string && (byte == '\n' || byte == '\r' || byte == '\t')) byte = ' ';
  }
}

std::vector<Entry> parse_header(std::string header, const detail::InputFile& file) {
  // nlohmann-json would skip the one, and take the other for the end.
  if (header.starts_with("\xEF\xBB\xBF") || header.find('\0') != std::string::npos) {
    fail<ValueError>(
        "'{}' has a header that is not JSON: it has a byte order mark or a null character",
        file.name());
  }
  blank_out_spacing(header);
  HeaderReader reader(file);
  nlohmann::json::sax_parse(header.data(), header.data() + header.size(), &reader);
  return std::move(reader.entries);
}

/// The tensors must fill the file from `start` on. Then they need no more memory than it has bytes.
void check_coverage(const std::vector<Entry>& entries, const detail::InputFile& file,
                    std::int64_t start) {
  std::vector<const Entry*> sorted;
  sorted.reserve(entries.size());
  for (const Entry& entry : entries) sorted.push_back(&entry);
  std::ranges::sort(sorted, [](auto* a, auto* b) { return *a->offsets < *b->offsets; });
  std::int64_t end = 0;
  for (const Entry* entry : sorted) {
    if (entry->offsets->front() != end) {
      fail<ValueError>("'{}' has {} at offset {}; expected {}, with neither gap nor overlap",
                       file.name(), quote(entry->name), entry->offsets->front(), end);
    }
    end = entry->offsets->back();
  }
  file.expect(start, end, "the tensors");
  if (start + end != file.size()) {
    fail<ValueError>("'{}' has {} bytes after its last tensor; expected none", file.name(),
                     file.size() - start - end);
  }
}

std::string format_entry(const TensorDict::Item& item, std::int64_t offset) {
  if (item.key() == kMetadata)
    fail<ValueError>("a tensor is named {}, which the format reserves", kMetadata);
  if (item->dtype() == kComplexDouble) {
    fail<TypeError>("'{}' is complex128, which .safetensors cannot hold; use view_as_real or .npz",
                    item.key());
  }
  return text(R"({}:{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", json_string(item.key()),
              kCodes[static_cast<int>(item->dtype())], item->sizes(), offset,
              offset + item->nbytes());
}

}  // namespace

TensorDict detail::read_safetensors(const InputFile& file) {
  const std::uint64_t length =
      io::from_little_endian(file.read_text(0, kLengthBytes, "the header's length"));
  if (length > kMaxHeaderBytes) {
    fail<ValueError>(
        "'{}' claims a header of {} bytes; expected a .safetensors file, whose header "
        "has at most {}",
        file.name(), length, kMaxHeaderBytes);
  }
  const std::int64_t start = kLengthBytes + static_cast<std::int64_t>(length);
  const std::vector<Entry> entries =
      parse_header(file.read_text(kLengthBytes, start - kLengthBytes, "the header"), file);
  check_coverage(entries, file, start);

  TensorDict tensors;
  for (const Entry& entry : entries) {
    if (tensors.contains(entry.name))
      fail<ValueError>("'{}' has two tensors named {}", file.name(), quote(entry.name));
    tensors.insert(entry.name, file.tensor_at(start + entry.offsets->front(), *entry.shape,
                                              *entry.dtype, quote(entry.name)));
  }
  return tensors;
}

void io::write_safetensors(const TensorDict& tensors, detail::AtomicOutputFile& file) {
  // The header keeps the caller's order. The data has wide dtypes first, which aligns them all.
  std::vector<std::int64_t> offsets(tensors.size());
  std::int64_t end = 0;
  for (const std::int64_t width : {8, 4, 2, 1}) {
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const Tensor& tensor = tensors.items()[i].value();
      if (tensor.element_size() == width) offsets[i] = std::exchange(end, end + tensor.nbytes());
    }
  }
  // Hugging Face's transformers asks for this metadata.
  std::string header = text(R"({{"{}":{{"format":"pt"}})", kMetadata);
  for (std::size_t i = 0; i < tensors.size(); ++i)
    header += "," + format_entry(tensors.items()[i], offsets[i]);
  header += '}';
  while ((kLengthBytes + header.size()) % kDataAlignment != 0) header += ' ';
  if (header.size() > kMaxHeaderBytes) {
    fail<ValueError>("the names and shapes take {} bytes; expected at most {} for .safetensors",
                     header.size(), kMaxHeaderBytes);
  }

  header.insert(0, to_little_endian(header.size(), kLengthBytes));
  file.write(header.data(), std::ssize(header));
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Tensor host = host_values(tensors.items()[i].value());
    file.seek(std::ssize(header) + offsets[i]);
    file.write(host.data_ptr(), host.nbytes());
  }
}

}  // namespace rushlight
