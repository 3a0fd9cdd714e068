#include "image/taps.h"

#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.h"

namespace headrace::image {

// In units of 1 / (2 * to) input pixels, every position and distance is a whole number.
Taps::Taps(std::int64_t from, std::int64_t to, std::int64_t first, std::int64_t count,
           bool mirrored)
    : starts(internal::round_up<std::int64_t>(count, 4)), lengths(starts.size()) {
  const std::int64_t radius = 2 * std::max(from, to);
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

  for (std::int64_t i = 0; i < count; ++i) {
    const auto height = [&](int tap) {
      return radius - std::abs((2 * (begin + starts[i] + tap) + 1) * to - center(pixel(i)));
    };
    std::int64_t total = 0;
    for (int tap = 0; tap < lengths[i]; ++tap) total += height(tap);
    // Rounding the running sum, rather than each weight, makes the sum exact.
    std::int64_t sum = 0;
    std::int64_t given = 0;
    for (int tap = 0; tap < lengths[i]; ++tap) {
      sum += height(tap);
      const std::int64_t due = ((sum << kWeightBits) + total / 2) / total;
      weights[i * stride + tap] = static_cast<std::int16_t>(due - given);
      given = due;
    }
  }
}

}  // namespace headrace::image
