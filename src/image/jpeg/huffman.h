// The loops that read Huffman codes. Each lookup must wait for the one before it, so one stream
// leaves most of a core idle. These loops read several streams in turn, which fills it.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "image/jpeg/codebook.h"

namespace headrace::image {

inline constexpr int kMostStreams = 4;

// Compressed data, without stuffed bytes or markers, and how to read it.
struct CodedData {
  // Whatever the data, reading a block goes fewer bytes than this beyond its start.
  static constexpr std::size_t kPadding = 512;

  // At least 57 bits from `bit` on, of which the first is the highest.
  std::uint64_t window(std::size_t bit) const {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes + bit / 8, sizeof(word));
    return (std::endian::native == std::endian::big ? word : __builtin_bswap64(word)) << bit % 8;
  }

  const std::uint8_t* bytes;  // They are followed by kPadding more.
  std::size_t bits;
  const Codebook* codebook;
};

// The value of `symbol`, which is at the top of `window`.
inline std::int16_t value_of(const Symbol& symbol, std::uint64_t window) {
  return static_cast<std::int16_t>((window >> (-symbol.bits & 63)) + symbol.bias);
}

// Whole MCUs to decode.
struct DecodingStream {
  std::size_t bit;
  std::int16_t* out;  // Blocks of 64 zeros.
  std::int16_t* end;
  const CodingState* state = nullptr;
};

// Stores the coefficients that are not zero, in rows. A block's first is its difference from that
// of the component's block before. If a stream does not start at an MCU, the result is wrong but
// the call is safe. There may be up to kMostStreams, and they are used up.
void decode_streams(const CodedData& data, std::span<DecodingStream> streams);

// Data to pass over, noting where each block starts.
struct SkippingStream {
  // Added to the start of a block that has no valid code, or that follows an overrun.
  static constexpr std::uint32_t kDamaged = 1U << 31;

  std::size_t bit;
  std::size_t end;
  std::uint32_t* out;  // Just after the start of the block that `bit` is in. It may be overwritten.
  const CodingState* state;
};

// Moves each stream to its end, or up to kMostSkippedBeyond bits further. A block takes two bits or
// more, which bounds the output. There may be up to kMostStreams, and their order is kept.
inline constexpr std::size_t kMostSkippedBeyond = 96;
void skip_streams(const CodedData& data, std::span<SkippingStream> streams);

// Moves the stream to the start of the next block.
void skip_block(const CodedData& data, SkippingStream& stream);

}  // namespace headrace::image
