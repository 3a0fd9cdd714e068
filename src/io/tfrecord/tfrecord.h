// A TFRecord is a 64-bit length, the checksum of that, the data, and the checksum of the data. All
// are little-endian.
#pragma once

#include <cstdint>
#include <string_view>

#include "io/records/unpacking/contents.h"

namespace headrace::internal {

// With the processor's instructions for it.
std::uint32_t tfrecord_checksum(std::string_view bytes);

// Whether `head` starts with a length and its checksum.
bool starts_tfrecord(std::string_view head);

// The usual rule, and zlib streams too.
Compression tfrecord_compression(std::string_view head);

}  // namespace headrace::internal
