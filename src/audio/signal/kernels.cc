#include "audio/signal/kernels.h"

#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "audio/signal/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::audio::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Four sums at a time, since each addition waits for the one before.
void sum_rows(std::span<const float> weights, const std::int32_t* offsets, const float* values,
              std::span<float> out) {
  const hn::CappedTag<float, kLanes / 4> d;
  const std::size_t lanes = hn::Lanes(d);
  for (std::size_t i = 0; i < out.size(); i += 4 * lanes) {
    auto first = hn::Zero(d);
    auto second = first;
    auto third = first;
    auto fourth = first;
    for (std::size_t k = 0; k < weights.size(); ++k) {
      const auto weight = hn::Set(d, weights[k]);
      const float* row = values + offsets[k] + i;
      first = hn::Add(first, hn::Mul(weight, hn::LoadU(d, row)));
      second = hn::Add(second, hn::Mul(weight, hn::LoadU(d, row + lanes)));
      third = hn::Add(third, hn::Mul(weight, hn::LoadU(d, row + 2 * lanes)));
      fourth = hn::Add(fourth, hn::Mul(weight, hn::LoadU(d, row + 3 * lanes)));
    }
    hn::StoreU(first, d, &out[i]);
    hn::StoreU(second, d, &out[i + lanes]);
    hn::StoreU(third, d, &out[i + 2 * lanes]);
    hn::StoreU(fourth, d, &out[i + 3 * lanes]);
  }
}

// A power is m * 2^e, with m within a factor of sqrt(2) of 1. With s = (m - 1) / (m + 1), ln(m) is
// 2 (s + s^3 / 3 + s^5 / 5 + ...), whose fifth term is under 3e-8.
void take_logs(std::span<float> powers) {
  constexpr std::int32_t kBitsOfRootOfHalf = 0x3F35'04F3;
  constexpr int kFractionBits = 23;
  constexpr float kTwiceLog10OfE = 2 * std::numbers::log10e;
  constexpr float kLog10Of2 = std::numbers::ln2 / std::numbers::ln10;
  const hn::CappedTag<float, kLanes / 4> d;
  const hn::RebindToSigned<decltype(d)> integers;
  const auto one = hn::Set(d, 1.0F);
  for (std::size_t i = 0; i < powers.size(); i += hn::Lanes(d)) {
    const auto bits = hn::BitCast(integers, hn::Max(hn::LoadU(d, &powers[i]), hn::Set(d, 1e-20F)));
    const auto e =
        hn::ShiftRight<kFractionBits>(hn::Sub(bits, hn::Set(integers, kBitsOfRootOfHalf)));
    const auto m = hn::BitCast(d, hn::Sub(bits, hn::ShiftLeft<kFractionBits>(e)));
    const auto s = hn::Div(hn::Sub(m, one), hn::Add(m, one));
    auto series = hn::Set(d, 1.0F / 7);
    for (const float term : {1.0F / 5, 1.0F / 3, 1.0F})
      series = hn::Add(hn::Mul(series, hn::Mul(s, s)), hn::Set(d, term));
    const auto log = hn::Add(hn::Mul(hn::Mul(s, series), hn::Set(d, kTwiceLog10OfE)),
                             hn::Mul(hn::ConvertTo(d, e), hn::Set(d, kLog10Of2)));
    hn::StoreU(hn::Max(log, hn::Set(d, -10.0F)), d, &powers[i]);
  }
}

}  // namespace headrace::audio::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::audio {

HWY_EXPORT(sum_rows);
HWY_EXPORT(take_logs);

void weighted_sums(std::span<const float> weights, const std::int32_t* offsets, const float* values,
                   std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(sum_rows)(weights, offsets, values, out);
}

void to_log10(std::span<float> powers) { HWY_DYNAMIC_DISPATCH(take_logs)(powers); }

}  // namespace headrace::audio
#endif
