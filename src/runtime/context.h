#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <stop_token>

#include "core/block_pool.h"
#include "core/errors.h"
#include "core/random.h"
#include "runtime/caller.h"
#include "runtime/executor.h"

namespace headrace::internal {

// The bytes that an iterator's Windows hold between them. Thread-safe.
class Budget {
 public:
  explicit Budget(std::int64_t limit) : left_(limit) {}

  void charge(std::int64_t bytes) { left_.fetch_sub(bytes, std::memory_order_relaxed); }
  bool allows(std::int64_t bytes) const { return bytes <= left_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::int64_t> left_;
};

// What all the cursors of one iterator share.
struct Resources {
  Key seed;  // Stands for Options::seed alone, for what is the same in every epoch.
  Budget budget;
  PoolShare pool_share;
  bool threaded;  // If not, every stage runs on the thread that pulls.
  std::shared_ptr<BlockPool> memory = BlockPool::host();
};

// What a cursor is opened with.
struct Context {
  Key key;  // Stands for the seed, the epoch and the pass of each repeat downstream.
  Resources* resources;
  std::stop_token stop;
  int windows_downstream = 0;

  // Sources call this, so that no loop downstream of them outlasts close() or a signal.
  void throw_if_stopped() const {
    if (stop.stop_requested()) fail(Code::kCancelled, "the iterator was closed");
    InterruptScope::poll();
  }
};

}  // namespace headrace::internal
