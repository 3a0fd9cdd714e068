#include "runtime/tuner.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace headrace::internal {
namespace {

using Duration = Tuner::Duration;

// Long enough to make the hand-offs negligible, and short enough to share the cores evenly.
constexpr Duration kTaskTime{100};
constexpr Duration kHandOffTime{2};
constexpr Duration kWakeTime{25};
constexpr std::int64_t kMaxBurst = 256;

// A reader that is faster than its producers still lets the Window fill now and then, when it loses
// its core or the GIL. Idleness below this share of the time, or this length, is put down to that.
constexpr double kIgnoredIdleShare = 0.04;
constexpr Duration kLeastSpareTime{20'000};

void blend(Duration& mean, Duration sample) {
  sample = std::max(sample, Duration(0.001));
  mean = mean == Duration::zero() ? sample : mean + (sample - mean) / 4;
}

std::int64_t count_in_task(Duration each, std::int64_t most) {
  if (each == Duration::zero()) return 1;
  return std::clamp<std::int64_t>(static_cast<std::int64_t>(kTaskTime / each), 1, most);
}

int first_parallelism(const Schedule& schedule, int pool_threads) {
  const bool blocking = schedule.kind == Schedule::Kind::kBlocking;
  if (schedule.parallelism == kAutotune) return blocking ? std::min(pool_threads, 4) : pool_threads;
  const auto asked = static_cast<int>(schedule.parallelism);
  return blocking ? asked : std::min(asked, pool_threads);
}

}  // namespace

Tuner::Tuner(const Schedule& schedule, int pool_threads)
    : schedule_(schedule), parallelism_(first_parallelism(schedule, pool_threads)) {
  update();
}

void Tuner::pulled(Duration time, std::int64_t parts) {
  // A thread that lost its core for a moment must not make a quick input look slow.
  blend(pull_time_, pull_time_ == Duration::zero() ? time : std::min(time, 8 * pull_time_));
  if (parts > 0) parts_per_slot_ = parts;
  update();
}

void Tuner::filled(Duration time, std::int64_t parts) {
  blend(part_time_, time / parts);
  update();
}

void Tuner::wanted_more_calls() {
  // Brief sleeps are on locks, where more threads would not help.
  if (schedule_.parallelism != kAutotune || part_time_ < 2 * kTaskTime) return;
  parallelism_ = std::min(parallelism_ + 1, kMaxBlockingCalls);
  update();
}

void Tuner::idled(Duration busy, Duration idle) {
  spare_time_ = std::max(spare_time_ - kIgnoredIdleShare * (busy + idle), Duration::zero()) + idle;
  spare_time_ = std::min(spare_time_, 2 * kLeastSpareTime);
}

void Tuner::took(bool waited, std::int64_t remaining) {
  // Only if the producers were held back and the reader then ran dry would more slots have helped.
  if (waited && spare_time_ >= kLeastSpareTime) {
    slack_depth_ = std::min(2 * depth(), kMaxDepth);
    spare_time_ = {};
  }

  calm_takes_ = !waited && 2 * remaining >= depth() ? calm_takes_ + 1 : 0;
  if (calm_takes_ >= 256 + 8 * slack_depth_) {
    slack_depth_ = slack_depth_ * 3 / 4;
    calm_takes_ = 0;
  }
}

std::int64_t Tuner::depth() const {
  return schedule_.depth == kAutotune ? std::max(least_depth_, slack_depth_) : schedule_.depth;
}

std::int64_t Tuner::refill() const {
  return std::max<std::int64_t>(std::min(burst_, depth() / 2), 1);
}

bool Tuner::fills_are_trivial() const {
  return schedule_.ordered && part_time_ > Duration::zero() &&
         part_time_ * parts_per_slot_ < kHandOffTime;
}

bool Tuner::worth_spinning() const {
  return pull_time_ > Duration::zero() && pull_time_ < kWakeTime &&
         (!schedule_.parallel() || fills_are_trivial());
}

Duration Tuner::time_per_slot() const {
  return std::max(pull_time_, part_time_ * parts_per_slot_ / parallelism_);
}

void Tuner::update() {
  grain_ = schedule_.ordered
               ? count_in_task(part_time_, saturating_multiply(kMaxBurst, parts_per_slot_))
               : 1;
  const bool unmeasured = schedule_.parallel() && part_time_ == Duration::zero();
  burst_ = unmeasured ? 1 : count_in_task(time_per_slot(), kMaxBurst);
  // Each thread has one task running and one waiting, while the reader takes the head.
  const std::int64_t in_tasks =
      schedule_.parallel() ? divide_up(2 * grain_ * parallelism_, parts_per_slot_) : 0;
  least_depth_ = std::min(std::max(2 * burst_, in_tasks + 1), kMaxDepth);
}

}  // namespace headrace::internal
