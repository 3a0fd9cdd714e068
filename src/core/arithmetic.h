// Arithmetic on counts that does not overflow.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace headrace::internal {

inline constexpr std::int64_t kInt64Max = std::numeric_limits<std::int64_t>::max();

// All of these are for numbers that are not negative.

inline std::int64_t saturating_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? kInt64Max : sum;
}

inline std::int64_t saturating_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kInt64Max : product;
}

// Finite even if `whole` is 0.
inline double ratio(double part, double whole) { return part / std::max(whole, 1e-9); }

template <typename T>
constexpr T divide_up(T value, T divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

template <typename T>
constexpr T round_up(T value, T multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace headrace::internal
