// The entropy decoding of baseline JPEG (ITU-T T.81, annex F.2).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace headrace::image {

class HuffmanTable {
 public:
  struct Symbol {
    std::uint8_t bits;  // Of the code and the value after it.
    std::uint8_t step;  // How far it moves on in the block's zigzag order.
    std::uint8_t code_bits;
    std::uint8_t value_bits;
  };

  // Steps past the last coefficient. A loop needs no other test to end, and where it ends says why.
  static constexpr int kNoSuchCode = 64;
  static constexpr int kEndOfBlock = 128;

  // `counts` says how many codes there are of each length from 1 to 16. They must make a prefix
  // code. The values of a DC table must be below 16.
  HuffmanTable(std::span<const std::uint8_t, 16> counts, const std::uint8_t* values, bool dc);

  // The symbol whose code is the first of `bits`.
  Symbol find(std::uint64_t bits) const { return find_in(short_codes_, bits); }

  // For an AC table. It may give the sum of several symbols, whose values are then lost, but none
  // that would follow the end of a block that has been read up to `place`.
  Symbol find_run(std::uint64_t bits, std::size_t place) const {
    return find_in(place + kRunSteps < 63 ? runs_ : short_codes_, bits);
  }

 private:
  static constexpr int kShortBits = 10;
  static constexpr int kRunSteps = 10;  // The most that a run moves on before its last symbol.

  // By the next few bits. An entry has no bits if its code is longer.
  using Lookup = std::array<Symbol, 1 << kShortBits>;

  void make_runs();

  Symbol find_in(const Lookup& lookup, std::uint64_t bits) const {
    const Symbol symbol = lookup[bits >> (64 - kShortBits)];
    if (symbol.bits != 0) [[likely]]
      return symbol;
    return find_long(bits);
  }

  Symbol find_long(std::uint64_t bits) const {
    for (int length = kShortBits + 1; length <= 16; ++length) {
      const auto code = static_cast<int>(bits >> (64 - length));
      if (code < code_ends_[length]) return symbols_[code + first_symbols_[length]];
    }
    return {.bits = 1, .step = kNoSuchCode, .code_bits = 1};
  }

  Lookup short_codes_;
  Lookup runs_;
  std::array<Symbol, 256> symbols_;  // In the order of their codes.

  // For each length: one more than its last code, and what takes its codes to their symbols.
  std::array<int, 17> code_ends_;
  std::array<int, 17> first_symbols_;
};

// How one block of each MCU is coded. An MCU is the smallest group of blocks with all components.
struct BlockCoding {
  int component;
  const HuffmanTable* dc;
  const HuffmanTable* ac;
};

// All that must be known to start decoding at an MCU.
struct CodePosition {
  std::size_t bit = 0;
  std::array<int, 3>
      dc{};  // Each component's last DC coefficient, from which the next one differs.
};

// Whatever the data, decoding one MCU reads fewer bytes than this: 10 blocks of 64 31-bit symbols.
inline constexpr std::size_t kMcuReach = 2560;

using Block = std::int16_t[64];

// Both read an MCU of `data`, which has no stuffed bytes, and move `position` past it.

// Writes the coefficients that are not zero, in rows.
void decode_mcu(const std::uint8_t* data, std::span<const BlockCoding> codings,
                CodePosition& position, Block* const* out);

// Returns whether every code was valid, and every coefficient was within its block.
bool skip_mcu(const std::uint8_t* data, std::span<const BlockCoding> codings,
              CodePosition& position);

}  // namespace headrace::image
