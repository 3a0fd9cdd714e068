#pragma once

#include <chrono>

#include "core/mutex.h"

namespace headrace::python {

// Judges whether a parallel callback is bound by the GIL, from samples of whether it was taken when
// a call wanted it. It has no clock and no threads of its own. Thread-safe.
class GilWatch {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // Whether the caller should take a sample now.
  bool sample_due(Time now) {
    const internal::Lock lock(mutex_);
    if (now < next_sample_) return false;
    next_sample_ = now + std::chrono::milliseconds(10);
    return true;
  }

  void record(bool taken) {
    const internal::Lock lock(mutex_);
    if (samples_ == kMemory) {
      samples_ /= 2;
      taken_ /= 2;
    }
    ++samples_;
    taken_ += taken ? 1 : 0;
  }

  // Enough evidence to add no more threads for now.
  bool suspected() const { return mostly_taken(1); }

  // Enough to tell the user.
  bool certain() const { return mostly_taken(12); }

 private:
  static constexpr int kMemory = 256;

  bool mostly_taken(int least_samples) const {
    const internal::Lock lock(mutex_);
    return samples_ >= least_samples && 100 * taken_ >= 85 * samples_;
  }

  mutable internal::Mutex mutex_;
  Time next_sample_ ABSL_GUARDED_BY(mutex_);
  int samples_ ABSL_GUARDED_BY(mutex_) = 0;
  int taken_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace headrace::python
