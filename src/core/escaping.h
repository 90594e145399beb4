#pragma once

// Text from users and files on its way into messages and JSON. It may hold any bytes.

#include <string>
#include <string_view>

namespace rushlight {

bool is_utf8(std::string_view bytes);

/// With `\xNN` for the bytes that are not UTF-8, and for the control characters but those in
/// `kept`: a null would end a message early, and an escape would command the terminal.
std::string printable(std::string_view bytes, std::string_view kept = "");

/// Printable, between quotation marks, and cut short if it is long.
std::string quote(std::string_view bytes, char mark = '"');

/// A JSON string with its quotation marks. Each byte that is not UTF-8 becomes U+FFFD.
std::string json_string(std::string_view bytes);

}  // namespace rushlight
