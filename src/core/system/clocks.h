// The clocks that measurements read.
#pragma once

#include <chrono>
#include <ctime>

namespace headrace::internal {

using Seconds = double;

inline Seconds read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<Seconds>(time.tv_sec) + static_cast<Seconds>(time.tv_nsec) * 1e-9;
}

inline Seconds now() { return read_clock(CLOCK_MONOTONIC); }

// It ticks every few milliseconds, and costs a fraction of now().
inline Seconds coarse_now() { return read_clock(CLOCK_MONOTONIC_COARSE); }

// Both are system calls.
inline Seconds thread_cpu_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }
inline Seconds process_cpu_time() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

inline Seconds in_seconds(std::chrono::duration<double> duration) { return duration.count(); }

}  // namespace headrace::internal
