#include "image/render/kernels.h"

#include <algorithm>
#include <cstring>

// Highway includes this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/render/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using std::int16_t, std::int32_t, std::size_t, std::uint8_t;

constexpr int32_t kHalf = 1 << (kWeightBits - 1);

#if HWY_TARGET == HWY_SCALAR

void across(const Taps& taps, int channels, std::array<const uint8_t*, 2> in,
            std::array<uint8_t*, 2> out) {
  for (int row = 0; row < 2; ++row) {
    for (size_t i = 0; i < taps.starts.size() * channels; ++i) {
      const size_t x = i / channels;
      int32_t sum = kHalf;
      for (int tap = 0; tap < taps.lengths[x]; ++tap) {
        sum += taps.weights[x * taps.stride + tap] *
               in[row][static_cast<size_t>(taps.starts[x] + tap) * channels + i % channels];
      }
      out[row][i] = static_cast<uint8_t>(std::clamp(sum >> kWeightBits, 0, 255));
    }
  }
}

void down(std::span<const uint8_t* const> rows, const int16_t* weights, size_t size, uint8_t* out) {
  for (size_t i = 0; i < size; ++i) {
    int32_t sum = kHalf;
    for (size_t tap = 0; tap < rows.size(); ++tap) sum += weights[tap] * rows[tap][i];
    out[i] = static_cast<uint8_t>(std::clamp(sum >> kWeightBits, 0, 255));
  }
}

#else

// Adds to each 32-bit lane of `sum` the lane's two 16-bit `values` times the two `weights`.
template <class D, class V>
HWY_INLINE hn::Vec<D> add_pairs(D d, hn::Vec<D> sum, V values, const int16_t* weights) {
  const hn::Repartition<int16_t, D> d16;
  int32_t pair = 0;
  std::memcpy(&pair, weights, sizeof(pair));
  auto rest = hn::Zero(d);
  const auto products = hn::ReorderWidenMulAccumulate(
      d, hn::BitCast(d16, values), hn::BitCast(d16, hn::Set(d, pair)), hn::Zero(d), rest);
  return hn::Add(sum, hn::RearrangeToOddPlusEven(products, rest));
}

// Scales four sums down to bytes, and makes them the four bytes of each lane.
template <class V>
HWY_INLINE V pack(V a, V b, V c, V d) {
  const hn::DFromV<V> d32;
  const hn::Repartition<int16_t, decltype(d32)> d16;
  // A cubic's negative weights can take a sum out of range, though not out of 16 bits.
  const auto clamped_pair = [&](V low, V high) HWY_ATTR {
    const auto pair = hn::OddEven(hn::BitCast(d16, hn::ShiftLeft<16 - kWeightBits>(high)),
                                  hn::BitCast(d16, hn::ShiftRight<kWeightBits>(low)));
    return hn::Clamp(pair, hn::Zero(d16), hn::Set(d16, 255));
  };
  return hn::BitCast(d32, hn::Or(clamped_pair(a, c), hn::ShiftLeft<8>(clamped_pair(b, d))));
}

// Each 128-bit block of a vector works on one row, with a channel in each 32-bit lane.
#if HWY_MAX_BYTES >= 32 && !HWY_HAVE_SCALABLE
constexpr int kRows = 2;
#else
constexpr int kRows = 1;
#endif
using Block = hn::FixedTag<uint8_t, 16>;
using Bytes = hn::FixedTag<uint8_t, size_t{16} * kRows>;
using Sums = hn::Repartition<int32_t, Bytes>;

template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const uint8_t* const* rows, size_t offset) {
  if constexpr (std::is_same_v<D, Block>) {
    return hn::LoadU(d, rows[0] + offset);
  } else {
    return hn::Combine(d, hn::LoadU(Block(), rows[1] + offset),
                       hn::LoadU(Block(), rows[0] + offset));
  }
}

