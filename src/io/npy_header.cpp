#include "io/npy_header.h"

#include <bit>
#include <charconv>
#include <optional>

#include "core/escaping.h"
#include "core/fail.h"
#include "io/number_format.h"

namespace rushlight::io {
namespace {

constexpr bool kLittleEndian = std::endian::native == std::endian::little;

/// NumPy's code without its byte order, such as "f4"; empty for a dtype that NumPy lacks.
std::string type_code(ScalarType dtype) {
  if (dtype == kBFloat16) return "";
  const char letters[] = {'b', is_signed(dtype) ? 'i' : 'u', 'f', 'c'};
  return text("{}{}", letters[static_cast<int>(kind_of(dtype))], element_size(dtype));
}

/// The format allows whatever `numpy.dtype` takes: a code, a name, or the letter of a C type.
std::optional<ScalarType> find_dtype(std::string_view spelling) {
  // In the order of `ScalarType`.
  constexpr std::string_view kLetters[] = {"?",  "B", "b", "h", "i", "lq", "H", "I",
                                           "LQ", "e", "",  "f", "d", "F",  "D"};
  static_assert(std::size(kLetters) == kDTypeCount);
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<ScalarType>(i);
    if (dtype == kBFloat16) continue;
    if (spelling.size() == 1 ? kLetters[i].find(spelling) != std::string_view::npos
                             : spelling == type_code(dtype) || spelling == to_string(dtype))
      return dtype;
  }
  return std::nullopt;
}

/// Reads the few Python literals that a header holds.
class HeaderParser {
 public:
  HeaderParser(std::string_view dictionary, const std::string& path)
      : rest_(dictionary), path_(path) {}

  NpyHeader parse() {
    NpyHeader header;
    bool has_descr = false;
    bool has_order = false;
    bool has_shape = false;
    require("{");
    parse_items("}", [&] {
      const std::string_view key = parse_string();
      require(":");
      if (key == "descr") {
        parse_descr(header);
        has_descr = true;
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!header.fortran_order && !accept("False")) refuse("True or False");
        has_order = true;
      } else if (key == "shape") {
        header.shape = parse_shape();
        has_shape = true;
      } else {
        refuse("only the keys descr, fortran_order and shape");
      }
    });
    if (!has_descr || !has_order || !has_shape)
      refuse("all of the keys descr, fortran_order and shape");
    skip_space();
    if (!rest_.empty()) refuse("nothing after the dictionary");
    return header;
  }

 private:
  [[noreturn]] void refuse(std::string_view wanted) const {
    constexpr std::size_t kShown = 24;
    fail<ValueError>("'{}' has a malformed .npy header at {}; expected {}", path_,
                     quote(rest_.substr(0, kShown)), wanted);
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void require(std::string_view token) {
    if (!accept(token)) refuse(text("'{}'", token));
  }

  /// Items separated by commas, with or without one after the last.
  template <class ParseItem>
  void parse_items(std::string_view closer, ParseItem parse_item) {
    while (!accept(closer)) {
      parse_item();
      if (!accept(",")) return require(closer);
    }
  }

  std::string_view parse_string() {
    // Python 2 marked Unicode strings so.
    accept("u");
    const char mark = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(mark);
    if (mark == '\0' || end == std::string_view::npos) refuse("a quoted string");
    const std::string_view content = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return content;
  }

  void parse_descr(NpyHeader& header) {
    if (accept("["))
      fail<ValueError>("'{}' holds records with fields; expected plain numbers", path_);
    const std::string_view descr = parse_string();
    header.swapped = descr.starts_with(kLittleEndian ? '>' : '<');
    if (const auto dtype = find_dtype(descr.substr(descr.find_first_of("<>=|") == 0 ? 1 : 0))) {
      header.dtype = *dtype;
      return;
    }
    fail<ValueError>(
        "'{}' holds NumPy's type {}; expected bools, or integers, floats or complex numbers of "
        "up to 64 bits a part",
        path_, quote(descr));
  }

  DimVector parse_shape() {
    DimVector shape;
    require("(");
    parse_items(")", [&] {
      std::int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) refuse("a size from 0 that does not overflow 64 bits");
      rest_.remove_prefix(end - rest_.data());
      // Python 2 wrote long integers so.
      accept("L");
      if (shape.size() == kMaxRank) refuse(text("at most {} dimensions", kMaxRank));
      shape.push_back(size);
    });
    return shape;
  }

  std::string_view rest_;
  const std::string& path_;
};

}  // namespace

NpyHeader parse_npy_header(std::string_view dictionary, const std::string& path) {
  return HeaderParser(dictionary, path).parse();
}

std::string format_npy_header(ScalarType dtype, IntArrayRef shape) {
  const std::string code = type_code(dtype);
  if (code.empty())
    fail<TypeError>("the tensor is {}, which .npy cannot hold; convert it to float32", dtype);
  const char order = element_size(dtype) == 1 ? '|' : kLittleEndian ? '<' : '>';
  return text("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}", order, code,
              python_tuple(shape));
}

}  // namespace rushlight::io
