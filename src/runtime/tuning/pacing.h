// How large a Window's tasks are, and when its threads wake.
#pragma once

#include <cstdint>

#include "runtime/tuning/policy.h"
#include "runtime/work.h"

namespace headrace::internal {

// Fits one Window's hand-offs to the cost of its work, within the Tuner's settings. It has no clock
// and no threads.
class Pacing {
 public:
  explicit Pacing(const Schedule& schedule);

  void apply(const Settings& settings);

  // A slot with `parts` parts was pulled.
  void pulled(Seconds time, std::int64_t parts);

  // `parts` parts were filled.
  void filled(Seconds time, std::int64_t parts);

  // The most slots to hold, if each takes `slot_bytes`.
  std::int64_t depth(std::int64_t slot_bytes) const;

  // The most calls of fill() at once.
  int calls() const { return settings_.calls; }

  // How many parts one call takes.
  std::int64_t grain() const { return grain_; }

  // How many of `depth` slots must be free before a sleeping driver is woken.
  std::int64_t refill(std::int64_t depth) const;

  // Whether filling a slot costs less than handing it to another thread.
  bool fills_are_trivial() const;

  // Whether the next slot is likely to be ready sooner than a thread can sleep and wake.
  bool worth_spinning() const;

 private:
  void update();

  Schedule schedule_;
  Settings settings_;

  // Running means, or 0 until the first report.
  Seconds pull_time_ = 0;
  Seconds part_time_ = 0;
  std::int64_t parts_per_slot_ = 1;

  std::int64_t grain_ = 1;
  std::int64_t burst_ = 1;     // The slots made in the time of one task.
  std::int64_t in_tasks_ = 0;  // The slots that one task for each call takes up.
};

}  // namespace headrace::internal