template <class V>
HWY_INLINE void store_blocks(V blocks, uint8_t* const* rows, size_t offset) {
  if constexpr (std::is_same_v<hn::DFromV<V>, Block>) {
    hn::StoreU(blocks, Block(), rows[0] + offset);
  } else {
    hn::StoreU(hn::LowerHalf(blocks), Block(), rows[0] + offset);
    hn::StoreU(hn::UpperHalf(Block(), blocks), Block(), rows[1] + offset);
  }
}

// Byte shuffles for one number of channels. An index with its top bit set gives 0.
struct Shuffles {
  explicit constexpr Shuffles(int channels) {
    for (int i = 0; i < 16; ++i) {
      const int channel = i / 4;
      const int pixel = i / 2 % 2;
      const bool zero = i % 2 == 1 || channel >= channels;
      first_pair[i] = zero ? 0x80 : pixel * channels + channel;
      second_pair[i] = zero ? 0x80 : (pixel + 2) * channels + channel;
      interleave[i] = (i % channels * 4 + i / channels) % 16;
    }
  }

  alignas(16) uint8_t first_pair[16] = {};
  alignas(16) uint8_t second_pair[16] = {};
  alignas(16) uint8_t interleave[16] = {};
};

constexpr Shuffles kShuffles[] = {Shuffles(1), Shuffles(2), Shuffles(3), Shuffles(4)};

// kStride is taps.stride, or 0 for any multiple of 4.
template <int kStride>
HWY_INLINE hn::Vec<Sums> sum_pixel(const uint8_t* const* in, size_t offset, const int16_t* weights,
                                   size_t stride, size_t channels, hn::Vec<Bytes> first_pair,
                                   hn::Vec<Bytes> second_pair) {
  auto sum = hn::Set(Sums(), kHalf);
  for (size_t tap = 0; tap < (kStride == 0 ? stride : kStride); tap += 4) {
    const auto pixels = load_blocks(Bytes(), in, offset + tap * channels);
    sum = add_pairs(Sums(), sum, hn::TableLookupBytesOr0(pixels, first_pair), weights + tap);
    if (kStride == 2) break;
    sum = add_pairs(Sums(), sum, hn::TableLookupBytesOr0(pixels, second_pair), weights + tap + 2);
  }
  return sum;
}

template <int kStride>
void across_with(const Taps& taps, size_t channels, std::array<const uint8_t*, 2> in,
                 std::array<uint8_t*, 2> out) {
  const Shuffles& shuffles = kShuffles[channels - 1];
  const auto first_pair = hn::LoadDup128(Bytes(), shuffles.first_pair);
  const auto second_pair = hn::LoadDup128(Bytes(), shuffles.second_pair);
  const auto interleave = hn::LoadDup128(Bytes(), shuffles.interleave);
  const size_t stride = kStride == 0 ? taps.stride : kStride;
  const std::span<const int32_t> starts = taps.starts;
  const int16_t* weights = taps.weights.data();
  for (int row = 0; row < 2; row += kRows) {
    for (size_t x = 0; x < starts.size(); x += 4) {
      const auto pixel = [&](size_t i) HWY_ATTR {
        return sum_pixel<kStride>(&in[row], starts[i] * channels, weights + i * stride, stride,
                                  channels, first_pair, second_pair);
      };
      const auto planar =
          hn::BitCast(Bytes(), pack(pixel(x), pixel(x + 1), pixel(x + 2), pixel(x + 3)));
      store_blocks(hn::TableLookupBytes(planar, interleave), &out[row], x * channels);
    }
  }
}

void across(const Taps& taps, int channels, std::array<const uint8_t*, 2> in,
            std::array<uint8_t*, 2> out) {
  if (taps.stride == 2) return across_with<2>(taps, channels, in, out);
  if (taps.stride == 4) return across_with<4>(taps, channels, in, out);
  across_with<0>(taps, channels, in, out);
}

