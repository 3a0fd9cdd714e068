// The two places where work runs in parallel: the oneTBB pool, and plain threads.
#pragma once

#include <memory>

#include "core/system/clocks.h"

namespace headrace::internal {

inline constexpr int kMaxThreads = 1024;

class Job {
 public:
  // Does a little work, and returns whether it should be called again.
  virtual bool run() noexcept = 0;

 protected:
  ~Job() = default;
};

// Runs one Job, on several threads at once. Thread-safe.
class Executor {
 public:
  virtual ~Executor() = default;

  // Starts `count` more chains of calls to Job::run().
  virtual void submit(int count) noexcept = 0;

  // Drops the calls that have not begun, and waits for the rest. Required before destruction.
  virtual void close() noexcept = 0;
};

// One iterator's claim on the pool.
struct PoolShare {
  int limit;

  // The pool's mutex guards these.
  int running = 0;
  Seconds served = 0;
};

// For jobs that only compute. Shares get equal time, and within one the lowest `rank` goes first.
std::unique_ptr<Executor> pool_executor(Job& job, PoolShare& share, int rank);

// For jobs that wait. Each chain of calls has a thread to itself.
std::unique_ptr<Executor> thread_executor(Job& job);

// Makes one call of a pool job of `share` on this thread. Returns false if none is waiting.
bool help_pool(const PoolShare& share);

// Whether this thread is running one of the pool's jobs.
bool in_pool_job();

// Whether this thread is in any oneTBB task, ours or the program's.
bool in_tbb_task();

}  // namespace headrace::internal
