#include "core/encoding/utf8.h"

#include <bit>
#include <cstdint>

#include "absl/strings/escaping.h"
#include "core/errors.h"

namespace headrace::internal {

// The core has no library for this. The readers, which check whole files, use simdjson's.
bool is_utf8(std::string_view bytes) {
  constexpr std::uint32_t kLeastOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  for (std::size_t at = 0; at < bytes.size();) {
    const auto first = static_cast<std::uint8_t>(bytes[at++]);
    const int length = std::countl_one(first);
    if (length == 0) continue;
    if (length == 1 || length > 4) return false;
    std::uint32_t code = first & 0x7F >> length;
    for (int i = 1; i < length; ++i) {
      if (at == bytes.size() || (bytes[at] & 0xC0) != 0x80) return false;
      code = code << 6 | (bytes[at++] & 0x3F);
    }
    const bool is_surrogate = code >= 0xD800 && code < 0xE000;
    if (code < kLeastOfLength[length] || code > 0x10FFFF || is_surrogate) return false;
  }
  return true;
}

void check_utf8(std::string_view bytes) {
  if (is_utf8(bytes)) return;
  fail(Code::kInvalidArgument, "\"", absl::CEscape(std::string(bytes.substr(0, 60))),
       "\" is not UTF-8, so it cannot be text; take it as bytes");
}

}  // namespace headrace::internal
