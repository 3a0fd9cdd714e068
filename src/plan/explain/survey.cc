#include "plan/explain/survey.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "core/system/process.h"
#include "runtime/context.h"

namespace headrace::internal {
namespace {

using Entry = Profile::Entry;

std::vector<double> shares_of(const Meter& meter) {
  std::vector<double> shares(meter.drawn.begin(), meter.drawn.end());
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share /= std::max(total, 1.0);
  return shares;
}

class Surveyor {
 public:
  explicit Surveyor(Resources& resources)
      : tuner_(resources.tuner), entries_(resources.profile.entries()), feeders_(entries_.size()) {
    for (int i = 1; i < std::ssize(entries_); ++i) feeders_[entries_[i].consumer].push_back(i);
    describe_loop(resources.profile.loop());
    survey_.groups = {{one_thread()}};
    add(0, {});
  }

  Survey result() && { return std::move(survey_); }

 private:
  // Where a stage stands, as seen from its consumer.
  struct Place {
    int level = 0;
    std::size_t group = ThreadGroup::kLoop;       // That pulls from it.
    std::size_t host_group = ThreadGroup::kLoop;  // That does its work, if it has been fused.
    std::optional<StageStats::Setting> host_calls{};
  };

  void describe_loop(const LoopClock& loop) {
    Stats& stats = survey_.stats;
    stats.elements = loop.elements();
    stats.startup_time = loop.startup();
    const Seconds waited = loop.waited() - stats.startup_time;
    stats.time = loop.elapsed();
    if (const Seconds running = stats.time - stats.startup_time;
        stats.elements > 0 && running > 0) {
      stats.rate = static_cast<double>(stats.elements - 1) / running;
      stats.wait_share = std::clamp(waited / running, 0.0, 1.0);
    }
    stats.threads = tuner_.budgets().threads;
    stats.memory_budget = tuner_.budgets().bytes;
    survey_.since_trouble = tuner_.since_trouble();
    survey_.cores = allowance().cores;
    survey_.cores_used = tuner_.cores_used();
    survey_.paused = loop.past_pauses();
    survey_.present_wait = loop.present_wait();
  }

  Seconds one_thread() const { return survey_.stats.time - survey_.paused; }

  std::size_t add_group(Seconds capacity) {
    survey_.groups.push_back({capacity});
    return survey_.groups.size() - 1;
  }

  // Adds the stage, after all that is upstream. Returns how many elements it has given.
  std::int64_t add(int index, const Place& place) {
    const Meter& meter = *entries_[index].meter;
    const std::optional<Tuner::Summary> tuned = tuner_.summary(meter);
    const bool parallel = tuned && tuned->knobs.kind != Knobs::Calls::kNone;
    Place upstream = place;
    if (meter.opened) upstream = {place.level, place.group, place.group};
    if (parallel) upstream.host_calls = {tuned->calls, tuned->knobs.tunes_calls()};
    if (tuned) {
      // An interleave has a buffer for each dataset, but one thread for its input.
      const bool interleaves = tuned->knobs.kind == Knobs::Calls::kDatasets;
      upstream.group = add_group(interleaves ? one_thread() : tuned->total.buffer_time);
      upstream.host_group = parallel ? add_group(tuned->total.call_time) : upstream.group;
    }
    const std::int64_t given = add_feeders(index, upstream);
    if (meter.hidden) return meter.elements;

    const Times times = meter.times();
    StageStats stage{.name = meter.name(),
                     .level = place.level,
                     .elements = meter.opened ? meter.elements.load() : given,
                     .cpu_time = times.cpu,
                     .wait_time = std::max(times.busy - times.cpu, 0.0),
                     .bytes = meter.held_bytes,
                     .errors = meter.errors,
                     .note = meter.note.load(),
                     .shares = shares_of(meter)};
    if (survey_.stats.time > 0)
      stage.rate = static_cast<double>(stage.elements) / survey_.stats.time;
    if (stage.note.empty() && !meter.opened && given > 0) stage.note = "fused";
    if (std::string hint = meter.advice ? meter.advice() : ""; !hint.empty())
      survey_.hints.push_back(std::move(hint));
    StageFacts facts{meter.role, upstream.host_group, times};
    facts.device_time = meter.device_time;
    if (parallel || meter.role == Role::kMap) stage.calls = upstream.host_calls;
    if (tuned) describe_tuning(*tuned, stage, facts);
    if (parallel) survey_.groups[facts.group].owner = survey_.facts.size();
    survey_.facts.push_back(facts);
    return survey_.stats.stages.emplace_back(std::move(stage)).elements;
  }

  // Its inputs in order, and then the datasets that it opens. Returns what the first has
  // given or, for a concatenate that the next one has taken over, what all have.
  std::int64_t add_feeders(int index, const Place& place) {
    std::vector<int>& feeders = feeders_[index];
    const auto is_inner = [&](int i) { return entries_[i].input == Entry::kInner; };
    std::ranges::sort(feeders, {},
                      [&](int i) { return std::tuple(is_inner(i), entries_[i].input, i); });
    const bool joins = std::ranges::any_of(feeders, [&](int i) { return entries_[i].input > 0; });
    std::optional<std::int64_t> first;
    for (const int feeder : feeders) {
      Place own = place;
      if (is_inner(feeder)) own.group = place.host_group;
      if (is_inner(feeder) || joins) ++own.level;
      const std::int64_t given = add(feeder, own);
      first = joins && !entries_[index].meter->opened ? first.value_or(0) + given
                                                      : first.value_or(given);
    }
    return first.value_or(0);
  }

  static void describe_tuning(const Tuner::Summary& tuned, StageStats& stage, StageFacts& facts) {
    const auto& [knobs, calls, depth, bytes, gil_bound, past_knee, total] = tuned;

    stage.depth = {depth, knobs.tunes_depth()};
    stage.bytes += bytes;
    if (total.taken > 0) stage.buffered = static_cast<double>(total.found) / total.taken;
    facts.knobs = knobs;
    facts.usage = total;
    facts.gil_bound = gil_bound;
    facts.past_knee = past_knee;
  }

  Tuner& tuner_;
  const std::vector<Entry> entries_;
  std::vector<std::vector<int>> feeders_;
  Survey survey_;
};

}  // namespace

Survey take_survey(Resources& resources) {
  Survey survey = Surveyor(resources).result();
  if (const auto& traffic = resources.errand.traffic) {
    if (std::string hint = traffic->describe(); !hint.empty())
      survey.hints.push_back(std::move(hint));
  }
  return survey;
}

}  // namespace headrace::internal
