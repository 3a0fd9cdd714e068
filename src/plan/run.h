#pragma once

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>

#include "core/mutex.h"
#include "core/process.h"
#include "headrace/iterator.h"
#include "runtime/node.h"

namespace headrace::internal {

// An open pipeline: what is behind an Iterator. Thread-safe, and calls take turns.
class Run {
 public:
  // For sampling, every stage runs on the thread that calls next().
  Run(NodePtr written, std::int64_t epoch, Activity activity = Activity::kReading);

  // What a checkpoint of `written` must match.
  static std::uint64_t fingerprint_of(const Node& written);

  static Run& of(const Iterator& iterator) { return iterator.run(); }

  std::int64_t epoch() const { return epoch_; }
  bool forked() const { return process_.forked(); }

  // Whether the caller is one of this pipeline's own functions, which must not wait for it.
  bool reentered() const { return WorkingFor::includes(resources_); }

  // Throws if this thread, or this process, may not take a turn.
  void check_caller() const;

  void restore(const Snapshot& position);
  Readiness await(std::chrono::milliseconds limit);
  bool next(Element& out);
  std::string save();
  void close();

  // The part of close() that never waits.
  void stop() { stop_.request_stop(); }

 private:
  const NodePtr written_;
  const NodePtr planned_;
  const std::int64_t epoch_;
  const ProcessMark process_;
  Resources resources_;
  std::stop_source stop_;  // Stopped once closed, failed or interrupted.

  Mutex closing_;
  Mutex mutex_;
  CursorPtr cursor_ ABSL_GUARDED_BY(mutex_);
  Item item_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::internal
