#include "image/jpeg/huffman.h"

#include <algorithm>
#include <array>
#include <utility>

// The loops have no SIMD, but they are all shifts, which newer instruction sets do in one step.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/jpeg/huffman.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {

// How many symbols a stream reads between the tests for its end.
constexpr int kTurn = 3;
static_assert(kTurn * kLongestSymbol <= kMostSkippedBeyond);

// What stands for a code that is not in the table. It may be a whole block, so it takes two bits.
constexpr Symbol kNoSuchCode = {.bits = 2, .step = HuffmanTable::kEndOfBlock};

// Each kind of stream has these four functions.

// Each symbol of a turn may be in another block, and none must be in another stream's.
HWY_INLINE bool has_a_turn(const DecodingStream& stream) {
  return stream.end - stream.out >= 64 * kTurn;
}
HWY_INLINE bool has_a_turn(const SkippingStream& stream) { return stream.bit < stream.end; }

HWY_INLINE void keep_within(const CodedData& data, DecodingStream& stream) {
  stream.bit = std::min(stream.bit, data.bits);
}
HWY_INLINE void keep_within(const CodedData& /*data*/, SkippingStream& /*stream*/) {}

HWY_INLINE void store(std::int16_t value, DecodingStream& stream) {
  stream.out[stream.state->coefficient] = value;
  stream.out += stream.state->advance;
}

HWY_INLINE void store(std::int16_t /*value*/, SkippingStream& stream) {
  const std::size_t advance = stream.state->advance;
  *stream.out = static_cast<std::uint32_t>(stream.bit);
  stream.out += advance;
}

HWY_INLINE void note_damage(DecodingStream& /*stream*/) {}
HWY_INLINE void note_damage(SkippingStream& stream) { stream.out[-1] |= SkippingStream::kDamaged; }

// Moves past one symbol, and returns its value.
template <class Stream>
HWY_INLINE std::int16_t read_symbol(const CodedData& data, Stream& stream) {
  const std::uint64_t window = data.window(stream.bit);
  const auto take = [&](const Symbol& symbol) HWY_ATTR {
    stream.bit += symbol.bits;
    stream.state = stream.state->origin + symbol.step;
    return value_of(symbol, window);
  };
  const Symbol& symbol = stream.state->lookup[window >> (64 - kLookupBits)];
  if (HWY_LIKELY(symbol.bits != 0)) return take(symbol);
  const Symbol found = data.codebook->table_after(stream.state).find(window);
  if (found.bits == 0 || Codebook::has_overrun(stream.state)) note_damage(stream);
  return take(found.bits != 0 ? found : kNoSuchCode);
}

// Reads the streams in turn until one has ended. The copies can stay in registers. The stores come
// after all the streams' loads, which would otherwise wait to learn where the stores go.
template <class Stream, std::size_t... kEach>
HWY_NOINLINE void read_together(const CodedData data, Stream* const* streams,
                                std::index_sequence<kEach...> /*each*/) {
  std::array own = {*streams[kEach]...};
  while ((has_a_turn(own[kEach]) && ...)) {
    (keep_within(data, own[kEach]), ...);
#pragma GCC unroll 4
    for (int i = 0; i < kTurn; ++i) {
      const std::array<std::int16_t, sizeof...(kEach)> values = {read_symbol(data, own[kEach])...};
      (store(values[kEach], own[kEach]), ...);
    }
  }
  ((*streams[kEach] = own[kEach]), ...);
}

template <class Stream>
void read_all(const CodedData& data, std::span<Stream> streams) {
  static_assert(kMostStreams == 4);
  while (true) {
    std::array<Stream*, kMostStreams> live{};
    int count = 0;
    for (Stream& stream : streams) {
      if (has_a_turn(stream)) live[count++] = &stream;
    }
    if (count == 0) return;
    if (count == 1) read_together(data, live.data(), std::make_index_sequence<1>());
    if (count == 2) read_together(data, live.data(), std::make_index_sequence<2>());
    if (count == 3) read_together(data, live.data(), std::make_index_sequence<3>());
    if (count == 4) read_together(data, live.data(), std::make_index_sequence<4>());
  }
}

void decode(const CodedData& data, std::span<DecodingStream> streams) {
  for (DecodingStream& stream : streams) stream.state = data.codebook->decoding_start();
  read_all(data, streams);
  for (DecodingStream stream : streams) {
    while (stream.out < stream.end) {
      keep_within(data, stream);
      store(read_symbol(data, stream), stream);
    }
  }
}

void skip(const CodedData& data, std::span<SkippingStream> streams) { read_all(data, streams); }

void skip_one(const CodedData& data, SkippingStream& stream) {
  SkippingStream own = stream;
  while (own.out == stream.out) store(read_symbol(data, own), own);
  stream = own;
}

}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {

HWY_EXPORT(decode);
HWY_EXPORT(skip);
HWY_EXPORT(skip_one);

void decode_streams(const CodedData& data, std::span<DecodingStream> streams) {
  HWY_DYNAMIC_DISPATCH(decode)(data, streams);
}

void skip_streams(const CodedData& data, std::span<SkippingStream> streams) {
  HWY_DYNAMIC_DISPATCH(skip)(data, streams);
}

void skip_block(const CodedData& data, SkippingStream& stream) {
  HWY_DYNAMIC_DISPATCH(skip_one)(data, stream);
}

}  // namespace headrace::image
#endif
