// Measuring how long the user's loop waits.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/system/clocks.h"

namespace headrace::internal {

// Times the user's loop at an iterator's next(). One thread at a time drives it, and any may read.
class LoopClock {
 public:
  // The loop begins to wait, unless it is waiting already. Returns whether it has begun.
  bool ask() {
    if (asking()) return false;
    const Seconds time = now();
    asked_ = time;
    if (unserved_since_.load(kRelaxed) == 0) unserved_since_.store(time, kRelaxed);
    if (const Seconds pause = pause_until(time); pause > 0)
      paused_.store(paused_.load(kRelaxed) + pause, kRelaxed);
    if (started_.load(kRelaxed) == 0) {
      cpu_at_start_.store(process_cpu_time(), kRelaxed);
      started_.store(time, kRelaxed);
    }
    balance_.store(balance_.load(kRelaxed) - time, kRelaxed);
    return true;
  }

  // The wait is over, whether or not it `delivered` an element. Requires ask().
  void answer(bool delivered) {
    const Seconds time = now();
    balance_.store(balance_.load(kRelaxed) + time, kRelaxed);
    answered_.store(time, kRelaxed);
    const std::int64_t before = elements_.load(kRelaxed);
    if (before == 0) startup_.store(waited(), kRelaxed);
    if (!delivered) return;
    elements_.store(before + 1, kRelaxed);
    unserved_since_.store(0, kRelaxed);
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
  Seconds elapsed() const { return std::max(last_call() - started_.load(kRelaxed), 0.0); }
  Seconds last_call() const { return asking() ? now() : answered(); }

  // For how long the loop has been asking for its next element, over all its tries.
  Seconds present_wait() const {
    const Seconds since = unserved_since_.load(kRelaxed);
    return since > 0 && asking() ? now() - since : 0;
  }

  // By how much the gaps between calls were far longer than usual, as for an evaluation: before the
  // last call, and up to now.
  Seconds past_pauses() const { return paused_.load(kRelaxed); }
  Seconds paused() const { return past_pauses() + (asking() ? 0 : pause_until(now())); }

  // How many cores the whole process has kept busy since the first call.
  double cores_used() const {
    return (process_cpu_time() - cpu_at_start_.load(kRelaxed)) / (now() - started_.load(kRelaxed));
  }

 private:
  static constexpr std::memory_order kRelaxed = std::memory_order_relaxed;
  static constexpr Seconds kNone = -1e-6;  // Below any rounding error.

  Seconds pause_until(Seconds time) const {
    constexpr Seconds kLongestGap = 0.1;
    const Seconds gap = time - answered();
    if (gap < kLongestGap || elements() == 0) return 0;
    const Seconds usual =
        (answered() - started_.load(kRelaxed) - balance_.load(kRelaxed)) / elements();
    return std::max(gap - std::max(kLongestGap, 10 * usual), 0.0);
  }

  // The time waited, less the time of asking during a wait, so that one load tells all.
  std::atomic<Seconds> balance_ = 0;
  std::atomic<std::int64_t> elements_ = 0;
  std::atomic<Seconds> started_ = 0;
  std::atomic<Seconds> answered_ = 0;
  std::atomic<Seconds> startup_ = 0;
  std::atomic<Seconds> cpu_at_start_ = 0;
  Seconds asked_ = 0;
  std::atomic<Seconds> unserved_since_ = 0;
  std::atomic<Seconds> paused_ = 0;
};

}  // namespace headrace::internal
