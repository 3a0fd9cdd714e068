#include "runtime/tuning/pacing.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace headrace::internal {
namespace {

// Long enough to make the hand-offs negligible, and short enough to share the cores evenly.
constexpr Seconds kTaskTime = 100e-6;
constexpr Seconds kHandOffTime = 2e-6;
constexpr Seconds kWakeTime = 25e-6;

// A driver is woken for a burst of slots, but only of those that its reader takes in this time.
constexpr Seconds kLongestBurst = 0.002;
constexpr std::int64_t kMaxBurst = 256;
constexpr std::int64_t kMaxBurstBytes = 2 << 20;

// A slot this large takes far longer to make than a thread takes to wake.
constexpr std::int64_t kLargeSlot = 16 << 20;

void blend(Seconds& mean, Seconds sample) {
  sample = std::max(sample, 1e-9);
  mean = mean == 0 ? sample : mean + (sample - mean) / 4;
}

std::int64_t count_in_task(Seconds each, std::int64_t most) {
  if (each == 0) return 1;
  return std::clamp<std::int64_t>(static_cast<std::int64_t>(kTaskTime / each), 1, most);
}

}  // namespace

Pacing::Pacing(const Schedule& schedule) : schedule_(schedule) {}

void Pacing::apply(const Settings& settings) {
  settings_ = settings;
  // Inner datasets share their settings, but each may have asked for its own limit.
  if (schedule_.parallelism != kAutotune && schedule_.kind == Schedule::Kind::kBlocking) {
    settings_.calls = static_cast<int>(schedule_.parallelism);
  } else if (schedule_.parallelism != kAutotune) {
    settings_.calls = std::min(settings.calls, static_cast<int>(schedule_.parallelism));
  }
  update();
}

void Pacing::pulled(Seconds time, std::int64_t parts) {
  // A thread that lost its core for a moment must not make a quick input look slow.
  blend(pull_time_, pull_time_ == 0 ? time : std::min(time, 8 * pull_time_));
  if (parts > 0) parts_per_slot_ = parts;
  update();
}

void Pacing::filled(Seconds time, std::int64_t parts) {
  blend(part_time_, time / static_cast<double>(parts));
  update();
}

std::int64_t Pacing::depth(std::int64_t slot_bytes) const {
  if (schedule_.depth != kAutotune) return schedule_.depth;
  // Each call has one task running and, if that is cheap, one waiting. The reader takes the head.
  const std::int64_t burst =
      burst_ * slot_bytes <= kMaxBurstBytes ? burst_ : divide_up(kMaxBurstBytes, slot_bytes);
  const std::int64_t least =
      slot_bytes >= kLargeSlot ? in_tasks_ + 1 : std::max(2 * burst, 2 * in_tasks_ + 1);
  return std::min(least + settings_.extra_depth, kMaxDepth);
}

std::int64_t Pacing::refill(std::int64_t depth) const {
  return std::max<std::int64_t>(std::min(burst_, depth / 2), 1);
}

bool Pacing::fills_are_trivial() const {
  return schedule_.ordered && part_time_ > 0 &&
         part_time_ * static_cast<double>(parts_per_slot_) < kHandOffTime;
}

bool Pacing::worth_spinning() const {
  return pull_time_ > 0 && pull_time_ < kWakeTime && (!schedule_.parallel() || fills_are_trivial());
}

void Pacing::update() {
  grain_ = schedule_.ordered
               ? count_in_task(part_time_, saturating_multiply(kMaxBurst, parts_per_slot_))
               : 1;
  const Seconds time_per_slot =
      std::max(pull_time_, part_time_ * static_cast<double>(parts_per_slot_) / calls());
  const bool unmeasured = schedule_.parallel() && part_time_ == 0;
  const double wanted = settings_.pace ? *settings_.pace * kLongestBurst : kMaxBurst;
  const auto most = static_cast<std::int64_t>(std::clamp<double>(wanted, 1, kMaxBurst));
  burst_ = unmeasured ? 1 : count_in_task(time_per_slot, most);
  in_tasks_ = schedule_.parallel() ? divide_up(grain_ * calls(), parts_per_slot_) : 0;
}

}  // namespace headrace::internal