void down(std::span<const uint8_t* const> rows, const int16_t* weights, size_t size, uint8_t* out) {
  const hn::CappedTag<uint8_t, 64> d8;
  const hn::Repartition<std::uint16_t, decltype(d8)> d16;
  const hn::Repartition<int32_t, decltype(d8)> d32;
  const auto low_bytes = hn::Set(d16, 0xFF);
  for (size_t i = 0; i < size; i += hn::Lanes(d8)) {
    // Sum n is for byte n of each 32-bit lane.
    auto sum0 = hn::Set(d32, kHalf);
    auto sum1 = sum0;
    auto sum2 = sum0;
    auto sum3 = sum0;
    for (size_t tap = 0; tap < rows.size(); tap += 2) {
      const auto a = hn::BitCast(d32, hn::LoadU(d8, rows[tap] + i));
      const auto b = hn::BitCast(d32, hn::LoadU(d8, rows[tap + 1] + i));
      const auto low = hn::OddEven(hn::BitCast(d16, hn::ShiftLeft<16>(b)), hn::BitCast(d16, a));
      const auto high = hn::OddEven(hn::BitCast(d16, b), hn::BitCast(d16, hn::ShiftRight<16>(a)));
      sum0 = add_pairs(d32, sum0, hn::And(low, low_bytes), weights + tap);
      sum1 = add_pairs(d32, sum1, hn::ShiftRight<8>(low), weights + tap);
      sum2 = add_pairs(d32, sum2, hn::And(high, low_bytes), weights + tap);
      sum3 = add_pairs(d32, sum3, hn::ShiftRight<8>(high), weights + tap);
    }
    hn::StoreU(hn::BitCast(d8, pack(sum0, sum1, sum2, sum3)), d8, out + i);
  }
}

#endif

void split(const uint8_t* in, size_t width, uint8_t* out) {
  const hn::CappedTag<uint8_t, 32> d;
  size_t x = 0;
  for (; x + hn::Lanes(d) <= width; x += hn::Lanes(d)) {
    hn::Vec<decltype(d)> red;
    hn::Vec<decltype(d)> green;
    hn::Vec<decltype(d)> blue;
    hn::LoadInterleaved3(d, in + 3 * x, red, green, blue);
    hn::StoreU(red, d, out + x);
    hn::StoreU(green, d, out + width + x);
    hn::StoreU(blue, d, out + 2 * width + x);
  }
  for (size_t i = 3 * x; i < 3 * width; ++i) out[i % 3 * width + i / 3] = in[i];
}

void affine(const uint8_t* in, const float* mean, const float* scale, size_t size, float* out) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<int32_t, decltype(d)> d32;
  const hn::Rebind<uint8_t, decltype(d)> d8;
  size_t i = 0;
  for (; i + hn::Lanes(d) <= size; i += hn::Lanes(d)) {
    const auto pixels = hn::ConvertTo(d, hn::PromoteTo(d32, hn::LoadU(d8, in + i)));
    hn::StoreU(hn::Mul(hn::Sub(pixels, hn::LoadU(d, mean + i)), hn::LoadU(d, scale + i)), d,
               out + i);
  }
  for (; i < size; ++i) out[i] = (static_cast<float>(in[i]) - mean[i]) * scale[i];
}

}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {

HWY_EXPORT(across);
HWY_EXPORT(down);
HWY_EXPORT(split);
HWY_EXPORT(affine);

void resample_across(const Taps& taps, int channels, std::array<const std::uint8_t*, 2> in,
                     std::array<std::uint8_t*, 2> out) {
  HWY_DYNAMIC_DISPATCH(across)(taps, channels, in, out);
}

void resample_down(std::span<const std::uint8_t* const> rows, const std::int16_t* weights,
                   std::size_t size, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(down)(rows, weights, size, out);
}

void split_rgb(const std::uint8_t* in, std::size_t width, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(split)(in, width, out);
}

void standardize(const std::uint8_t* in, const float* mean, const float* scale, std::size_t size,
                 float* out) {
  HWY_DYNAMIC_DISPATCH(affine)(in, mean, scale, size, out);
}

}  // namespace headrace::image
#endif
