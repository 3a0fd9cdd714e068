// Training loops and their pipelines on a clock that only the test moves.
#pragma once

#include <deque>

#include "runtime/tuning/pacing.h"
#include "runtime/tuning/policy.h"

namespace headrace::testing {

using internal::Seconds;

// A parallel stage with its buffer, and the loop that reads it. Each call sleeps, then computes.
struct Workload {
  Seconds sleep = 0;
  Seconds cpu = 0;
  Seconds step = 0;
  int batch = 1;  // Elements for each step.
  std::int64_t bytes = 1 << 20;
  int channels = INT32_MAX;  // How many sleeps make progress at once, as on a disk.
  bool holds_gil = false;
  double spread = 0;  // Calls take up to this share more or less than the mean.
  int slow_every = INT32_MAX;
  double slow_factor = 1;
};

class SimulatedTrainer {
 public:
  SimulatedTrainer(const Workload& given, const internal::Schedule& schedule,
                   const internal::Budgets& budgets);

  int calls() const { return pacing_.calls(); }
  std::int64_t depth() const { return pacing_.depth(workload.bytes); }
  const internal::Station& station() const { return station_; }

  Workload workload;  // It may be changed.

  // In the last SimulatedHost::run().
  double rate = 0;  // Steps in a second.
  double wait_share = 0;

 private:
  friend class SimulatedHost;

  struct Call {
    Seconds sleep;
    Seconds cpu;
    Seconds age = 0;
    bool done = false;
  };

  // Returns how many calls want a core.
  int start_calls();
  void work(double core_share);
  void consume();
  void tune();

  internal::Budgets budgets_;
  internal::Station station_;
  internal::Pacing pacing_;
  std::deque<Call> queue_;
  std::size_t started_ = 0;  // The first of the queue.
  int sleeping_ = 0;
  int computing_ = 0;
  std::int64_t made_ = 0;
  int gathered_ = 0;
  Seconds step_left_ = 0;
  internal::Period period_;
  internal::Period whole_;
};

class SimulatedHost {
 public:
  explicit SimulatedHost(int cores) : cores_(cores) {}

  // By default, it may use every core and any amount of memory.
  SimulatedTrainer& add(const Workload& workload, const internal::Schedule& schedule);
  SimulatedTrainer& add(const Workload& workload, const internal::Schedule& schedule,
                        const internal::Budgets& budgets);

  void run(Seconds length);

  const std::deque<SimulatedTrainer>& trainers() const { return trainers_; }

 private:
  int cores_;
  std::deque<SimulatedTrainer> trainers_;
};

}  // namespace headrace::testing
