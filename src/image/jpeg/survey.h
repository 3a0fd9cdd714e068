// Finding where every block of a scan starts, without decoding it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "image/jpeg/huffman.h"

namespace headrace::image {

// The blocks between two restart markers, or all of them. They fill whole bytes.
struct Interval {
  std::size_t end;  // In bits.
  std::size_t blocks;
};

// Puts the first bit of each block in `starts`, which needs room for two more. Returns false if
// there is the least irregularity.
bool find_blocks(const CodedData& data, std::span<const Interval> intervals, std::uint32_t* starts);

}  // namespace headrace::image
