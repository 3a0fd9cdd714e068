// How a cache learns which files went into the pass that it is storing.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/system/mutex.h"
#include "storage/file.h"

namespace headrace::internal {

struct Node;

// The files that have been read, each with the version that it first had. Thread-safe.
class FileLog : public std::enable_shared_from_this<FileLog> {
 public:
  // Adds the files of the graph's sources, and from now on those that its operations read.
  void watch(const Node& root);

  void add(std::string_view path);
  std::map<std::string, FileVersion, std::less<>> take();

 private:
  Mutex mutex_;
  std::map<std::string, FileVersion, std::less<>> files_ ABSL_GUARDED_BY(mutex_);
};

// The logs that watch one operation which may read files. Thread-safe.
class FileWatchers {
 public:
  void add(const std::shared_ptr<FileLog>& log);

  // The operation is about to read the file.
  void tell(std::string_view path);

 private:
  std::atomic<bool> any_ = false;  // Nearly always false, and then no lock is taken.
  Mutex mutex_;
  std::vector<std::weak_ptr<FileLog>> logs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::internal
