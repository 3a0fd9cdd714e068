// What a cursor is opened with, and what all the cursors of an iterator share.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "core/errors.h"
#include "core/memory/block_pool.h"
#include "core/random.h"
#include "core/system/mutex.h"
#include "runtime/caller.h"
#include "runtime/metrics/profile.h"
#include "runtime/scheduling/executor.h"
#include "runtime/tuning/tuner.h"

namespace headrace::internal {

// The bytes that an iterator's Windows hold between them. Thread-safe.
class Budget {
 public:
  explicit Budget(std::int64_t limit) : limit_(limit), left_(limit) {}

  std::int64_t limit() const { return limit_; }

  void charge(std::int64_t bytes) { left_.fetch_sub(bytes, std::memory_order_relaxed); }
  bool allows(std::int64_t bytes) const { return bytes <= left_.load(std::memory_order_relaxed); }

 private:
  const std::int64_t limit_;
  std::atomic<std::int64_t> left_;
};

// The first reason why an iterator could not be resumed exactly. It stays, because restoring
// replays a stretch of the stream, which may reach back to a stage that has since closed.
// Thread-safe.
class SaveObstacle {
 public:
  void note(std::exception_ptr error) {
    const Lock lock(mutex_);
    if (!error_) error_ = std::move(error);
  }

  void note(std::string reason) {
    note(std::make_exception_ptr(Error(Code::kFailedPrecondition, std::move(reason))));
  }

  void throw_if_any() {
    const Lock lock(mutex_);
    if (error_) std::rethrow_exception(error_);
  }

 private:
  Mutex mutex_;
  std::exception_ptr error_ ABSL_GUARDED_BY(mutex_);
};

// What an iterator's user has asked it for.
enum class Activity : std::uint8_t {
  kReading,
  kSampling,  // An element to learn the spec from. A source must not lose what it gives.
  kSaving,
  kRestoring,
};

// What all the cursors of one iterator share.
struct Resources {
  Key seed;  // Stands for Options::seed alone, for what is the same in every epoch.
  Budget budget;
  PoolShare pool_share;
  // For a graph that a stage opens by itself.
  std::function<NodePtr(const NodePtr&, bool keeps_order)> plan;
  std::atomic<Activity> activity;
  Profile profile;
  bool restores_format1 = false;  // Whether the iterator starts from a checkpoint of that format.
  Errand errand{};
  SaveObstacle save_obstacle{};
  std::atomic<bool> lockstep = false;     // While it is set, nothing is read ahead.
  std::atomic<bool> cut_short = false;    // Whether a source has ended before its time.
  std::atomic<int> open_readers = 0;      // Sources that stream files,
  std::atomic<int> threaded_readers = 0;  // and those of them that have threads.
  std::shared_ptr<BlockPool> memory = BlockPool::host();
  Tuner tuner{profile, {pool_share.limit, budget.limit()}, *memory};
};

class FileLog;

// What a cursor is opened with.
struct Context {
  Key key;  // Stands for the seed, the epoch, and the pass or the input of each stage downstream.
  Resources* resources;
  std::stop_token stop;
  bool threaded;  // If not, every stage runs on the thread that pulls.
  int windows_downstream = 0;
  bool* stamp_due = nullptr;  // The nearest one's.
  Meter* meter = nullptr;     // The stage's own, if it has one.

  // Whether the stage downstream lets go of each item soon, so that it may be a view of much more.
  bool borrows = false;

  // Whether a stage downstream relies on the order. It reaches the datasets that a stage opens,
  // which are planned later.
  bool keeps_order = false;

  // Whether a stage downstream drops errors, so that a late error cannot disown earlier elements.
  bool drops_errors = false;

  // Those of the caches downstream that are being filled, for the datasets that a stage opens.
  std::shared_ptr<const std::vector<std::shared_ptr<FileLog>>> file_logs{};

  Account* account() const { return resources->profile.account(meter); }

  // Says that restoring could not replay this stretch of the stream, so Windows must stamp after
  // it.
  void demand_stamp() const {
    if (stamp_due != nullptr) *stamp_due = true;
  }

  Context with_key(const Key& other) const {
    Context context = *this;
    context.key = other;
    return context;
  }

  Context with_meter(Meter* other) const {
    Context context = *this;
    context.meter = other;
    return context;
  }

  // For a pass, or one of several inputs.
  Context child(std::uint64_t index) const { return with_key(key.child(index)); }

  // Sources call this, so that no loop downstream of them outlasts close() or a signal.
  void throw_if_stopped() const {
    if (stop.stop_requested()) fail(Code::kCancelled, "the iterator was closed");
    InterruptScope::poll();
  }
};

}  // namespace headrace::internal
