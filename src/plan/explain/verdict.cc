// A pipeline goes at the pace of its fullest group. The verdict finds that group, takes the stage
// that fills most of it, and asks what that stage was doing.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "plan/explain/survey.h"

#include "core/arithmetic.h"

namespace headrace::internal {
namespace {

using absl::StrFormat;

constexpr double kNoticeableWait = 0.02;
constexpr double kSaturated = 0.8;
constexpr double kMaterialGilShare = 0.1;
constexpr std::int64_t kLeastElements = 3;

class Judge {
 public:
  explicit Judge(const Survey& survey)
      : survey_(survey),
        stats_(survey.stats),
        running_(stats_.time - stats_.startup_time),
        loop_work_(running_ * (1 - stats_.wait_share)),
        busy_(survey.groups.size()) {
    for (const StageFacts& facts : survey.facts) {
      busy_[facts.group] += facts.times.busy;
      cpu_ += facts.times.cpu;
    }
    stats_.expected_rate = stats_.rate;
  }

  Stats verdict() && {
    if (is_stuck()) {
      stats_.advice = StrFormat(
          "The loop has been waiting for one element for %.1f s. A stage may be filling a buffer, "
          "or stuck in a call, which counts only once it returns.",
          survey_.present_wait);
    } else if (stats_.elements < kLeastElements) {
      stats_.advice = "Too few elements have been read to tell.";
      if (stats_.startup_time > 1)
        absl::StrAppendFormat(&stats_.advice,
                              " The first took %.1f s, for which the table accounts.",
                              stats_.startup_time);
    } else if (const std::size_t copy = most([](auto& facts) { return facts.device_time; });
               survey_.facts[copy].device_time > kSaturated * (running_ - survey_.paused)) {
      // The GPU waits for a copy even if the host does not.
      blame(Bottleneck::kCopy, copy, Relief::kWork,
            "The copy to the GPU never rests. Send fewer bytes: keep images as uint8 and convert "
            "them on the GPU, or cast to float16.");
    } else if (stats_.wait_share < kNoticeableWait) {
      stats_.advice = "The pipeline keeps up.";
    } else if (has_caught_up()) {
      stats_.advice =
          "The pipeline keeps up now. The waits came earlier, as while it was being tuned.";
    } else {
      find_cause();
    }
    return std::move(stats_);
  }

 private:
  // What the fix does to the stage.
  enum class Relief : std::uint8_t {
    kOverlap,  // It stays as it is, but no longer holds up the loop.
    kThreads,  // Its work is spread over the cores that there are.
    kCores,    // There are more cores.
    kWork,     // Its work goes away.
  };

  std::size_t most(const auto& measure) const {
    return std::ranges::max_element(survey_.facts, {}, measure) - survey_.facts.begin();
  }

  double load(std::size_t group) const {
    return ratio(busy_[group], survey_.groups[group].capacity);
  }

  bool host_is_full() const { return survey_.cores_used > kSaturated * survey_.cores; }

  bool is_stuck() const {
    const Seconds usual =
        ratio(stats_.time - survey_.present_wait, std::max<double>(stats_.elements, 1));
    return survey_.present_wait > std::max(1.0, 20 * usual);
  }

  bool has_caught_up() const {
    const std::optional<Period>& since = survey_.since_trouble;
    return since && since->elements >= kLeastElements &&
           since->length > std::min(running_ / 2, 10.0) &&
           since->waited < kNoticeableWait * since->length;
  }

  void find_cause() {
    std::size_t group = ThreadGroup::kLoop;
    // Whatever runs on the loop's own thread is a wait, however little there is of it.
    if (survey_.groups.size() > 1 && 2 * busy_[group] < running_ - loop_work_) {
      group = 1;
      for (std::size_t other = 2; other < survey_.groups.size(); ++other) {
        if (load(other) > load(group)) group = other;
      }
      if (load(group) < kSaturated && blame_a_buffer()) return;
      if (load(group) < kSaturated && host_is_full()) {
        return blame_cores(most([](auto& facts) { return facts.times.cpu; }));
      }
    }
    const std::size_t stage =
        most([&](auto& facts) { return facts.group == group ? facts.times.busy : -1; });
    if (group == ThreadGroup::kLoop && busy_[group] < loop_work_) {
      return blame(Bottleneck::kBuffer, stage, Relief::kOverlap,
                   "It runs on the loop's own thread. End the pipeline with prefetch.");
    }
    const std::optional<std::size_t> owner = survey_.groups[group].owner;
    if (group != ThreadGroup::kLoop && load(group) < 0.5 &&
        (!owner || survey_.facts[*owner].knobs.tunes_calls())) {
      return blame(Bottleneck::kBuffer, stage, Relief::kOverlap,
                   "The stages keep up on average, but unevenly. Tuned buffers grow to cover that; "
                   "a prefetch of a fixed size covers it from the start.");
    }
    blame_work(stage, owner);
  }

