// How code that waits for long learns that its caller has given up.
#pragma once

#include <chrono>

#include "core/system/clocks.h"

namespace headrace::internal {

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
