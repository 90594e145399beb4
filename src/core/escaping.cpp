#include "core/escaping.h"

#include <algorithm>
#include <cstdint>

#include "core/fail.h"

namespace rushlight {
namespace {

/// The bytes in the first character, or zero if it is malformed (RFC 3629, section 4).
std::size_t character_length(std::string_view bytes) {
  const auto lead = static_cast<std::uint8_t>(bytes[0]);
  if (lead < 0x80) return 1;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (lead < 0xC2 || lead > 0xF4 || bytes.size() < length) return 0;
  // The second byte's range rules out overlong forms, surrogates and all beyond U+10FFFF.
  const auto second = static_cast<std::uint8_t>(bytes[1]);
  if (second < (lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80)) return 0;
  if (second > (lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF)) return 0;
  const auto continues = [](char byte) { return (byte & 0xC0) == 0x80; };
  return std::ranges::all_of(bytes.substr(1, length - 1), continues) ? length : 0;
}

/// Calls `visit(piece, is_character)` with each character, and with each byte that is part of none.
template <class Visit>
void for_each_piece(std::string_view bytes, Visit visit) {
  while (!bytes.empty()) {
    const std::size_t length = character_length(bytes);
    const std::string_view piece = bytes.substr(0, std::max<std::size_t>(length, 1));
    visit(piece, length != 0);
    bytes.remove_prefix(piece.size());
  }
}

/// UTF-8 sorts as its code points do.
bool is_control(std::string_view character) {
  return character < " " || (character >= "\x7f" && character <= "\xc2\x9f");
}

}  // namespace

bool is_utf8(std::string_view bytes) {
  bool is_valid = true;
  for_each_piece(bytes, [&](std::string_view, bool is_character) { is_valid &= is_character; });
  return is_valid;
}

std::string printable(std::string_view bytes, std::string_view kept) {
  std::string result;
  for_each_piece(bytes, [&](std::string_view piece, bool is_character) {
    if (is_character && (!is_control(piece) || kept.find(piece) != std::string_view::npos)) {
      result += piece;
    } else {
      for (const char byte : piece) result += text("\\x{:02x}", static_cast<std::uint8_t>(byte));
    }
  });
  return result;
}

std::string quote(std::string_view bytes, char mark) {
  constexpr std::size_t kShownBytes = 200;
  return text("{0}{1}{0}{2}", mark, printable(bytes.substr(0, kShownBytes)),
              bytes.size() > kShownBytes ? "..." : "");
}

std::string json_string(std::string_view bytes) {
  std::string result = "\"";
  for_each_piece(bytes, [&](std::string_view piece, bool is_character) {
    if (!is_character) {
      result += "\\ufffd";
    } else if (piece < " ") {
      result += text("\\u{:04x}", static_cast<int>(piece[0]));
    } else {
      if (piece == "\"" || piece == "\\") result += '\\';
      result += piece;
    }
  });
  return result + '"';
}

}  // namespace rushlight
