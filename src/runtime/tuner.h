#pragma once

#include <chrono>
#include <cstdint>

#include "runtime/work.h"

namespace headrace::internal {

// Chooses one Window's settings from what the Window reports. It has no clock and no threads, so
// its choices are a function of those reports. Nothing that it chooses affects the output.
class Tuner {
 public:
  using Duration = std::chrono::duration<double, std::micro>;

  static constexpr std::int64_t kMaxDepth = 4096;
  static constexpr int kMaxBlockingCalls = 64;

  Tuner(const Schedule& schedule, int pool_threads);

  // Reports.

  // A slot with `parts` parts was pulled.
  void pulled(Duration time, std::int64_t parts);

  // `parts` parts were filled.
  void filled(Duration time, std::int64_t parts);

  // A call of fill() slept, while the reader and other parts were waiting.
  void wanted_more_calls();

  // After `busy` at work, a thread had nothing to do for `idle` because the Window was full.
  void idled(Duration busy, Duration idle);

  // The reader took a slot, perhaps after a wait, and left `remaining` in the Window.
  void took(bool waited, std::int64_t remaining);

  // Choices.

  // The most slots to hold.
  std::int64_t depth() const;

  // The most calls of fill() at once.
  int parallelism() const { return parallelism_; }

  // How many parts one call takes.
  std::int64_t grain() const { return grain_; }

  // How many slots must be free before a sleeping driver is woken.
  std::int64_t refill() const;

  // Whether filling a slot costs less than handing it to another thread.
  bool fills_are_trivial() const;

  // Whether the next slot is likely to be ready sooner than a thread can sleep and wake.
  bool worth_spinning() const;

 private:
  Duration time_per_slot() const;
  void update();

  Schedule schedule_;
  int parallelism_;

  // Running means, or 0 until the first report.
  Duration pull_time_{};
  Duration part_time_{};
  std::int64_t parts_per_slot_ = 1;

  std::int64_t grain_ = 1;
  std::int64_t burst_ = 1;        // The slots made in the time of one task.
  std::int64_t least_depth_ = 2;  // What it takes to keep the threads busy.
  std::int64_t slack_depth_ = 0;  // What uneven timing has called for.

  Duration spare_time_{};  // What the producers could have worked ahead, since the depth last grew.
  std::int64_t calm_takes_ = 0;  // In a row, with the Window at least half full.
};

}  // namespace headrace::internal
