// Settings rise only while the loop waits, by as much as the wait calls for, and fall once they
// have gone unneeded. A stage that is always busy needs calls. One that is now idle and now late
// needs depth.
#include "runtime/tuning/policy.h"

#include <cmath>

#include "core/arithmetic.h"

namespace headrace::internal {
namespace {

using Calls = Knobs::Calls;

constexpr double kToleratedWait = 0.005;
constexpr double kHeadroom = 1.25;

// Shares of the allowed calls: above the first they may be too few, and cuts aim at the second.
constexpr double kLoaded = 0.7;
constexpr double kComfortable = 0.6;
constexpr double kMostGrowth = 8;
constexpr double kCountingError = 1.15;
constexpr Seconds kLongestKneeLife = 8;

// A loop that is faster than its producers still lets a buffer fill now and then, when it loses its
// core or the GIL, or pauses. Idleness that is this rare, brief or long is put down to that.
constexpr double kIgnoredIdleShare = 0.02;
constexpr Seconds kLeastSpare = 0.02;
constexpr Seconds kMostSparePerPeriod = 0.1;
constexpr Seconds kMostSpare = 2;

// If one thread feeds a loop that does little but wait, depth gains less than it loses in the
// cache.
constexpr double kIgnoredShareOfWait = 0.05;

constexpr double kDeviceByteCost = 4;
constexpr double kMostExtraOnDevice = 8;
constexpr double kNegligibleBytes = 8 << 20;

bool waits(const Period& period) { return period.waited > kToleratedWait * period.length; }

int calls_within(double calls, int most) {
  return static_cast<int>(std::clamp<double>(std::ceil(calls), 1, most));
}

// Calls.

// How many calls would compute on `threads` cores, given how much of the time each one sleeps.
int calls_to_fill(int threads, const Station& station) {
  const Times& times = station.calls.times;
  const int most = station.knobs.most_calls;
  if (station.knobs.kind == Calls::kPool) return std::min(threads, most);
  if (times.busy < 0.05) return most;
  // Calls that wake together queue for a core, and leave cores idle later. More calls fill those
  // gaps, but are no use against a queue that never empties.
  const Seconds queued =
      std::clamp(times.busy - times.asleep - times.cpu - times.gil, 0.0, times.asleep);
  return calls_within(threads * (1 + ratio(times.asleep + queued, times.cpu)) - 0.25, most);
}

void note_knee(Station& station, const Station::Level& level) {
  auto& memory = station.calls;
  memory.knee_life = memory.knee ? std::min(2 * memory.knee_life, kLongestKneeLife) : 1;
  memory.knee = level;
  memory.knee_age = 0;
  station.settings.calls = level.calls;
}

// Returns whether the last rise has paid. If not, it keeps only the calls that explain the gain.
bool passes_trial(Station& station, double throughput) {
  const auto before = std::exchange(station.calls.before_trial, std::nullopt);
  if (!before) return true;
  const double gain = ratio(throughput, before->throughput);
  if (gain * gain >= ratio(station.settings.calls, before->calls)) {
    station.calls.knee.reset();
    station.gil_bound = false;
    return true;
  }
  const int calls =
      gain < kHeadroom ? before->calls : calls_within(before->calls * gain, station.settings.calls);
  note_knee(station, {calls, throughput});
  return false;
}

// Returns whether it took calls away because they queue for the GIL.
bool yields_to_gil(Station& station, double throughput) {
  Times& times = station.calls.times;
  if (times.busy < 0.5 || times.gil < kGilBoundShare * times.busy) return false;
  const double not_queueing = station.settings.calls * (1 - times.gil / times.busy);
  const int calls = std::max(calls_within(not_queueing - 0.25, station.settings.calls),
                             calls_to_fill(1, station));
  if (calls >= station.settings.calls) return false;
  note_knee(station, {calls, throughput});
  station.gil_bound = true;
  times = {};
  return true;
}

// For a period in which the calls were all busy, or on trial. Returns whether there are now more.
bool add_calls(const Period& latest, int ceiling, Station& station) {
  auto& memory = station.calls;
  int& calls = station.settings.calls;
  memory.loaded_period += latest;
  memory.loaded_usage += station.usage;
  if (memory.loaded_usage.parts < (memory.before_trial || memory.knee ? 2 : 1) * calls)
    return false;
  const Period period = std::exchange(memory.loaded_period, {});
  const Usage usage = std::exchange(memory.loaded_usage, {});
  if (!waits(period)) {
    memory.before_trial.reset();
    return false;
  }

  // Little's law, unlike a count, is not fooled by calls that are about to return. But it is by the
  // long calls that a cut leaves behind, and it overlooks those that an unfair lock keeps waiting.
  const double counted = ratio(usage.parts, period.length);
  const double throughput =
      std::max(calls * ratio(usage.active, usage.call_time) * ratio(usage.parts, usage.work),
               memory.knee ? counted : 0);
  const double proven = std::min(throughput, kCountingError * counted);
  if (!passes_trial(station, proven) || yields_to_gil(station, throughput)) return false;
  if (usage.active < kLoaded * usage.call_time) return false;
  double growth = kHeadroom * ratio(period.length, period.length - period.waited);
  if (memory.knee && throughput < memory.knee->throughput / 2) memory.knee.reset();  // A new pace.
  if (memory.knee && memory.knee_age < memory.knee_life) return false;
  growth = std::min(growth, memory.knee ? 2 : kMostGrowth);

  const int more = calls_within(calls * growth, ceiling);
  if (more <= calls) return false;
  if (station.knobs.kind != Calls::kPool) memory.before_trial = {calls, throughput};
  memory.patience.raised();
  calls = more;
  return true;
}

// Returns whether there are now more.
bool tune_calls(const Period& period, int threads, Station& station) {
  auto& memory = station.calls;
  const Usage& usage = station.usage;
  int& calls = station.settings.calls;
  memory.times = memory.times * std::exp(-usage.times.busy / calls) + usage.times;
  memory.knee_age += period.length;

  if (const auto stretch = memory.patience.watch(period, usage);
      stretch && stretch->call_time > 0) {
    const double load = stretch->active / stretch->call_time;
    if (const int enough = calls_within(calls * load / kComfortable, calls); enough < calls) {
      memory.patience.cut();
      memory.knee.reset();
      calls = enough;
    }
  }
  const int ceiling = calls_to_fill(threads, station);
  calls = std::min(calls, ceiling);

  if (usage.active > kLoaded * usage.call_time || (memory.before_trial && waits(period)))
    return add_calls(period, ceiling, station);
  memory.loaded_period = {};
  memory.loaded_usage = {};
  memory.before_trial.reset();
  return false;
}

// Depth.

double buffers(const Period& period, const Station& station) {
  return std::max(1.0, ratio(station.usage.buffer_time, period.length));
}

// The bytes that one more slot in each of the station's buffers takes.
double bytes_per_step(const Period& period, const Station& station) {
  return buffers(period, station) * std::max<double>(station.slot_bytes, 1);
}

void set_extra(Station& station, double extra) {
  station.buffer.extra = std::clamp<double>(
      extra, 0, station.knobs.on_device ? kMostExtraOnDevice : static_cast<double>(kMaxDepth));
  station.settings.extra_depth = static_cast<std::int64_t>(station.buffer.extra);
}

void watch_buffer(const Period& period, Station& station) {
  auto& memory = station.buffer;
  const Usage& usage = station.usage;
  const bool serial = station.knobs.kind == Calls::kNone;
  const Seconds ignored =
      kIgnoredIdleShare * period.length + (serial ? kIgnoredShareOfWait * period.waited : 0);
  memory.spare = std::clamp(memory.spare - ignored, 0.0, kMostSpare) +
                 std::min(usage.held, kMostSparePerPeriod);
  const double kept = std::exp(-std::min(period.length, 0.25));
  memory.taken = kept * memory.taken + usage.taken / buffers(period, station);
  memory.loop_time = kept * memory.loop_time + period.length - period.waited;
  memory.producing_time = kept * memory.producing_time + period.length - usage.held;

  if (usage.taken > 0) station.settings.pace = ratio(usage.taken, usage.buffer_time);

  const std::optional<Usage> stretch = memory.patience.watch(period, usage);
  if (!stretch || stretch->taken == 0) return;
  const double negligible =
      station.knobs.on_device ? 0 : kNegligibleBytes / bytes_per_step(period, station);
  const double drawn_on = station.depth - std::min(stretch->low_water, station.depth);
  const double unused = std::floor(
      std::min(memory.extra, station.depth - std::max(kHeadroom * drawn_on, negligible)));
  if (unused < 1) return;
  memory.patience.cut();
  set_extra(station, station.settings.extra_depth - unused);
}

// The loop's wait that more depth here could have spared it.
Seconds avoidable_wait(const Period& period, const Station& station) {
  const bool at_limit = station.depth >= kMaxDepth ||
                        (station.knobs.on_device && station.buffer.extra >= kMostExtraOnDevice);
  if (!station.knobs.tunes_depth() || at_limit || station.buffer.spare < kLeastSpare) return 0;
  return std::min(period.waited, station.usage.starved);
}

// Slots for each second in which the loop is at work.
double demand(const Station& station) {
  return ratio(station.buffer.taken, station.buffer.loop_time);
}

void deepen(const Period& period, double free_bytes, Station& station) {
  auto& memory = station.buffer;
  const double supply = ratio(memory.taken, memory.producing_time);
  double slots = kHeadroom * avoidable_wait(period, station) * demand(station);
  if (slots <= memory.spare * supply) {
    memory.spare -= ratio(slots, supply);
  } else {
    // No depth would satisfy this loop, so the aim is only that the producers never idle.
    slots = std::min<double>(std::exchange(memory.spare, 0) * supply, station.depth);
  }
  memory.patience.raised();
  set_extra(station, memory.extra + std::min(slots, free_bytes / bytes_per_step(period, station)));
}

// Any buffer between a burst and the loop can absorb it, so the cheapest does. Returns whether
// any has.
bool deepen_one(const Period& period, std::int64_t budget, std::span<Station> stations) {
  double free_bytes = budget;
  for (const Station& station : stations) {
    if (station.usage.buffer_time > 0)
      free_bytes -= station.depth * bytes_per_step(period, station);
  }
  const auto cost = [&](const Station& station) {
    return demand(station) * bytes_per_step(period, station) *
           (station.knobs.on_device ? kDeviceByteCost : 1) / avoidable_wait(period, station);
  };
  Station* cheapest = nullptr;
  for (Station& station : stations) {
    if (!waits({period.length, avoidable_wait(period, station)})) continue;
    station.budget_bound = bytes_per_step(period, station) > free_bytes;
    if (station.budget_bound) continue;
    if (cheapest == nullptr || cost(station) < cost(*cheapest)) cheapest = &station;
  }
  if (cheapest != nullptr) deepen(period, free_bytes, *cheapest);
  return cheapest != nullptr;
}

}  // namespace

std::optional<Usage> Patience::watch(const Period& period, const Usage& usage) {
  constexpr std::int64_t kLeastElements = 4;
  if (since_cut_) *since_cut_ += period.length;
  period_ += period;
  usage_ += usage;
  if (period_.length < horizon_ || period_.elements < kLeastElements) return std::nullopt;
  period_ = {};
  return std::exchange(usage_, {});
}

void Patience::raised() {
  constexpr Seconds kLongestHorizon = 64;
  const std::optional<Seconds> since_cut = std::exchange(since_cut_, std::nullopt);
  // The need came back after this long, so look further than that for it.
  if (since_cut && *since_cut < kLongestHorizon) {
    horizon_ = std::min(2 * (horizon_ + *since_cut), kLongestHorizon);
  }
  period_ = {};
  usage_ = {};
}

Station::Station(const Knobs& given, int threads) : knobs(given) {
  if (knobs.kind == Calls::kNone) return;
  if (knobs.kind == Calls::kPool) knobs.most_calls = threads;
  const int first = knobs.kind == Calls::kDatasets ? knobs.most_calls
                    : knobs.kind == Calls::kPool   ? std::min(threads, 16)
                                                   : std::min(threads, 4);
  settings.calls = knobs.calls == kAutotune ? first : static_cast<int>(knobs.calls);
  if (knobs.kind == Calls::kPool) settings.calls = std::min(settings.calls, threads);
}

bool tune(const Period& period, const Budgets& budgets, std::span<Station> stations) {
  bool more_calls = false;
  for (Station& station : stations) {
    if (station.knobs.tunes_calls()) more_calls |= tune_calls(period, budgets.threads, station);
    if (station.knobs.tunes_depth()) watch_buffer(period, station);
  }
  return more_calls || deepen_one(period, budgets.bytes, stations);
}

}  // namespace headrace::internal
