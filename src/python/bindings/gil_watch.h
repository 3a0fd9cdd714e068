// Noticing that a Python function gains nothing from more threads.
#pragma once

#include <cmath>

#include "runtime/tuning/policy.h"

namespace headrace::python {

// Judges whether a function's parallel calls only take turns at the GIL. It has no clock.
class GilWatch {
 public:
  using Seconds = internal::Seconds;

  // A call took `time`, and was without the GIL for `waited` of it. Returns the judgement.
  bool record(Seconds time, Seconds waited) {
    const double kept = std::exp(-time / kMemory);
    time_ = kept * time_ + time;
    waited_ = kept * waited_ + waited;
    return ++calls_ >= kLeastCalls && time_ >= kLeastTime &&
           waited_ >= internal::kGilBoundShare * time_;
  }

 private:
  static constexpr Seconds kMemory = 4;
  // Less than the tuner needs, so that the user hears of it before the calls are taken away.
  static constexpr Seconds kLeastTime = 0.3;
  static constexpr int kLeastCalls = 8;

  Seconds time_ = 0;
  Seconds waited_ = 0;
  std::int64_t calls_ = 0;
};

}  // namespace headrace::python
