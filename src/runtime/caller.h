// What the runtime knows about the thread that it is running on.
#pragma once

#include <chrono>

#include "core/memory/block_pool.h"
#include "core/system/clocks.h"

namespace headrace::internal {

struct Resources;

// Marks this thread as working for one iterator, so that a user's function which calls back into
// that iterator can be kept from waiting for itself, and so that what it builds reuses that
// iterator's memory.
class WorkingFor {
 public:
  explicit WorkingFor(const Resources& iterator);
  WorkingFor(const WorkingFor&) = delete;
  WorkingFor& operator=(const WorkingFor&) = delete;
  ~WorkingFor();

  static bool includes(const Resources& iterator);

 private:
  const Resources& iterator_;
  const WorkingFor* outer_;
  PoolScope memory_;
};

// Iterators that this thread makes while it lives do all their work inside next(), on the caller's
// thread. That is how a loop without a pipeline works, which benchmarks compare with.
class InlineScope {
 public:
  InlineScope();
  InlineScope(const InlineScope&) = delete;
  InlineScope& operator=(const InlineScope&) = delete;
  ~InlineScope();

  static bool active();
};

inline constexpr std::chrono::milliseconds kInterruptInterval{50};

// What poll() throws.
struct Interrupted {};

// Lets a signal end a long call. While one exists, a pipeline on this thread asks `interrupted()`
// about every kInterruptInterval.
class InterruptScope {
 public:
  explicit InterruptScope(bool (*interrupted)());
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  static bool active();

  // Cheap enough to call for every element.
  static void poll();

  // Makes the next poll() ask at once.
  static void hurry();

 private:
  bool (*interrupted_)();
  Seconds next_poll_;
  InterruptScope* outer_;
};

}  // namespace headrace::internal
