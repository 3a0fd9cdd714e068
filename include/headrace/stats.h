// What Iterator::stats() returns. Times are in seconds. Those of quick stages are sampled, a few
// hundred times a second on each thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace headrace {

// One stage as it was written. The datasets that an interleave opens are added up.
struct StageStats {
  std::string name;
  int level = 0;  // How many joins and interleaves lie between it and the loop.

  std::int64_t elements = 0;
  double rate = 0;

  // In its own code, over all threads. It waits for files, locks, the GIL or a core; waiting for
  // another stage does not count.
  double cpu_time = 0;
  double wait_time = 0;

  // Present if it makes parallel calls, or has a buffer. `tuned` says that it was left on
  // kAutotune.
  struct Setting {
    std::int64_t value;
    bool tuned;
  };
  std::optional<Setting> calls{};
  std::optional<Setting> depth{};

  double buffered = 0;      // The mean number of elements that were ready when one was asked for.
  std::int64_t bytes = 0;   // That it holds now.
  std::int64_t errors = 0;  // That it has dropped or replaced.
  std::string note{};

  // For sample_from_datasets: each input's share of the elements so far, or of what `by` counts.
  std::vector<double> shares{};
};

// Why the loop waits. Later versions may add reasons.
enum class Bottleneck : std::uint8_t {
  kNone,      // It does not, or not for input.
  kFewCalls,  // A stage runs on too few threads.
  kSource,    // A generator, or a queue's producers.
  kStorage,   // Calls mostly wait, and more of them at once do not help.
  kCores,     // The machine, or Options::threads.
  kGil,       // Python functions take turns.
  kCopy,      // The copy to the GPU.
  kBuffer,    // The stages are fast enough, but too little is read ahead.
};

struct Stats {
  std::int64_t elements = 0;
  double time = 0;          // From the first call of next() to the last.
  double startup_time = 0;  // The wait for the first element, which the next two leave out.
  double rate = 0;
  double wait_share = 0;  // Of the loop's time, in next().

  Bottleneck bottleneck = Bottleneck::kNone;
  std::optional<std::size_t> limiting_stage{};  // An index of `stages`.
  double expected_rate = 0;                     // With that fixed. It is an estimate.
  std::string advice{};                         // For people: its wording may change.

  int threads = 0;
  std::int64_t memory_budget = 0;

  // Each comes after its inputs, so the last is what the loop reads.
  std::vector<StageStats> stages{};
};

}  // namespace headrace
#pragma GCC visibility pop
