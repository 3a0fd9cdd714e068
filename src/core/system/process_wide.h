// State that every thread of the process shares.
#pragma once

#include <pthread.h>

#include "core/system/mutex.h"

namespace headrace::internal {

// The one T, which has a Mutex called `mutex`. It is never destroyed, since pipelines may outlive
// static destructors. fork() holds the mutex, so that a child does not inherit it from a thread
// that the child does not have.
template <typename T>
T& process_wide() {
  static T* const instance = [] {
    const auto hold = []() ABSL_NO_THREAD_SAFETY_ANALYSIS { process_wide<T>().mutex.lock(); };
    const auto let_go = []() ABSL_NO_THREAD_SAFETY_ANALYSIS { process_wide<T>().mutex.unlock(); };
    pthread_atfork(hold, let_go, let_go);
    return new T;
  }();
  return *instance;
}

}  // namespace headrace::internal
