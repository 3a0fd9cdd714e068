// The readers of one iterator divide a fixed amount of memory and of threads among them, so that a
// mixture of a thousand costs little more than one of ten.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/context.h"

namespace headrace::internal {

// One open reader's claim.
class ReaderShare {
 public:
  explicit ReaderShare(Resources& resources) : resources_(resources) { ++resources.open_readers; }
  ReaderShare(const ReaderShare&) = delete;
  ~ReaderShare() {
    --resources_.open_readers;
    if (has_threads_) --resources_.threaded_readers;
  }

  // Its part of `bytes`, or of a quarter of the budget if that is less. Ask at the first read: by
  // then a mixture has opened all its readers.
  std::int64_t part_of(std::int64_t bytes) const {
    return std::min(resources_.budget.limit() / 4, bytes) / resources_.open_readers;
  }

  // Returns whether the reader may have threads of its own.
  bool claim_threads() {
    constexpr int kThreadedReaders = 16;  // Or as many as the pool has threads.
    if (has_threads_) return true;
    const int most = std::max(kThreadedReaders, resources_.pool_share.limit);
    has_threads_ = ++resources_.threaded_readers <= most;
    if (!has_threads_) --resources_.threaded_readers;
    return has_threads_;
  }

 private:
  Resources& resources_;
  bool has_threads_ = false;
};

}  // namespace headrace::internal
