#include "image/jpeg/huffman.h"

#include <algorithm>
#include <bit>
#include <cstring>

// The loops have no SIMD, but they are all shifts, which newer instruction sets do in one step.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/jpeg/huffman.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {

using Symbol = HuffmanTable::Symbol;

// Where each place in the zigzag order lies in a block. A symbol that ends the block has the value
// 0, which may as well be stored in the last coefficient, so that storing needs no test.
constexpr auto kZigzag = [] {
  std::array<std::uint8_t, 64 + HuffmanTable::kEndOfBlock> order{};
  order.fill(63);
  int place = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int i = std::max(diagonal - 7, 0); i <= std::min(diagonal, 7); ++i) {
      order[place++] = diagonal % 2 == 0 ? 8 * (diagonal - i) + i : 8 * i + diagonal - i;
    }
  }
  return order;
}();

class SymbolReader {
 public:
  HWY_INLINE SymbolReader(const std::uint8_t* data, std::size_t bit) : next_(data + bit / 8) {
    refill();
    drop(bit % 8);
  }

  HWY_INLINE std::size_t bit(const std::uint8_t* data) const { return (next_ - data) * 8 - count_; }

  // At least 25 bits are left after any symbol, so the lookup need not wait for the refill.
  HWY_INLINE std::uint64_t peek() {
    const std::uint64_t bits = bits_;
    refill();
    return bits;
  }

  // A value that starts with a 0 is negative, and its magnitude is inverted.
  HWY_INLINE int value_of(Symbol symbol) const {
    const auto first = static_cast<std::int64_t>(bits_ << symbol.code_bits);
    const std::int64_t sign = ~first >> 63;
    const auto magnitude =
        static_cast<std::uint64_t>(first ^ sign) >> 32 << symbol.value_bits >> 32;
    return static_cast<int>((static_cast<std::int64_t>(magnitude) ^ sign) - sign);
  }

  HWY_INLINE void drop(unsigned count) {
    bits_ <<= count;
    count_ -= count;
  }

 private:
  // Leaves 56 bits or more.
  HWY_INLINE void refill() {
    std::uint64_t word = 0;
    std::memcpy(&word, next_, sizeof(word));
    bits_ |= (std::endian::native == std::endian::big ? word : __builtin_bswap64(word)) >> count_;
    next_ += (63 - count_) / 8;
    count_ |= 56;
  }

  const std::uint8_t* next_;
  std::uint64_t bits_ = 0;  // The next bit is the highest.
  unsigned count_ = 0;
};

template <bool kStore>
HWY_INLINE bool read_mcu(const std::uint8_t* data, std::span<const BlockCoding> codings,
                         CodePosition& position, Block* const* out) {
  SymbolReader reader(data, position.bit);
  bool valid = true;
  for (const BlockCoding& coding : codings) {
    std::int16_t* block = kStore ? **out++ : nullptr;
    Symbol symbol = coding.dc->find(reader.peek());
    const int dc = position.dc[coding.component] += reader.value_of(symbol);
    if constexpr (kStore) block[0] = static_cast<std::int16_t>(dc);
    reader.drop(symbol.bits);
    std::size_t place = symbol.step;
    for (const HuffmanTable& ac = *coding.ac; place < 63; reader.drop(symbol.bits)) {
      symbol = kStore ? ac.find(reader.peek()) : ac.find_run(reader.peek(), place);
      place += symbol.step;
      if constexpr (kStore)
        block[kZigzag[place]] = static_cast<std::int16_t>(reader.value_of(symbol));
    }
    valid &= place == 63 || place >= HuffmanTable::kEndOfBlock;
  }
  position.bit = reader.bit(data);
  return valid;
}

void decode(const std::uint8_t* data, std::span<const BlockCoding> codings, CodePosition& position,
            Block* const* out) {
  read_mcu<true>(data, codings, position, out);
}

bool skip(const std::uint8_t* data, std::span<const BlockCoding> codings, CodePosition& position) {
  return read_mcu<false>(data, codings, position, nullptr);
}

}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {

HuffmanTable::HuffmanTable(std::span<const std::uint8_t, 16> counts, const std::uint8_t* values,
                           bool dc) {
  auto* short_code = short_codes_.data();
  int code = 0;
  int index = 0;
  for (std::uint8_t length = 1; length <= 16; ++length, code *= 2) {
    first_symbols_[length] = index - code;
    code_ends_[length] = code += counts[length - 1];
    for (const int end = index + counts[length - 1]; index < end; ++index) {
      // The high half of an AC value counts zeros. With no value after them, 15 of them stand for
      // 16, and any other number ends the block.
      const int zeros = values[index] >> 4;
      const auto value_bits = static_cast<std::uint8_t>(values[index] & 15);
      const int step = dc ? 0 : value_bits == 0 && zeros != 15 ? kEndOfBlock : zeros + 1;
      symbols_[index] = {static_cast<std::uint8_t>(length + value_bits),
                         static_cast<std::uint8_t>(step), length, value_bits};
      if (length <= kShortBits)
        short_code = std::fill_n(short_code, 1 << (kShortBits - length), symbols_[index]);
    }
  }
  std::fill(short_code, short_codes_.data() + short_codes_.size(), Symbol{});
  if (!dc) make_runs();
}

// Each lookup must wait for the one before it, so halving their number halves the time.
void HuffmanTable::make_runs() {
  for (std::size_t bits = 0; bits < runs_.size(); ++bits) {
    Symbol run = short_codes_[bits];
    while (run.bits != 0 && run.step <= kRunSteps) {
      const Symbol next = short_codes_[(bits << run.bits) % runs_.size()];
      if (next.bits == 0 || run.bits + next.code_bits > kShortBits) break;
      run.bits += next.bits;
      run.step += next.step;
    }
    runs_[bits] = run;
  }
}

HWY_EXPORT(decode);
HWY_EXPORT(skip);

void decode_mcu(const std::uint8_t* data, std::span<const BlockCoding> codings,
                CodePosition& position, Block* const* out) {
  HWY_DYNAMIC_DISPATCH(decode)(data, codings, position, out);
}

bool skip_mcu(const std::uint8_t* data, std::span<const BlockCoding> codings,
              CodePosition& position) {
  return HWY_DYNAMIC_DISPATCH(skip)(data, codings, position);
}

}  // namespace headrace::image
#endif
