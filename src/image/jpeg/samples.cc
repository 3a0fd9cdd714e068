#include "image/jpeg/samples.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/jpeg/samples.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using std::int16_t, std::int32_t, std::size_t, std::uint8_t;

#if HWY_TARGET == HWY_SCALAR || HWY_HAVE_SCALABLE

bool has_simd() { return false; }
void transform_blocks(const BlockRow& /*blocks*/, uint8_t* /*out*/, size_t /*pitch*/) {}
void interpolate_across(const ChromaRow& /*row*/, bool /*is_subsampled_down*/, uint8_t* /*out*/) {}
void interpolate_down(const ChromaRow& /*row*/, bool /*is_lower*/, uint8_t* /*out*/) {}
void convert_pixels(const uint8_t* /*y*/, const uint8_t* /*cb*/, const uint8_t* /*cr*/,
                    size_t /*count*/, int /*channels*/, uint8_t* /*out*/) {}

#else

bool has_simd() { return true; }

// In the transform, each 128 bits of a vector are a row of another block.
constexpr size_t kBlocks = HWY_MAX_BYTES / 16;
using Shorts = hn::FixedTag<int16_t, 8 * kBlocks>;
using Ints = hn::Repartition<int32_t, Shorts>;
using Bytes = hn::Repartition<uint8_t, Shorts>;
using HalfBytes = hn::Rebind<uint8_t, Shorts>;
using Row = hn::Vec<Shorts>;
using Rows = std::array<Row, 8>;

// A vector of 16-bit numbers that has been widened to 32 bits.
struct Wide {
  hn::Vec<Ints> low;
  hn::Vec<Ints> high;
};

HWY_INLINE Wide plus(const Wide& a, const Wide& b) {
  return {hn::Add(a.low, b.low), hn::Add(a.high, b.high)};
}

HWY_INLINE Wide minus(const Wide& a, const Wide& b) {
  return {hn::Sub(a.low, b.low), hn::Sub(a.high, b.high)};
}

// Two vectors, interleaved so that one instruction can weigh and add them.
class Pair {
 public:
  HWY_INLINE Pair(Row a, Row b)
      : low_(hn::InterleaveLower(Shorts(), a, b)), high_(hn::InterleaveUpper(Shorts(), a, b)) {}

  // a * a_weight + b * b_weight
  HWY_INLINE Wide weigh(int a_weight, int b_weight) const {
    const Row weights =
        hn::BitCast(Shorts(), hn::Set(Ints(), b_weight * 65536 + (a_weight & 0xFFFF)));
    return {products(low_, weights), products(high_, weights)};
  }

 private:
  static HWY_INLINE hn::Vec<Ints> products(Row values, Row weights) {
    auto rest = hn::Zero(Ints());
    const auto sum = hn::ReorderWidenMulAccumulate(Ints(), values, weights, hn::Zero(Ints()), rest);
    return hn::RearrangeToOddPlusEven(sum, rest);
  }

  Row low_;
  Row high_;
};

// Undoes the widening of a Pair, with saturation.
template <int kShift>
HWY_INLINE Row narrow(const Wide& value) {
  const auto low = hn::ShiftRight<kShift>(value.low);
  const auto high = hn::ShiftRight<kShift>(value.high);
#if HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128
  return hn::ReorderDemote2To(Shorts(), low, high);  // On x86, its order is just the one needed.
#else
  const hn::Half<Shorts> half;
  return hn::Combine(Shorts(), hn::DemoteTo(half, high), hn::DemoteTo(half, low));
#endif
}

// The inverse transform of each column, by the factorisation of Loeffler, Ligtenberg and Moschytz.
// The constants have 13 bits of fraction, and each is named after its first three digits. `bias` is
// added before the results are shifted down.
template <int kShift>
HWY_INLINE void transform_columns(Rows& rows, int32_t bias) {
  constexpr int kOne = 1 << 13;
  constexpr int k029 = 2446, k039 = 3196, k054 = 4433, k076 = 6270, k089 = 7373, k117 = 9633;
  constexpr int k150 = 12299, k184 = 15137, k196 = 16069, k205 = 16819, k256 = 20995, k307 = 25172;

  const Wide biases = {hn::Set(Ints(), bias), hn::Set(Ints(), bias)};
  const Pair rows_0_4(rows[0], rows[4]);
  const Pair rows_2_6(rows[2], rows[6]);
  const Wide sum = plus(rows_0_4.weigh(kOne, kOne), biases);
  const Wide difference = plus(rows_0_4.weigh(kOne, -kOne), biases);
  const Wide outer = rows_2_6.weigh(k054 + k076, k054);
  const Wide inner = rows_2_6.weigh(k054, k054 - k184);

  const Pair sums(hn::Add(rows[7], rows[3]), hn::Add(rows[5], rows[1]));
  const Pair rows_7_1(rows[7], rows[1]);
  const Pair rows_5_3(rows[5], rows[3]);
  const Wide first = sums.weigh(k117 - k196, k117);
  const Wide second = sums.weigh(k117, k117 - k039);

  const auto set = [&](int row, const Wide& even, const Wide& odd) HWY_ATTR {
    rows[row] = narrow<kShift>(plus(even, odd));
    rows[7 - row] = narrow<kShift>(minus(even, odd));
  };
  set(0, plus(sum, outer), plus(second, rows_7_1.weigh(-k089, k150 - k089)));
  set(3, minus(sum, outer), plus(first, rows_7_1.weigh(k029 - k089, -k089)));
  set(1, plus(difference, inner), plus(first, rows_5_3.weigh(-k256, k307 - k256)));
  set(2, minus(difference, inner), plus(second, rows_5_3.weigh(k205 - k256, -k256)));
}

