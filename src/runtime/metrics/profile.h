// What one iterator measures of its stages, in the shape in which the user wrote them.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "core/system/mutex.h"
#include "runtime/metrics/loop_clock.h"
#include "runtime/metrics/stopwatch.h"

namespace headrace::internal {

struct Display;
struct Node;
using NodePtr = std::shared_ptr<const Node>;

// What decides the advice, if a stage is the slow one.
enum class Role : std::uint8_t {
  kOther,
  kGenerator,
  kQueue,
  kMap,
  kInterleave,
  kCopy,
  kReading,
  kRemote
};

// One written stage, over all its passes. The datasets of an interleave share theirs. Thread-safe.
struct Meter : Account {
  Meter(const Display& display, Trace* trace);

  void count(std::int64_t more) { elements.fetch_add(more, std::memory_order_relaxed); }

  const Role role;
  const bool hidden;
  const std::function<std::string()> advice;     // It may be null.
  std::vector<std::atomic<std::int64_t>> drawn;  // How much a mixture has had from each input.
  Meter* reading = nullptr;  // For a stage that streams files: the part that reads and scans them.
  std::atomic<bool> opened = false;  // If not, a rewrite has made it part of another stage.
  // The reader writes it while producers read the above. Caches fetch their lines in pairs.
  alignas(128) std::atomic<std::int64_t> elements = 0;
  std::atomic<std::int64_t> errors = 0;      // That it has dropped or replaced.
  std::atomic<std::int64_t> held_bytes = 0;  // Outside the budget.
  std::atomic<Seconds> device_time = 0;
  std::atomic<const char*> note = "";
};

// The bytes that one cursor holds outside the budget.
class HeldBytes {
 public:
  // `meter` may be null.
  explicit HeldBytes(Meter* meter) : meter_(meter) {}
  HeldBytes(const HeldBytes&) = delete;
  HeldBytes& operator=(const HeldBytes&) = delete;
  ~HeldBytes() { add(-bytes_); }

  void add(std::int64_t bytes) {
    bytes_ += bytes;
    if (meter_ != nullptr) meter_->held_bytes.fetch_add(bytes, std::memory_order_relaxed);
  }

  void set(std::int64_t bytes) {
    if (bytes != bytes_) add(bytes - bytes_);
  }

 private:
  Meter* meter_;
  std::int64_t bytes_ = 0;
};

// Thread-safe.
class Profile {
 public:
  // A meter's place in the pipeline.
  struct Entry {
    static constexpr int kRoot = -1;
    static constexpr int kInner = -1;

    Meter* meter;
    int consumer;  // The index of the next stage's entry, which is lower, or kRoot.
    int input;     // Which of that stage's inputs this is, or kInner for a dataset that it opens.
  };

  // `trace` may be null. Unless it is `timed`, meters serve only to tell the stages apart.
  Profile(std::shared_ptr<Trace> trace, bool timed) : trace_(std::move(trace)), timed_(timed) {}

  // A copy of the graph in which each node has its meter. `opener` is the stage that opens it, or
  // null for the pipeline itself.
  NodePtr label(const Node& root, const Meter* opener);

  std::vector<Entry> entries() const;

  // What to give a Span for `meter`, which may be null.
  Account* account(Meter* meter) const { return timed_ ? meter : nullptr; }

  bool timed() const { return timed_; }
  Trace* trace() const { return trace_.get(); }
  LoopClock& loop() { return loop_; }
  const LoopClock& loop() const { return loop_; }

 private:
  NodePtr label(const Node& node, int consumer, int input) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  int entry_for(const Display& display, int consumer, int input)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::shared_ptr<Trace> trace_;
  const bool timed_;
  alignas(64) LoopClock loop_;

  alignas(64) mutable Mutex mutex_;
  std::vector<Entry> entries_ ABSL_GUARDED_BY(mutex_);
  // Indices of entries_, by the consumer, the input and the name without its arguments.
  std::map<std::tuple<int, int, std::string>, int> places_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Meter>> meters_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::internal
