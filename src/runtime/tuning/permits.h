// The parallel calls of an interleave.
#pragma once

#include <condition_variable>
#include <cstdint>

#include "core/system/mutex.h"
#include "runtime/context.h"

namespace headrace::internal {

// Limits how many of an interleave's datasets are read at once. Thread-safe.
class Permits final : private Tunable {
 public:
  // Holds one while it lives.
  class Permit {
   public:
    // Waits for one, and throws if a stop is requested first.
    Permit(Permits& permits, const std::stop_token& stop);
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit();

   private:
    Permits& permits_;
    Seconds start_;
    Times charged_;
  };

  // `calls` may be kAutotune. `context` is the interleave's.
  Permits(std::int64_t calls, std::int64_t cycle_length, const Context& context);
  Permits(const Permits&) = delete;
  Permits& operator=(const Permits&) = delete;
  ~Permits();

 private:
  Report report() override;
  void apply(const Settings& settings) override;
  void acquire(const std::stop_token& stop);

  const Knobs knobs_;
  Tuner& tuner_;
  const Meter* const stage_;

  Mutex mutex_;
  std::condition_variable_any released_;
  std::int64_t limit_ ABSL_GUARDED_BY(mutex_) = 0;
  std::int64_t held_ ABSL_GUARDED_BY(mutex_) = 0;
  Gauge gauge_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::internal