  // One that was now full and now empty, and was not free to grow.
  bool blame_a_buffer() {
    const auto cramped = [](const StageFacts& facts) {
      const Usage& usage = facts.usage;
      return std::min(usage.starved,
                      usage.over_budget + (facts.knobs.tunes_depth() ? 0 : usage.held));
    };
    const std::size_t stage = most(cramped);
    const StageFacts& facts = survey_.facts[stage];
    if (4 * cramped(facts) < running_ - loop_work_) return false;
    blame(Bottleneck::kBuffer, stage, Relief::kOverlap,
          facts.usage.over_budget > facts.usage.held
              ? "The stages keep up on average, but may hold too few bytes to read ahead. Raise "
                "memory_budget, or to_device's memory_limit."
              : "The stages keep up on average, but in bursts that this buffer is too small for. "
                "Leave its size on AUTOTUNE.");
    return true;
  }

  // `owner` is the stage whose parallel calls do the work, if there is one.
  void blame_work(std::size_t stage, std::optional<std::size_t> owner) {
    const StageFacts& facts = survey_.facts[stage];
    const Times& times = facts.times;
    const bool sleeps = 2 * (times.asleep + times.gil) > times.busy;
    if (facts.role == Role::kCopy && sleeps) {
      stats_.advice = "The loop is ahead of the GPU, which has its batches in time.";
      return;
    }
    // On a busy machine, a call that waits for the GIL may also lack a core when its turn comes,
    // and part of that wait is counted as sleep. A call that really waits for storage hardly waits
    // for the GIL.
    const bool takes_turns = sleeps && times.gil > kMaterialGilShare * times.busy;
    if (takes_turns || times.gil > kGilBoundShare * times.busy ||
        (owner && survey_.facts[*owner].gil_bound)) {
      return blame(
          Bottleneck::kGil, stage, Relief::kThreads,
          "It needs the GIL, so calls take turns. Use Headrace's operations, or NumPy and "
          "Pillow calls that release the GIL, or work on whole batches, or run it in other "
          "processes with num_workers=.");
    }
    const StageStats::Setting calls =
        owner ? *stats_.stages[*owner].calls : StageStats::Setting{1, false};
    const bool lacks_a_core = 2 * times.cpu < times.busy - times.asleep - times.gil;
    const bool has_every_thread =
        owner && survey_.facts[*owner].role != Role::kInterleave && calls.value >= stats_.threads;
    if (facts.role == Role::kRemote) return blame_serial(stage);
    if (!sleeps && (host_is_full() || lacks_a_core || has_every_thread)) return blame_cores(stage);
    if (!owner) return blame_serial(stage);
    blame_parallel(stage, *owner, sleeps);
  }

  void blame_serial(std::size_t stage) {
    switch (survey_.facts[stage].role) {
      case Role::kGenerator:
        return blame(Bottleneck::kSource, stage, Relief::kThreads,
                     "A generator runs on one thread. Yield indices or paths, and do the work in a "
                     "map with num_parallel_calls; or interleave several generators, with "
                     "num_parallel_calls.");
      case Role::kQueue:
        return blame(Bottleneck::kSource, stage, Relief::kThreads,
                     "The queue is empty most of the time. Add producers, or speed them up.");
      case Role::kMap:
      case Role::kInterleave:
        return blame(Bottleneck::kFewCalls, stage, Relief::kThreads,
                     "It makes one call at a time. Set its num_parallel_calls to AUTOTUNE.");
      case Role::kCopy:
        return blame(Bottleneck::kCopy, stage, Relief::kWork,
                     "Each element is first copied to pinned memory. Put batch directly before "
                     "to_device, and batches are made there.");
      case Role::kReading:
        return blame(Bottleneck::kSource, stage, Relief::kThreads,
                     "Each open file is read and unpacked on one thread. Raise num_parallel_reads, "
                     "and give it that many files, or use faster storage.");
      case Role::kRemote:
        return blame(Bottleneck::kSource, stage, Relief::kThreads,
                     "The actors do not keep up. Raise num_actors or threads_per_actor, and see "
                     "that the cluster has the cores and the network for them.");
      case Role::kOther:
        return blame(Bottleneck::kFewCalls, stage, Relief::kThreads,
                     "It runs on one thread. Move its work into a map with num_parallel_calls, or "
                     "put a prefetch before it so that it has the thread to itself.");
    }
  }

