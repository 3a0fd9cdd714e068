// The trainer's rate.
#pragma once

#include <cstdint>
#include <deque>

namespace headrace::train {

// The examples per second of some steps, in the terms of tf_cnn_benchmarks.
class Speed {
 public:
  void add(double examples, double seconds);

  std::int64_t steps() const { return steps_; }
  double seconds() const { return seconds_; }

  // All the examples over all the time.
  double mean() const;

  // The standard error of the steps' own rates.
  double uncertainty() const;

  // A standard deviation of those that outliers do not sway: 1.4826 times the median absolute
  // deviation. It is of the last 1,000 steps.
  double jitter() const;

 private:
  std::int64_t steps_ = 0;
  double examples_ = 0;
  double seconds_ = 0;
  double rates_ = 0;  // The sums of each step's rate, and of its square.
  double squares_ = 0;
  std::deque<double> recent_;
};

}  // namespace headrace::train
