// An iterator's measurements, arranged by the threads that its stages share.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "headrace/stats.h"
#include "runtime/metrics/profile.h"
#include "runtime/tuning/policy.h"

namespace headrace::internal {

struct Resources;

// The stages that take turns on one thread, or on one set of parallel calls.
struct ThreadGroup {
  static constexpr std::size_t kLoop = 0;

  Seconds capacity = 0;  // Threads times time.
  // The stage whose calls these are. It is empty for a single thread.
  std::optional<std::size_t> owner{};
};

// What the verdict needs to know of a stage beyond its StageStats.
struct StageFacts {
  Role role = Role::kOther;
  std::size_t group = ThreadGroup::kLoop;
  Times times{};
  Knobs knobs{};
  Usage usage{};
  bool gil_bound = false;
  bool past_knee = false;  // Whether more calls have been tried, and did not pay.
  Seconds device_time = 0;
};

struct Survey {
  Stats stats;                    // Without the verdict.
  std::vector<StageFacts> facts;  // One for each of stats.stages.
  std::vector<ThreadGroup> groups;
  std::vector<std::string> hints;  // From operations and storage, whatever the verdict is.
  std::optional<Period> since_trouble;
  Seconds paused = 0;        // Of stats.time. The groups' capacities leave it out.
  Seconds present_wait = 0;  // Of a next() that has yet to return.
  int cores = 1;
  double cores_used = 0;  // By the whole process.
};

// Waits for no stage.
Survey take_survey(Resources& resources);

// The survey's stats, with the verdict. It is a function of the survey alone.
Stats judge(const Survey& survey);

}  // namespace headrace::internal