// Three such shuffles transpose a block.
HWY_INLINE Rows shuffled(const Rows& rows) {
  const auto lower = [&](int i)
                         HWY_ATTR { return hn::InterleaveLower(Shorts(), rows[i], rows[i + 4]); };
  const auto upper = [&](int i)
                         HWY_ATTR { return hn::InterleaveUpper(Shorts(), rows[i], rows[i + 4]); };
  return {lower(0), upper(0), lower(1), upper(1), lower(2), upper(2), lower(3), upper(3)};
}

// The row at `offset` of each of `blocks`.
template <class D>
HWY_INLINE hn::Vec<D> load_rows(D d, const int16_t* const* blocks, int offset) {
  if constexpr (hn::MaxLanes(D()) == 8) {
    return hn::Load(d, blocks[0] + offset);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_rows(half, blocks + hn::MaxLanes(half) / 8, offset),
                       load_rows(half, blocks, offset));
  }
}

void transform_blocks(const BlockRow& blocks, uint8_t* out, size_t pitch) {
  const auto [first, count, across, mcu_size, quantization] = blocks;
  Rows factors;
  for (int row = 0; row < 8; ++row)
    factors[row] =
        hn::LoadDup128(Shorts(), reinterpret_cast<const int16_t*>(quantization) + 8 * row);
  for (size_t i = 0; i < count; i += kBlocks, out += 8 * kBlocks) {
    std::array<const int16_t*, kBlocks> group{};
    for (size_t n = 0; n < kBlocks; ++n) {
      const size_t block = std::min(i + n, count - 1);
      group[n] = first + (across == 1 ? block * mcu_size : block / 2 * mcu_size + block % 2 * 64);
    }
    Rows rows;
#pragma GCC unroll 8
    for (int row = 0; row < 8; ++row)
      rows[row] = hn::Mul(load_rows(Shorts(), group.data(), 8 * row), factors[row]);
    transform_columns<11>(rows, 1 << 10);  // It keeps 2 bits of fraction.
    rows = shuffled(shuffled(shuffled(rows)));
    transform_columns<18>(rows, (128 << 18) + (1 << 17));
    rows = shuffled(shuffled(shuffled(rows)));
#pragma GCC unroll 8
    for (int row = 0; row < 8; ++row)
      hn::StoreU(hn::DemoteTo(HalfBytes(), rows[row]), HalfBytes(), out + row * pitch);
  }
}

HWY_INLINE Row load_samples(const uint8_t* samples) {
  return hn::PromoteTo(Shorts(), hn::LoadU(HalfBytes(), samples));
}

// Four times the interpolation that is a quarter of the way from `nearer` to `farther`.
HWY_INLINE Row three_to_one(Row nearer, Row farther) {
  return hn::Add(hn::Add(nearer, nearer), hn::Add(nearer, farther));
}

// The amounts that are added before rounding down alternate, so that the results have no bias.
void interpolate_across(const ChromaRow& row, bool is_subsampled_down, uint8_t* out) {
  const auto [nearer, farther, count] = row;
  const Row left_bias = hn::Set(Shorts(), is_subsampled_down ? 8 : 4);
  const Row right_bias = hn::Set(Shorts(), is_subsampled_down ? 7 : 8);
  for (size_t i = 0; i < count; i += hn::Lanes(Shorts())) {
    const Row before = three_to_one(load_samples(nearer + i - 1), load_samples(farther + i - 1));
    const Row own = three_to_one(load_samples(nearer + i), load_samples(farther + i));
    const Row after = three_to_one(load_samples(nearer + i + 1), load_samples(farther + i + 1));
    const Row left = hn::ShiftRight<4>(hn::Add(three_to_one(own, before), left_bias));
    const Row right = hn::ShiftRight<4>(hn::Add(three_to_one(own, after), right_bias));
    hn::StoreU(hn::BitCast(Bytes(), hn::Or(left, hn::ShiftLeft<8>(right))), Bytes(), out + 2 * i);
  }
}

