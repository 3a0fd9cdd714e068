// One of the datasets that an interleave has open.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <stop_token>
#include <string>

#include "core/mutex.h"
#include "stages/user_function.h"

namespace headrace::internal {

// Limits how many inner datasets are read at once. Thread-safe.
class Permits {
 public:
  // kAutotune is no limit.
  explicit Permits(std::int64_t count) : limited_(count != kAutotune), free_(count) {}

  // Waits for one, and throws if a stop is requested first.
  void acquire(const std::stop_token& stop);
  void release();

 private:
  const bool limited_;
  Mutex mutex_;
  std::condition_variable_any released_;
  std::int64_t free_ ABSL_GUARDED_BY(mutex_);
};

// A cursor over `function(outer)`, which it calls at the first next(). If `outer` has failed, or
// the call does, it gives that error and ends. All but `outer` must outlive it.
CursorPtr open_inner(const UserFunction<Dataset>& function, Item outer, const std::string& stage,
                     Permits& permits, const Context& context);

}  // namespace headrace::internal
