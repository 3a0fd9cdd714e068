// Writing JSON.
#pragma once

#include <string>
#include <string_view>

#include "absl/strings/str_format.h"

namespace headrace::internal {

// UTF-8 text as a JSON string, with its quotes.
inline std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\' || static_cast<unsigned char>(letter) < ' ') {
      absl::StrAppendFormat(&quoted, "\\u%04x", letter);
    } else {
      quoted += letter;
    }
  }
  return quoted += '"';
}

}  // namespace headrace::internal