void interpolate_down(const ChromaRow& row, bool is_lower, uint8_t* out) {
  const Row bias = hn::Set(Shorts(), is_lower ? 2 : 1);
  for (size_t i = 0; i < row.count; i += hn::Lanes(Shorts())) {
    const Row sum = three_to_one(load_samples(row.nearer + i), load_samples(row.farther + i));
    hn::StoreU(hn::DemoteTo(HalfBytes(), hn::ShiftRight<2>(hn::Add(sum, bias))), HalfBytes(),
               out + i);
  }
}

// The factors of JFIF have 16 bits of fraction. Whole multiples are added apart, so that the rest
// of each fits in 16 bits.
HWY_INLINE std::array<Row, 3> to_rgb(Row y, Row cb, Row cr) {
  const auto scaled = [](Row doubled, int factor) HWY_ATTR {
    const Row twice = hn::MulHigh(doubled, hn::Set(Shorts(), static_cast<int16_t>(factor)));
    return hn::ShiftRight<1>(hn::Add(twice, hn::Set(Shorts(), 1)));
  };
  const Row blue = hn::Sub(cb, hn::Set(Shorts(), 128));
  const Row red = hn::Sub(cr, hn::Set(Shorts(), 128));
  const Row two_blue = hn::Add(blue, blue);
  const Wide halves = {hn::Set(Ints(), 1 << 15), hn::Set(Ints(), 1 << 15)};
  return {hn::Add(hn::Add(y, red), scaled(hn::Add(red, red), 91881 - 65536)),
          hn::Add(hn::Sub(y, red),
                  narrow<16>(plus(Pair(blue, red).weigh(-22554, 65536 - 46802), halves))),
          hn::Add(hn::Add(y, two_blue), scaled(two_blue, 116130 - 2 * 65536))};
}

// The even and the odd pixels are converted apart, so that no byte has to change its place.
void convert_pixels(const uint8_t* y, const uint8_t* cb, const uint8_t* cr, size_t count,
                    int channels, uint8_t* out) {
  const Row most = hn::Set(Shorts(), 255);
  const auto even = [&](Row pairs) HWY_ATTR { return hn::And(pairs, most); };
  const auto odd = [&](Row pairs) HWY_ATTR { return hn::And(hn::ShiftRight<8>(pairs), most); };
  for (size_t i = 0; i < count; i += hn::Lanes(Bytes())) {
    const Row ys = hn::BitCast(Shorts(), hn::LoadU(Bytes(), y + i));
    const Row cbs = hn::BitCast(Shorts(), hn::LoadU(Bytes(), cb + i));
    const Row crs = hn::BitCast(Shorts(), hn::LoadU(Bytes(), cr + i));
    const std::array evens = to_rgb(even(ys), even(cbs), even(crs));
    const std::array odds = to_rgb(odd(ys), odd(cbs), odd(crs));
    const auto channel = [&](int c) HWY_ATTR {
      const Row zero = hn::Zero(Shorts());
      return hn::BitCast(Bytes(), hn::Or(hn::Clamp(evens[c], zero, most),
                                         hn::ShiftLeft<8>(hn::Clamp(odds[c], zero, most))));
    };
    if (channels == 3) {
      hn::StoreInterleaved3(channel(0), channel(1), channel(2), Bytes(), out + 3 * i);
    } else {
      hn::StoreInterleaved4(channel(0), channel(1), channel(2), hn::Set(Bytes(), 255), Bytes(),
                            out + 4 * i);
    }
  }
}

#endif

}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {

HWY_EXPORT(has_simd);
HWY_EXPORT(transform_blocks);
HWY_EXPORT(interpolate_across);
HWY_EXPORT(interpolate_down);
HWY_EXPORT(convert_pixels);

bool can_make_samples() { return HWY_DYNAMIC_DISPATCH(has_simd)(); }

void inverse_dct(const BlockRow& blocks, std::uint8_t* out, std::size_t pitch) {
  HWY_DYNAMIC_DISPATCH(transform_blocks)(blocks, out, pitch);
}

void upsample_across(const ChromaRow& row, bool is_subsampled_down, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(interpolate_across)(row, is_subsampled_down, out);
}

void upsample_down(const ChromaRow& row, bool is_lower, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(interpolate_down)(row, is_lower, out);
}

void ycbcr_to_rgb(const std::uint8_t* y, const std::uint8_t* cb, const std::uint8_t* cr,
                  std::size_t count, int channels, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(convert_pixels)(y, cb, cr, count, channels, out);
}

}  // namespace headrace::image
#endif
