#include "audio/signal/kernels.h"

#include <algorithm>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "audio/signal/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::audio::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Two vectors of columns at a time, since each addition waits for the one before.
void sum_rows(const FilterGroup& group, const float* table, const std::int32_t* row_starts,
              std::span<GroupValues> out) {
  const hn::CappedTag<float, kLanes / 2> d;
  const std::size_t lanes = hn::Lanes(d);
  for (std::size_t i = 0; i < out.size(); i += 2 * lanes) {
    auto left0 = hn::Zero(d), left1 = left0, left2 = left0, left3 = left0;
    auto right0 = left0, right1 = left0, right2 = left0, right3 = left0;
    const std::int32_t* row_start = row_starts + group.first_row;
    for (const GroupValues& weights : group.weights) {
      const float* row = table + *row_start++ + i;
      const auto left = hn::LoadU(d, row);
      const auto right = hn::LoadU(d, row + lanes);
      const auto add = [&](float weight, auto& left_sum, auto& right_sum) HWY_ATTR {
        left_sum = hn::Add(left_sum, hn::Mul(hn::Set(d, weight), left));
        right_sum = hn::Add(right_sum, hn::Mul(hn::Set(d, weight), right));
      };
      add(weights[0], left0, right0);
      add(weights[1], left1, right1);
      add(weights[2], left2, right2);
      add(weights[3], left3, right3);
    }
    hn::StoreInterleaved4(left0, left1, left2, left3, d, out[i].data());
    hn::StoreInterleaved4(right0, right1, right2, right3, d, out[i + lanes].data());
  }
}

// Bins k and size - k of `half` together give bin k of the even samples' transform and of the odd
// samples', each doubled. The odd samples lag by one, which turns theirs by the bin's angle.
void unpack_powers(const float* half, std::int64_t size, const float* cosines, const float* sines,
                   std::span<float> out) {
  const hn::CappedTag<float, kLanes / 2> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  for (std::int64_t k = 0; k <= size; k += lanes) {
    auto re = hn::Zero(d), im = re, mirror_re = re, mirror_im = re;
    hn::LoadInterleaved2(d, half + 2 * k, re, im);
    hn::LoadInterleaved2(d, half + 2 * (size - k - lanes + 1), mirror_re, mirror_im);
    mirror_re = hn::Reverse(d, mirror_re);
    mirror_im = hn::Reverse(d, mirror_im);
    const auto odd_re = hn::Add(im, mirror_im);
    const auto odd_im = hn::Sub(mirror_re, re);
    const auto cosine = hn::LoadU(d, cosines + k);
    const auto sine = hn::LoadU(d, sines + k);
    const auto sum_re =
        hn::Add(hn::Add(re, mirror_re), hn::Add(hn::Mul(cosine, odd_re), hn::Mul(sine, odd_im)));
    const auto sum_im =
        hn::Add(hn::Sub(im, mirror_im), hn::Sub(hn::Mul(cosine, odd_im), hn::Mul(sine, odd_re)));
    const auto fourfold = hn::Add(hn::Mul(sum_re, sum_re), hn::Mul(sum_im, sum_im));
    hn::StoreU(hn::Mul(fourfold, hn::Set(d, 0.25F)), d, &out[k]);
  }
}

// A power is m * 2^e, with m within a factor of sqrt(2) of 1. With s = (m - 1) / (m + 1), ln(m) is
// 2 (s + s^3 / 3 + s^5 / 5 + ...), whose fifth term is under 3e-8.
void take_logs(std::span<float> powers) {
  constexpr std::int32_t kBitsOfRootOfHalf = 0x3F35'04F3;
  constexpr int kFractionBits = 23;
  constexpr float kTwiceLog10OfE = 2 * std::numbers::log10e;
  constexpr float kLog10Of2 = std::numbers::ln2 / std::numbers::ln10;
  const hn::CappedTag<float, kLanes / 2> d;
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
HWY_EXPORT(unpack_powers);

std::vector<FilterGroup> grouped(std::span<const Filter> filters) {
  std::vector<FilterGroup> groups;
  while (!filters.empty()) {
    const std::span members = filters.first(std::min(std::ssize(filters), kGroupSize));
    filters = filters.subspan(members.size());
    FilterGroup& group = groups.emplace_back();
    group.first_row = std::ranges::min_element(members, {}, &Filter::first_row)->first_row;
    for (std::size_t member = 0; member < members.size(); ++member) {
      const auto& [first_row, weights] = members[member];
      const std::size_t start = first_row - group.first_row;
      group.weights.resize(std::max(group.weights.size(), start + weights.size()));
      for (std::size_t i = 0; i < weights.size(); ++i)
        group.weights[start + i][member] = weights[i];
    }
  }
  return groups;
}

void apply_filters(const FilterGroup& group, const float* table, const std::int32_t* row_starts,
                   std::span<GroupValues> out) {
  HWY_DYNAMIC_DISPATCH(sum_rows)(group, table, row_starts, out);
}

void real_powers(const float* half, std::int64_t size, const float* cosines, const float* sines,
                 std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(unpack_powers)(half, size, cosines, sines, out);
}

void to_log10(std::span<GroupValues> powers) {
  HWY_DYNAMIC_DISPATCH(take_logs)({powers.front().data(), powers.size() * kGroupSize});
}

}  // namespace headrace::audio
#endif
