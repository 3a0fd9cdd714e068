// The cores and memory that this process may use, its threads, and fork().
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>

namespace headrace::internal {

// Remembers the process that made it. A forked child inherits its parent's objects, but not the
// threads that serve them or may be holding their locks.
class ProcessMark {
 public:
  ProcessMark();
  bool forked() const;

 private:
  int forks_;
};

// A T that a forked child makes anew, since the parent's may be locked for good. Thread-safe.
template <typename T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (const Held* held = held_; !held->process.forked()) delete held;
  }

  T& get() const {
    Held* held = held_;
    if (!held->process.forked()) return held->value;
    auto fresh = std::make_unique<Held>();
    return held_.compare_exchange_strong(held, fresh.get()) ? fresh.release()->value : held->value;
  }

 private:
  struct Held {
    ProcessMark process;
    T value;
  };

  mutable std::atomic<Held*> held_ = new Held;
};

// Names the calling thread for tools such as top, and marks it as started by Headrace. One
// that may release GPU memory needs the mark, or it would start a CUDA context on GPU 0.
void become_library_thread(const char* name);
bool on_library_thread();

// While it lives, this thread does not take the core from one that wakes it. On a busy host, a loop
// that woke a producer from inside next() would otherwise not get a core back for milliseconds.
class GentleWaking {
 public:
  GentleWaking();
  GentleWaking(const GentleWaking&) = delete;
  GentleWaking& operator=(const GentleWaking&) = delete;
  ~GentleWaking();

 private:
  bool changed_;
};

// How often this thread has gone to sleep. Unlike elapsed time, losing the core does not count.
std::int64_t sleeps_so_far();

// What the process may use, under its affinity mask and its control groups' limits.
struct Allowance {
  int cores;
  std::size_t memory;
};

// For one of `ranks` processes that share the host. `root` stands in for "/" in tests.
Allowance read_allowance(int ranks, const std::filesystem::path& root = "/");

// This process's, as it was at the first call.
const Allowance& allowance();

}  // namespace headrace::internal
