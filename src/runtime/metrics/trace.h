// Recording what each thread does, for the trace option.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_set>

#include "core/system/clocks.h"
#include "core/system/mutex.h"

namespace headrace::internal {

// A timeline in Chrome's JSON format, which Perfetto opens. The file is whole after every write, so
// a process that is killed leaves a usable one. Thread-safe.
class Trace {
 public:
  static constexpr std::int64_t kMaxBytes = std::int64_t{64} << 20;

  // The one trace that this process writes to `path`, which all its iterators share.
  static std::shared_ptr<Trace> at(const std::filesystem::path& path);

  // If another process is writing `path`, this writes `path`.PID.
  explicit Trace(std::string path, std::int64_t max_bytes = kMaxBytes);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  // Something that this thread did. The briefest are left out.
  void slice(std::string_view name, Seconds start, Seconds end);

  // A point on the chart called `name`.
  void count(std::string_view name, double value);

  void flush();

 private:
  bool claim();
  bool deleted() const;
  void add(const std::string& event) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void stop(std::string_view reason);

  std::string path_;
  const int process_;
  int descriptor_ = -1;
  std::atomic<bool> stopped_ = false;

  Mutex mutex_;
  std::string pending_ ABSL_GUARDED_BY(mutex_);
  std::int64_t room_ ABSL_GUARDED_BY(mutex_);
  Seconds flush_due_ ABSL_GUARDED_BY(mutex_) = 0;
  std::unordered_set<int> named_threads_ ABSL_GUARDED_BY(mutex_);

  Mutex writing_;  // Taken first, and never by the pool's tasks.
  std::int64_t written_ ABSL_GUARDED_BY(writing_) = 0;
};

}  // namespace headrace::internal
