// What a stage's buffers and threads report, and the instrument that they do it with.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/arithmetic.h"
#include "runtime/metrics/stopwatch.h"

namespace headrace::internal {

// Over some stretch of time. A stage within an interleave has several buffers at once.
struct Usage {
  Seconds buffer_time = 0;  // For which buffers were open.
  Seconds starved = 0;      // Their readers waited.
  Seconds held = 0;         // Their producers were idle because of the depth,
  Seconds over_budget = 0;  // or because of a limit in bytes.
  std::int64_t taken = 0;
  std::int64_t found = 0;              // The ready slots that each take found, added up.
  std::int64_t low_water = kInt64Max;  // The fewest that one left.

  Seconds call_time = 0;   // The number of calls allowed, times the time.
  Seconds active = 0;      // The same for the calls that were running.
  std::int64_t parts = 0;  // That calls finished,
  Seconds work = 0;        // how long those calls took,
  Times times{};           // and what they did.

  Usage& operator+=(const Usage& other) {
    buffer_time += other.buffer_time;
    starved += other.starved;
    held += other.held;
    over_budget += other.over_budget;
    taken += other.taken;
    found += other.found;
    low_water = std::min(low_water, other.low_water);
    call_time += other.call_time;
    active += other.active;
    parts += other.parts;
    work += other.work;
    times = times + other.times;
    return *this;
  }
};

// The area under a level. It reads the clock only when the level changes.
class Integral {
 public:
  double level() const { return level_; }

  void set(double level) {
    if (level == level_) return;
    advance(now());
    level_ = level;
  }

  // The area since the last call.
  Seconds take(Seconds time) {
    advance(time);
    return std::exchange(area_, 0);
  }

 private:
  void advance(Seconds time) { area_ += level_ * (time - std::exchange(since_, time)); }

  double level_ = 0;
  Seconds since_ = 0;
  Seconds area_ = 0;
};

// Collects a Usage. Its owner's mutex guards it.
class Gauge {
 public:
  // The reader found `ready` slots, with the one that it took, unless it had to wait.
  void took(bool waited, std::int64_t ready) {
    ++counts_.taken;
    counts_.found += waited ? 0 : ready;
    counts_.low_water = std::min(counts_.low_water, waited ? 0 : ready - 1);
  }

  void begin_call() { active_.set(active_.level() + 1); }

  void end_call(std::int64_t parts, Seconds work, const Times& times) {
    active_.set(active_.level() - 1);
    counts_ += {.parts = parts, .work = work, .times = times};
  }

  // All since the last call.
  Usage take() {
    const Seconds time = now();
    return std::exchange(counts_, {}) += {.buffer_time = buffers.take(time),
                                          .starved = starved.take(time),
                                          .held = held.take(time),
                                          .over_budget = over_budget.take(time),
                                          .call_time = calls.take(time),
                                          .active = active_.take(time)};
  }

  Integral buffers;
  Integral starved;
  Integral held;
  Integral over_budget;
  Integral calls;

 private:
  Integral active_;
  Usage counts_;
};

}  // namespace headrace::internal
