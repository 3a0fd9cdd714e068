// How an iterator's settings follow from what it measures. There is no clock and no thread here,
// and nothing that is chosen affects the output.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "headrace/options.h"
#include "runtime/tuning/usage.h"

namespace headrace::internal {

inline constexpr int kMaxBlockingCalls = 512;
inline constexpr std::int64_t kMaxDepth = 4096;

// Calls that wait for the GIL for this share of their time only take turns.
inline constexpr double kGilBoundShare = 0.4;

// What a stage leaves to be chosen.
struct Knobs {
  enum class Calls : std::uint8_t { kNone, kPool, kBlocking, kDatasets };

  Calls kind = Calls::kNone;
  std::int64_t calls = kAutotune;
  int most_calls = kMaxBlockingCalls;
  std::int64_t depth = kAutotune;
  bool on_device = false;  // Its slots take GPU or pinned memory, which is dearer.

  bool tunes_calls() const { return kind != Calls::kNone && calls == kAutotune; }
  bool tunes_depth() const { return depth == kAutotune; }
};

struct Settings {
  int calls = 1;
  std::int64_t extra_depth = 0;  // Beyond what keeps the calls busy.
  std::optional<double> pace{};  // The slots that a buffer's reader takes in a second.
};

struct Budgets {
  int threads;
  std::int64_t bytes;
};

// A stretch of the user's loop.
struct Period {
  Seconds length = 0;
  Seconds waited = 0;
  std::int64_t elements = 0;

  Period& operator+=(const Period& other) {
    return *this = {length + other.length, waited + other.waited, elements + other.elements};
  }
};

// Says when a setting has gone unneeded for long enough to be cut. A cut that has to be undone
// makes it more patient, so that rare bursts are waited out.
class Patience {
 public:
  // Returns the usage of a whole stretch once it has passed.
  std::optional<Usage> watch(const Period& period, const Usage& usage);

  void cut() { since_cut_ = 0; }
  void raised();

 private:
  Seconds horizon_ = 1;
  std::optional<Seconds> since_cut_;
  Period period_;
  Usage usage_;
};

// One stage with a buffer or parallel calls.
struct Station {
  Station(const Knobs& given, int threads);

  Knobs knobs;
  Settings settings;

  // Set before each call of tune().
  Usage usage;
  std::int64_t depth = 0;  // In all, of each buffer.
  std::int64_t slot_bytes = 0;

  bool gil_bound = false;     // Whether calls were taken away for only taking turns.
  bool budget_bound = false;  // Whether depth was refused, when last needed, for want of memory.

  // The rest is what the policy remembers.

  struct Level {
    int calls;
    double throughput;
  };

  struct {
    Times times;  // Of late.
    Period loaded_period;
    Usage loaded_usage;
    std::optional<Level> before_trial;
    std::optional<Level> knee;  // More calls than this did not pay.
    Seconds knee_age = 0;
    Seconds knee_life = 0;
    Patience patience;
  } calls;

  struct {
    double extra = 0;
    Seconds spare = 0;  // For which the producers could have worked ahead.
    double taken = 0;   // Of late, over the next two.
    Seconds loop_time = 0;
    Seconds producing_time = 0;
    Patience patience;
  } buffer;
};

// Moves every station's settings on by one period. Returns whether it has raised any.
bool tune(const Period& period, const Budgets& budgets, std::span<Station> stations);

}  // namespace headrace::internal
