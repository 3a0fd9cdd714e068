#include "tools/train/speed.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/arithmetic.h"

namespace headrace::train {
namespace {

constexpr std::size_t kRecentSteps = 1000;

double median(std::vector<double>& values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace

using internal::ratio;

void Speed::add(double examples, double seconds) {
  const double rate = recent_.emplace_back(ratio(examples, seconds));
  if (recent_.size() > kRecentSteps) recent_.pop_front();
  ++steps_;
  examples_ += examples;
  seconds_ += seconds;
  rates_ += rate;
  squares_ += rate * rate;
}

double Speed::mean() const { return ratio(examples_, seconds_); }

double Speed::uncertainty() const {
  const auto count = static_cast<double>(steps_);
  const double variance = ratio(squares_, count) - std::pow(ratio(rates_, count), 2);
  return std::sqrt(ratio(std::max(variance, 0.0), count));
}

double Speed::jitter() const {
  std::vector<double> values(recent_.begin(), recent_.end());
  const double middle = median(values);
  for (double& value : values) value = std::abs(value - middle);
  return 1.4826 * median(values);
}

}  // namespace headrace::train
