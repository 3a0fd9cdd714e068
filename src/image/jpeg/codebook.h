// The Huffman codes of a baseline JPEG (ITU-T T.81, annex F.2), as tables for a loop with no
// branches. An MCU is the smallest group of 8x8 blocks that has every component.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace headrace::image {

// A code and the value that follows it.
struct Symbol {
  std::uint8_t bits;   // Of both. In a Lookup, 0 means that the symbol is too long for that.
  std::uint8_t step;   // How far the symbol moves on in the block's zigzag order.
  std::uint16_t bias;  // Those bits, as a number, plus this are the value, modulo 2^16.
};

inline constexpr int kLookupBits = 11;

// In bits. The longest is a code of 16 bits with a value of 15.
inline constexpr int kLongestSymbol = 31;

// The symbol that starts with each combination of bits.
using Lookup = std::array<Symbol, 1 << kLookupBits>;

// A table as the file gives it.
struct HuffmanCodes {
  bool operator==(const HuffmanCodes&) const = default;

  bool is_dc = false;
  std::array<std::uint8_t, 16> counts{};  // Of the codes of each length, from 1.
  std::array<std::uint8_t, 256> meanings{};
};

class HuffmanTable {
 public:
  // The step of the symbol that ends a block early. No other symbol can reach as far.
  static constexpr int kEndOfBlock = 80;

  // Whether the codes make a prefix code, and have meanings that libjpeg accepts.
  static bool is_valid(const HuffmanCodes& codes);

  explicit HuffmanTable(const HuffmanCodes& codes);

  const HuffmanCodes& codes() const { return codes_; }
  const Lookup& lookup() const { return lookup_; }

  // The symbol of any length at the top of `window`. It has no bits if there is no such code.
  Symbol find(std::uint64_t window) const;

 private:
  Symbol symbol_of(int code, int length, int index, bool is_negative) const;

  Lookup lookup_;
  HuffmanCodes codes_;

  // For each length: what its codes are below, if they are padded to 16 bits, and what takes a code
  // to the index of its meaning.
  std::array<std::uint16_t, 16> code_ends_;
  std::array<int, 16> index_offsets_;
};

// Where decoding is within an MCU.
struct CodingState {
  // The next symbol is in `lookup`, and leads to `origin + symbol.step`. The origin is this state
  // itself, unless the block has ended.
  const Symbol* lookup;
  const CodingState* origin;

  // These describe the symbol that has led here.
  std::uint32_t coefficient;  // The index of its value in the block, in rows.
  std::uint32_t advance;      // If it has ended the block, how far the output moves on.
};

// All the tables of one scan. It is for the thread that has made it.
class Codebook {
 public:
  // How one block of each MCU is coded.
  struct BlockCoding {
    bool operator==(const BlockCoding&) const = default;

    int component;
    HuffmanCodes dc;
    HuffmanCodes ac;
  };

  // Null if a table is not valid. Most files have the standard's tables, so the last one is kept.
  static std::shared_ptr<const Codebook> of(std::span<const BlockCoding> blocks);

  explicit Codebook(std::span<const BlockCoding> blocks);
  Codebook(const Codebook&) = delete;
  Codebook& operator=(const Codebook&) = delete;

  int block_count() const { return static_cast<int>(blocks_.size()); }
  int component_of(int block) const { return blocks_[block].component; }
  const HuffmanTable& dc_table(int block) const { return *block_tables_[block][0]; }

  // The state at the start of an MCU, for storing values. A block advances the output by 64.
  const CodingState* decoding_start() const { return decoding_.data(); }

  // The same for passing over the values, several at a time. A block advances the output by 1.
  const CodingState* skipping_start() const;

  // Whether a state of skipping follows a value that lay beyond the end of its block. Its lookup
  // has no symbols, so that the loop needs no test of its own for that.
  static bool has_overrun(const CodingState* state);

  // The table for the symbol after `state`, which is of either kind.
  const HuffmanTable& table_after(const CodingState* state) const;

 private:
  std::vector<CodingState> make_states(std::uint32_t advance) const;

  std::vector<BlockCoding> blocks_;
  std::vector<HuffmanTable> tables_;
  std::vector<std::array<const HuffmanTable*, 2>> block_tables_;  // DC and AC.
  std::vector<CodingState> decoding_;

  // These are made on first use, since a file that is in the index needs neither.
  mutable std::vector<CodingState> skipping_;
  mutable std::vector<Lookup> runs_;  // For each of tables_.
};

}  // namespace headrace::image
