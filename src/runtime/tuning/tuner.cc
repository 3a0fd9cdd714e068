#include "runtime/tuning/tuner.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "runtime/metrics/trace.h"

namespace headrace::internal {
namespace {

constexpr Seconds kPeriod = 0.05;
constexpr Seconds kTrimInterval = 2;

// Returns true to one caller in each `interval`.
bool take_turn(std::atomic<Seconds>& due, Seconds interval) {
  const Seconds time = coarse_now();
  Seconds last = due.load(std::memory_order_relaxed);
  return time >= last && due.compare_exchange_strong(last, time + interval);
}

Period totals(const LoopClock& loop) { return {now(), loop.waited(), loop.elements()}; }

Period between(const Period& earlier, const Period& later) {
  const Seconds length = std::max(later.length - earlier.length, 0.0);
  return {length, std::clamp(later.waited - earlier.waited, 0.0, length),
          later.elements - earlier.elements};
}

// Stages rest while the loop pauses, which says nothing of whether they are fast enough.
Usage without_pause(Usage usage, Seconds paused, Seconds length) {
  if (paused == 0) return usage;
  const double kept = std::max(1 - paused / length, 0.0);
  usage.buffer_time *= kept;
  usage.call_time *= kept;
  for (Seconds* idle : {&usage.held, &usage.over_budget}) *idle = std::max(*idle - paused, 0.0);
  return usage;
}

}  // namespace

std::size_t Tuner::find(const Meter* stage) const {
  return std::ranges::find(posts_, stage, &Post::stage) - posts_.begin();
}

void Tuner::join(Tunable& member, const Meter* stage, const Knobs& knobs) {
  if (stage == nullptr) return member.apply(Station(knobs, budgets_.threads).settings);
  const Lock lock(mutex_);
  if (posts_.empty()) {
    at_last_poll_ = totals(profile_.loop());
    due_ = coarse_now() + kPeriod;
  }
  const std::size_t index = find(stage);
  if (index == posts_.size()) {
    posts_.reserve(index + 1);
    stations_.emplace_back(knobs, budgets_.threads);
    posts_.push_back({stage});
  }
  Post& post = posts_[index];
  if (post.members.empty()) post.collected = {now(), profile_.loop().paused()};
  if (std::ranges::count(post.members, &member) == 0) post.members.push_back(&member);
  member.apply(stations_[index].settings);
}

void Tuner::leave(Tunable& member, const Meter* stage) {
  const Lock lock(mutex_);
  const std::size_t index = find(stage);
  if (index == posts_.size() || std::erase(posts_[index].members, &member) == 0) return;
  Tunable::Report last = member.report();
  if (!posts_[index].members.empty()) last.usage.held = 0;  // See collect().
  take_report(index, last);
}

void Tuner::take_report(std::size_t index, const Tunable::Report& report) {
  Station& station = stations_[index];
  station.usage += report.usage;
  Post& post = posts_[index];
  const Seconds paused = std::max(profile_.loop().paused() - post.collected.paused, 0.0);
  post.total += without_pause(report.usage, paused, now() - post.collected.time);
  if (report.depth > 0) station.depth = report.depth;
  if (report.slot_bytes > 0) station.slot_bytes = report.slot_bytes;
}

// Of several buffers, most may be full while the reader waits for one that is simply slow. Depth
// would not help then, so they count as held back only while all are.
void Tuner::collect(std::size_t index) {
  Tunable::Report all;
  std::optional<Seconds> held;
  for (Tunable* member : posts_[index].members) {
    const Tunable::Report one = member->report();
    if (one.depth > 0) held = std::min(held.value_or(one.usage.held), one.usage.held);
    all.usage += one.usage;
    all.depth = std::max(all.depth, one.depth);
    all.slot_bytes = std::max(all.slot_bytes, one.slot_bytes);
    all.bytes += one.bytes;
  }
  all.usage.held = held.value_or(0);
  posts_[index].bytes = all.bytes;
  take_report(index, all);
  posts_[index].collected = {now(), profile_.loop().paused()};
}

void Tuner::poll() noexcept {
  if (!take_turn(due_, kPeriod)) return;
  try {
    if (take_turn(trim_due_, kTrimInterval)) memory_.trim();
    const Lock lock(mutex_);
    run_period();
    if (Trace* trace = profile_.trace()) chart(*trace);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    // The settings stay as they are.
  }
}

void Tuner::run_period() {
  const Period before = std::exchange(at_last_poll_, totals(profile_.loop()));
  cores_used_ = profile_.loop().cores_used();
  for (std::size_t i = 0; i < posts_.size(); ++i) collect(i);
  const Period period = between(before, at_last_poll_);
  if (tune(period, budgets_, stations_) || period.waited > period.length / 4)
    at_last_trouble_ = at_last_poll_;
  for (std::size_t i = 0; i < posts_.size(); ++i) {
    stations_[i].usage = {};
    for (Tunable* member : posts_[i].members) member->apply(stations_[i].settings);
  }
}

void Tuner::chart(Trace& trace) const {
  for (std::size_t i = 0; i < posts_.size(); ++i) {
    const Station& station = stations_[i];
    const std::string name = absl::StrCat(posts_[i].stage->name(), " #", i + 1);
    trace.count(name + " depth", static_cast<double>(station.depth));
    trace.count(name + " bytes", static_cast<double>(posts_[i].bytes));
    if (station.knobs.kind != Knobs::Calls::kNone) {
      trace.count(name + " calls", station.settings.calls);
    }
  }
}

std::optional<Period> Tuner::since_trouble() {
  const Lock lock(mutex_);
  if (!at_last_trouble_) return std::nullopt;
  const LoopClock& loop = profile_.loop();
  return between(*at_last_trouble_, {loop.last_call(), loop.waited(), loop.elements()});
}

double Tuner::cores_used() {
  const Lock lock(mutex_);
  return cores_used_ ? *cores_used_ : profile_.loop().cores_used();
}

std::optional<Tuner::Summary> Tuner::summary(const Meter& stage) {
  const Lock lock(mutex_);
  const std::size_t index = find(&stage);
  if (index == posts_.size()) return std::nullopt;
  collect(index);
  const Station& station = stations_[index];
  Usage usage = posts_[index].total;
  if (station.budget_bound) usage.over_budget += std::exchange(usage.held, 0);
  return Summary{
      station.knobs,     station.settings.calls,         station.depth, posts_[index].bytes,
      station.gil_bound, station.calls.knee.has_value(), usage};
}

}  // namespace headrace::internal
