#include "core/portable_math.h"

#include <cmath>
#include <numbers>

namespace headrace::internal {

double portable_log(double x) {
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent) * std::numbers::sqrt2;
  const double t = (fraction - 1) / (fraction + 1);
  double series = 0;  // atanh(t) / t
  for (int n = 21; n >= 1; n -= 2) series = series * t * t + 1.0 / n;
  return 2 * t * series + (exponent - 0.5) * std::numbers::ln2;
}

double portable_exp(double x) {
  const double twos = std::round(x / std::numbers::ln2);
  const double rest = x - twos * std::numbers::ln2;
  double series = 1;
  for (int n = 14; n >= 1; --n) series = 1 + series * rest / n;
  return std::ldexp(series, static_cast<int>(twos));
}

double sin_of_degrees(double angle) {
  angle = std::remainder(angle, 360);
  if (std::fabs(angle) > 90) angle = std::copysign(180, angle) - angle;
  if (std::fabs(angle) == 90) return angle / 90;
  const double x = angle * (std::numbers::pi / 180);
  double series = 1;  // sin(x) / x
  for (int n = 22; n >= 2; n -= 2) series = 1 - series * x * x / (n * (n + 1));
  return x * series;
}

double cos_of_degrees(double angle) { return sin_of_degrees(90 - angle); }

}  // namespace headrace::internal