  void blame_parallel(std::size_t stage, std::size_t owner, bool sleeps) {
    const Knobs& knobs = survey_.facts[owner].knobs;
    const auto [calls, tuned] = *stats_.stages[owner].calls;
    if (knobs.kind == Knobs::Calls::kDatasets && calls >= knobs.most_calls) {
      return blame(survey_.facts[stage].role == Role::kGenerator ? Bottleneck::kSource
                                                                 : Bottleneck::kFewCalls,
                   stage, Relief::kThreads,
                   StrFormat("All %d of the interleave's open datasets are busy. Raise its "
                             "cycle_length, and give it more datasets.",
                             knobs.most_calls));
    }
    if (!tuned) {
      return blame(Bottleneck::kFewCalls, stage, Relief::kThreads,
                   StrFormat("Its num_parallel_calls is %d. Set that to AUTOTUNE.", calls));
    }
    if (!sleeps) return blame_cores(stage);
    if (knobs.kind == Knobs::Calls::kPool) {
      return blame(Bottleneck::kFewCalls, stage, Relief::kThreads,
                   "Its calls mostly wait, on threads that are meant to compute. Set blocking.");
    }
    if (!survey_.facts[owner].past_knee && calls < knobs.most_calls) {
      return blame(Bottleneck::kFewCalls, stage, Relief::kThreads,
                   "Its calls are still being tuned. Ask again in a second or two.");
    }
    blame(Bottleneck::kStorage, stage, Relief::kWork,
          "Its calls mostly wait, and more of them at once would not help. Move the data to faster "
          "storage, read fewer bytes, or put a cache after it.");
  }

  void blame_cores(std::size_t stage) {
    const double needed = std::ceil(ratio(cpu_, least_time(stage, Relief::kCores)));
    const char* limit = stats_.threads < survey_.cores && !host_is_full()
                            ? "Raise the threads option"
                            : "Use more cores";
    const std::string aim = needed > stats_.threads && needed <= 16 * survey_.cores
                                ? StrFormat(" (about %.0f would do)", needed)
                                : "";
    blame(Bottleneck::kCores, stage, Relief::kCores,
          StrFormat("It takes %.0f%% of the pipeline's CPU time, and no core is free. %s%s, or "
                    "compute less: cache what every epoch repeats.",
                    100 * ratio(survey_.facts[stage].times.cpu, cpu_), limit, aim));
  }

  // How long the same elements would have taken with the fix: the longest of what is left.
  Seconds least_time(std::size_t stage, Relief relief) const {
    const StageFacts& fixed = survey_.facts[stage];
    Seconds time = loop_work_;
    for (std::size_t group = 0; group < busy_.size(); ++group) {
      const auto owner = survey_.groups[group].owner;
      const bool relieved = group == fixed.group && relief != Relief::kOverlap;
      if (owner && (relieved || survey_.facts[*owner].knobs.tunes_calls())) continue;
      const Seconds busy = busy_[group] - (relieved ? fixed.times.busy : 0);
      time = std::max(time, survey_.paused + (running_ - survey_.paused) *
                                                 ratio(busy, survey_.groups[group].capacity));
    }
    if (relief != Relief::kCores) {
      const Seconds cpu = cpu_ - (relief == Relief::kWork ? fixed.times.cpu : 0);
      time = std::max(time, running_ * ratio(cpu, stats_.time * survey_.cores));
    }
    return std::min(time, running_);
  }

  void blame(Bottleneck cause, std::size_t stage, Relief relief, std::string advice) {
    stats_.bottleneck = cause;
    stats_.limiting_stage = stage;
    stats_.expected_rate = stats_.rate * ratio(running_, least_time(stage, relief));
    stats_.advice = std::move(advice);
  }

  const Survey& survey_;
  Stats stats_;
  const Seconds running_;
  const Seconds loop_work_;
  std::vector<Seconds> busy_;  // Of each group.
  Seconds cpu_ = 0;
};

}  // namespace

Stats judge(const Survey& survey) {
  Stats stats = Judge(survey).verdict();
  for (const std::string& hint : survey.hints) absl::StrAppend(&stats.advice, "\n", hint);
  return stats;
}

}  // namespace headrace::internal
