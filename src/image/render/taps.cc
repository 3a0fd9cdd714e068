#include "image/render/taps.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/arithmetic.h"

namespace headrace::image {
namespace {

// Keys's cubic with a = -0.5, as in Pillow and TensorFlow, at a distance below 2.
double cubic(double x) {
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((-0.5 * x + 2.5) * x - 4) * x + 2;
}

}  // namespace

// In units of 1 / (2 * to) input pixels, every position and distance is a whole number.
Taps::Taps(ResizeMethod method, std::int64_t from, std::int64_t to, std::int64_t first,
           std::int64_t count, bool mirrored, bool wants_shares)
    : starts(internal::round_up<std::int64_t>(count, 4)), lengths(starts.size()) {
  const bool is_cubic = method == ResizeMethod::kBicubic;
  const std::int64_t unit = 2 * std::max(from, to);  // Of the filter's distances.
  const std::int64_t radius = is_cubic ? 2 * unit : unit;
  const auto center = [&](std::int64_t x) { return (2 * x + 1) * from; };
  const auto lowest = [&](std::int64_t x) {
    return std::max(center(x) - radius + to, 0L) / (2 * to);
  };
  const auto past_highest = [&](std::int64_t x) {
    return std::min((center(x) + radius + to - 1) / (2 * to), from);
  };
  const auto pixel = [&](std::int64_t i) { return first + (mirrored ? count - 1 - i : i); };

  begin = lowest(first);
  end = past_highest(first + count - 1);
  for (std::int64_t i = 0; i < count; ++i) {
    starts[i] = static_cast<std::int32_t>(lowest(pixel(i)) - begin);
    lengths[i] = static_cast<std::int32_t>(past_highest(pixel(i)) - begin - starts[i]);
  }
  const int longest = std::ranges::max(lengths);
  stride = longest <= 2 ? 2 : internal::round_up(longest, 4);
  weights.resize(starts.size() * stride);
  if (wants_shares) shares.resize(weights.size());

  const double per_unit = 1 / static_cast<double>(unit);
  std::vector<double> sums(longest);
  for (std::int64_t i = 0; i < count; ++i) {
    double sum = 0;
    std::int64_t offset = (2 * (begin + starts[i]) + 1) * to - center(pixel(i));
    for (int tap = 0; tap < lengths[i]; ++tap, offset += 2 * to) {
      const double distance = std::abs(static_cast<double>(offset)) * per_unit;
      sums[tap] = sum += is_cubic ? cubic(distance) : 1 - distance;
    }
    for (int tap = 0; wants_shares && tap < lengths[i]; ++tap)
      shares[i * stride + tap] =
          static_cast<float>((sums[tap] - (tap > 0 ? sums[tap - 1] : 0)) / sum);
    // Rounding the running sum, rather than each weight, makes the sum exact. The bias keeps what
    // is truncated above 0.
    constexpr int kOne = 1 << kWeightBits;
    const double scale = kOne / sum;
    for (int tap = 0, given = kOne; tap < lengths[i]; ++tap) {
      const auto due = static_cast<int>(sums[tap] * scale + (kOne + 0.5));
      weights[i * stride + tap] = static_cast<std::int16_t>(due - std::exchange(given, due));
    }
  }
}

}  // namespace headrace::image
