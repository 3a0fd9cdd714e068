#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <thread>

namespace headrace::testing {

// Pipes do not count: the library opens none, and a sanitizer keeps two to its symbolizer.
inline std::int64_t open_descriptors() {
  return std::ranges::count_if(std::filesystem::directory_iterator("/proc/self/fd"),
                               [](const auto& entry) { return !entry.is_fifo(); });
}

// The most threads that may remain beyond those at the start: oneTBB keeps its workers, and a
// sanitizer may add its own.
inline std::int64_t pool_threads() { return std::max(8U, std::thread::hardware_concurrency()) + 2; }

inline std::int64_t threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

}  // namespace headrace::testing
