// Writes the index of a Megatron dataset of uint16 tokens.
#pragma once

#include <algorithm>

#include "tests/support/helpers.h"

namespace headrace::testing {

// `boundaries` has the first sequence of each document, and then the end.
inline std::string megatron_index(const Ints& lengths, const Ints& boundaries) {
  std::string bytes("MMIDIDX\0\0", 9);
  const auto add = [&](auto number) {
    bytes.append(reinterpret_cast<const char*>(&number), sizeof(number));
  };
  add(std::uint64_t{1});
  add(std::uint8_t{8});
  add(lengths.size());
  add(boundaries.size());
  for (const std::int64_t length : lengths) add(static_cast<std::int32_t>(length));
  for (std::int64_t offset = 0; const std::int64_t length : lengths) {
    add(offset);
    offset += 2 * length;
  }
  std::ranges::for_each(boundaries, add);
  return bytes;
}

}  // namespace headrace::testing
