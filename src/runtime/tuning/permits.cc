#include "runtime/tuning/permits.h"

#include <algorithm>

namespace headrace::internal {
namespace {

// Datasets may be waiting for each other, so a limit that the user did not ask for gives way.
constexpr std::chrono::milliseconds kLongestTunedWait{100};

}  // namespace

Permits::Permits(std::int64_t calls, std::int64_t cycle_length, const Context& context)
    : knobs_{Knobs::Calls::kDatasets, calls, static_cast<int>(cycle_length)},
      tuner_(context.resources->tuner),
      stage_(context.meter) {
  tuner_.join(*this, stage_, knobs_);
}

Permits::~Permits() { tuner_.leave(*this, stage_); }

Tunable::Report Permits::report() {
  const Lock lock(mutex_);
  return {gauge_.take()};
}

void Permits::apply(const Settings& settings) {
  const Lock lock(mutex_);
  const std::int64_t calls = knobs_.tunes_calls() ? settings.calls : knobs_.calls;
  gauge_.calls.set(static_cast<double>(std::min<std::int64_t>(calls, knobs_.most_calls)));
  // With a call for each of the cycle, the datasets that are opened early go free as well.
  const std::int64_t limit = knobs_.tunes_calls() && calls >= knobs_.most_calls ? kInt64Max : calls;
  if (std::exchange(limit_, limit) < limit) released_.notify_all();
}

void Permits::acquire(const std::stop_token& stop) {
  const Lock lock(mutex_);
  if (held_ >= limit_) {
    const Span waiting(nullptr);
    const auto is_free = [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return held_ < limit_; };
    if (knobs_.tunes_calls()) {
      released_.wait_for(mutex_, stop, kLongestTunedWait, is_free);
    } else {
      released_.wait(mutex_, stop, is_free);
    }
    if (stop.stop_requested()) fail(Code::kCancelled, "the iterator was closed");
  }
  ++held_;
  gauge_.begin_call();
}

Permits::Permit::Permit(Permits& permits, const std::stop_token& stop) : permits_(permits) {
  permits_.acquire(stop);
  start_ = now();
  charged_ = charged_by_thread();
}

Permits::Permit::~Permit() {
  const Lock lock(permits_.mutex_);
  --permits_.held_;
  permits_.gauge_.end_call(1, now() - start_, charged_by_thread() - charged_);
  permits_.released_.notify_one();
}

}  // namespace headrace::internal
