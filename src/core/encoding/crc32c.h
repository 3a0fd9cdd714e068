// The CRC-32C checksum.
#pragma once

#include <cstdint>
#include <string_view>

namespace headrace::internal {

std::uint32_t crc32c(std::string_view bytes);

// A checksum as TFRecord files store it.
inline std::uint32_t masked(std::uint32_t crc) { return (crc >> 15 | crc << 17) + 0xA282EAD8; }

}  // namespace headrace::internal
