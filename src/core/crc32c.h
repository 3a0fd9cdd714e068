#pragma once

#include <cstdint>
#include <string_view>

namespace headrace::internal {

std::uint32_t crc32c(std::string_view bytes);

// As TFRecord files store it.
inline std::uint32_t masked_crc32c(std::string_view bytes) {
  const std::uint32_t crc = crc32c(bytes);
  return (crc >> 15 | crc << 17) + 0xA282EAD8;
}

}  // namespace headrace::internal
