// The state behind an Iterator: the planned graph, its cursors and what they share.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>
#include <vector>

#include "core/system/mutex.h"
#include "core/system/process.h"
#include "headrace/iterator.h"
#include "plan/checkpoint.h"
#include "plan/explain/summary.h"
#include "plan/explain/survey.h"
#include "runtime/node.h"

namespace headrace::internal {

// A checkpoint that has not been encoded.
struct Bookmark {
  Snapshot position;
  std::int64_t progress = 0;  // See Cursor::progress.
  std::int64_t steps = 0;
};

// An open pipeline: what is behind an Iterator. Thread-safe, and calls take turns.
class IteratorImpl {
 public:
  // For sampling, every stage runs on the thread that calls next(). Only the benchmark of
  // the statistics' own cost has a run that is not `timed`.
  IteratorImpl(NodePtr written, std::int64_t epoch, Activity activity = Activity::kReading,
               bool timed = true);

  // Starts at a saved position. Throws, saying why, if another pipeline saved it. Only after
  // from_streams may there be several checkpoints.
  static std::unique_ptr<IteratorImpl> restored(NodePtr written,
                                                const std::vector<Checkpoint>& checkpoints);

  // Has `count` know when this epoch has been read to its end. Only before the first next().
  void report_end_to(std::shared_ptr<EpochCount> count, std::int64_t elements);

  static IteratorImpl& of(const Iterator& iterator) { return iterator.impl(); }

  std::int64_t epoch() const { return epoch_; }
  bool forked() const { return process_.forked(); }

  // Whether the caller is one of this pipeline's own functions, which must not wait for it.
  bool reentered() const { return WorkingFor::includes(resources_); }

  // Throws if this thread, or this process, may not take a turn.
  void check_caller() const;

  Readiness await(std::chrono::milliseconds limit);
  bool next(Element& out);
  std::string save() { return encode_bookmark(bookmark(nullptr)); }

  // The two halves of save(). The second may come at any later time. With an `earlier` bookmark,
  // the first copies no state, and restoring replays the elements since.
  Bookmark bookmark(const Bookmark* earlier);
  std::string encode_bookmark(const Bookmark& bookmark);

  // Only before the first next(). Returns how many there were.
  std::int64_t skip(std::int64_t count);

  // How many elements and errors next() has given. After restoring, only streams know the earlier.
  std::int64_t steps() const { return steps_; }

  void close();

  // These need no turn.
  Survey survey();
  Stats stats() { return judge(survey()); }
  void write_summary(const std::filesystem::path& directory, std::int64_t step);

  // The part of close() that never waits.
  void stop() { stop_.request_stop(); }

 private:
  IteratorImpl(NodePtr written, std::int64_t epoch, Activity activity, bool timed,
               bool restores_format1);

  void count_element(bool got) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void check_process() const;
  void flush_trace() const;
  void begin_wait() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void end_wait(bool delivered) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const NodePtr written_;
  const std::int64_t epoch_;
  const ProcessMark process_;
  std::stop_source stop_;  // Stopped once closed, failed or interrupted.
  Resources resources_;
  const NodePtr planned_;
  SummaryWriter summaries_;

  std::atomic<std::int64_t> steps_ = 0;

  Mutex closing_;
  Mutex mutex_;
  CursorPtr cursor_ ABSL_GUARDED_BY(mutex_);
  Item item_ ABSL_GUARDED_BY(mutex_);
  std::string fingerprint_ ABSL_GUARDED_BY(mutex_);            // Empty until it is first needed.
  std::shared_ptr<EpochCount> count_ ABSL_GUARDED_BY(mutex_);  // Null once it has been told.
  std::int64_t elements_left_ ABSL_GUARDED_BY(mutex_) = kUnknown;
  std::uint64_t wait_range_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace headrace::internal
