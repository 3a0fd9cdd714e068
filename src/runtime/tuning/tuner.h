// AUTOTUNE: collecting reports from an iterator's Windows, and applying the policy to them.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/memory/block_pool.h"
#include "core/system/mutex.h"
#include "runtime/metrics/profile.h"
#include "runtime/tuning/policy.h"

namespace headrace::internal {

// A Window, or an interleave's permits. Any thread may call it.
class Tunable {
 public:
  struct Report {
    Usage usage;             // Since the last report.
    std::int64_t depth = 0;  // 0 if it has no buffer.
    std::int64_t slot_bytes = 0;
    std::int64_t bytes = 0;
  };

  virtual Report report() = 0;
  virtual void apply(const Settings& settings) = 0;

 protected:
  ~Tunable() = default;
};

// Runs the policy for one iterator. It has no thread: those that do the work call poll(), so an
// idle pipeline costs nothing. Thread-safe. Call it with no Tunable's lock held.
class Tuner {
 public:
  // A stage's state, for explain().
  struct Summary {
    Knobs knobs;
    int calls;
    std::int64_t depth;
    std::int64_t bytes;
    bool gil_bound;
    bool past_knee;
    Usage total;
  };

  Tuner(const Profile& profile, const Budgets& budgets, BlockPool& memory)
      : profile_(profile), budgets_(budgets), memory_(memory) {}

  const Budgets& budgets() const { return budgets_; }

  // Applies the stage's settings, now and until leave(). They outlast it, for the next pass. With
  // no `stage`, it only applies the starting ones.
  void join(Tunable& member, const Meter* stage, const Knobs& knobs);
  void leave(Tunable& member, const Meter* stage);

  // Cheap, unless a period has passed. Then it may start threads, so it is not for the pool's
  // tasks.
  void poll() noexcept;

  // The loop since it last starved or had a setting raised, if it has.
  std::optional<Period> since_trouble();

  // How many cores the whole process has kept busy while the stages were at work.
  double cores_used();

  // Nothing, unless something has joined for `stage`.
  std::optional<Summary> summary(const Meter& stage);

 private:
  // What goes with each Station.
  struct Post {
    const Meter* stage;
    std::vector<Tunable*> members{};
    std::int64_t bytes = 0;
    Usage total{};  // Without the loop's pauses.
    struct {
      Seconds time;
      Seconds paused;
    } collected{};
  };

  std::size_t find(const Meter* stage) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void collect(std::size_t index) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void take_report(std::size_t index, const Tunable::Report& report)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void run_period() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void chart(Trace& trace) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Profile& profile_;
  const Budgets budgets_;
  BlockPool& memory_;
  alignas(64) std::atomic<Seconds> due_ = 0;
  std::atomic<Seconds> trim_due_ = 0;

  Mutex mutex_;
  std::vector<Station> stations_ ABSL_GUARDED_BY(mutex_);
  std::vector<Post> posts_ ABSL_GUARDED_BY(mutex_);
  // The loop's totals, with the clock's time for their length.
  Period at_last_poll_ ABSL_GUARDED_BY(mutex_);
  std::optional<Period> at_last_trouble_ ABSL_GUARDED_BY(mutex_);
  std::optional<double> cores_used_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::internal
