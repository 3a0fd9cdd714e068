// A mutex and its locks, annotated for the compiler's thread-safety analysis.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "absl/base/thread_annotations.h"

namespace headrace::internal {

// Tells the processor that this thread is spinning.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// A std::mutex that clang's -Wthread-safety understands. absl::Mutex would do, but
// ThreadSanitizer cannot see into a system build of it.
class ABSL_LOCKABLE Mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    // Critical sections here last nanoseconds, and going to sleep costs microseconds.
    for (int attempt = 0; attempt < 32; ++attempt) {
      if (mutex_.try_lock()) return;
      relax();
    }
    mutex_.lock();
  }

  void unlock() ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex_.unlock(); }

  // Releases the mutex until `condition` is notified. It may also return for no reason.
  void wait(std::condition_variable& condition) ABSL_EXCLUSIVE_LOCKS_REQUIRED(this) {
    std::unique_lock lock(mutex_, std::adopt_lock);
    condition.wait(lock);
    lock.release();
  }

  // The same, but also returns after `limit`.
  void wait_for(std::condition_variable& condition, std::chrono::nanoseconds limit)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(this) {
    std::unique_lock lock(mutex_, std::adopt_lock);
    condition.wait_for(lock, limit);
    lock.release();
  }

 private:
  std::mutex mutex_;
};

class ABSL_SCOPED_LOCKABLE Lock {
 public:
  explicit Lock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) { mutex_.lock(); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  Mutex& mutex_;
};

// Lets go of a held mutex for a while. The analysis goes on thinking that it is held.
class Unlock {
 public:
  explicit Unlock(Mutex& mutex) ABSL_NO_THREAD_SAFETY_ANALYSIS : mutex_(mutex) { mutex_.unlock(); }
  Unlock(const Unlock&) = delete;
  Unlock& operator=(const Unlock&) = delete;
  ~Unlock() ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex_.lock(); }

 private:
  Mutex& mutex_;
};

}  // namespace headrace::internal
