#pragma once

#include <atomic>
#include <cstdint>

#include "core/clocks.h"

namespace headrace::internal {

// Times the user's loop at an iterator's next(). One thread at a time drives it, and any may read.
class LoopClock {
 public:
  // The loop begins to wait, unless it is waiting already. Returns whether it has begun.
  bool ask() {
    if (asking()) return false;
    asked_ = now();
    if (started_.load(kRelaxed) == 0) {
      cpu_at_start_.store(process_cpu_time(), kRelaxed);
      started_.store(asked_, kRelaxed);
    }
    balance_.store(balance_.load(kRelaxed) - asked_, kRelaxed);
    return true;
  }

  // The wait is over, whether or not it `delivered` an element. Requires ask().
  void answer(bool delivered) {
    const Seconds time = now();
    balance_.store(balance_.load(kRelaxed) + time, kRelaxed);
    answered_.store(time, kRelaxed);
    const std::int64_t before = elements_.load(kRelaxed);
    if (before == 0) startup_.store(waited(), kRelaxed);
    if (delivered) elements_.store(before + 1, kRelaxed);
  }

  // For the thread that drives it: when the last wait began and ended.
  Seconds asked() const { return asked_; }
  Seconds answered() const { return answered_.load(kRelaxed); }

  bool asking() const { return balance_.load(kRelaxed) < kNone; }
  std::int64_t elements() const { return elements_.load(kRelaxed); }

  // All waits so far, with one that is going on.
  Seconds waited() const {
    const Seconds balance = balance_.load(kRelaxed);
    return balance < kNone ? balance + now() : balance;
  }

  // The part of that which came before the first element.
  Seconds startup() const { return elements() == 0 ? waited() : startup_.load(kRelaxed); }

  // From the first call to the last. A loop that has been left does not grow older.
  Seconds elapsed() const { return last_call() - started_.load(kRelaxed); }
  Seconds last_call() const { return asking() ? now() : answered(); }

  // How many cores the whole process has kept busy since the first call.
  double cores_used() const {
    return (process_cpu_time() - cpu_at_start_.load(kRelaxed)) / (now() - started_.load(kRelaxed));
  }

 private:
  static constexpr std::memory_order kRelaxed = std::memory_order_relaxed;
  static constexpr Seconds kNone = -1e-6;  // Below any rounding error.

  // The time waited, less the time of asking during a wait, so that one load tells all.
  std::atomic<Seconds> balance_ = 0;
  std::atomic<std::int64_t> elements_ = 0;
  std::atomic<Seconds> started_ = 0;
  std::atomic<Seconds> answered_ = 0;
  std::atomic<Seconds> startup_ = 0;
  std::atomic<Seconds> cpu_at_start_ = 0;
  Seconds asked_ = 0;
};

}  // namespace headrace::internal
