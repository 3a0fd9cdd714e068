#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <thread>

namespace headrace::testing {

inline std::int64_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

// The most threads that may remain beyond those at the start: oneTBB keeps its workers, and a
// sanitizer may add its own.
inline std::int64_t pool_threads() { return std::max(8U, std::thread::hardware_concurrency()) + 2; }

inline std::int64_t threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

}  // namespace headrace::testing
