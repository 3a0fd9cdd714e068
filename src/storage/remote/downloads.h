// Ranges of objects, whether or not the server honours ranges.
#pragma once

#include <list>
#include <memory>
#include <stop_token>
#include <string>

#include "core/system/clocks.h"
#include "core/system/mutex.h"
#include "headrace/object_store.h"
#include "storage/file.h"

namespace headrace::internal {

// Where a request puts its bytes. It outlives a caller that gives up. Thread-safe.
class ReplyBuffer {
 public:
  // The caller's memory, until detach().
  explicit ReplyBuffer(std::span<std::byte> out) : out_(out), is_borrowed_(true) {}

  // Memory of its own, for as many bytes as come.
  ReplyBuffer() = default;

  void write(std::size_t offset, std::string_view bytes);

  // Later writes are dropped. Returns what is in its own memory.
  std::string detach();

 private:
  Mutex mutex_;
  std::span<std::byte> out_ ABSL_GUARDED_BY(mutex_);
  bool is_borrowed_ ABSL_GUARDED_BY(mutex_) = false;
  std::string own_ ABSL_GUARDED_BY(mutex_);
};

struct Download {
  FileVersion version;    // Of the object that the bytes are from.
  std::int64_t size = 0;  // All that the object has of the range.
  Seconds waiting = 0;
  Seconds receiving = 0;
};

// If a server sends a whole object in place of a range, the object is kept in a temporary file, and
// later ranges come from there. Thread-safe.
class Downloads {
 public:
  // One try. Throws Code::kUnavailable if the reply is cut short. A copy serves only if it has the
  // `known` version.
  Download get(const ObjectStore& store, const std::string& url, ByteRange range,
               const FileVersion& known, ReplyBuffer& out, const std::stop_token& stop);

 private:
  struct Copy;
  class Reply;

  // Null if there is none, unless it `makes` an empty one.
  std::shared_ptr<Copy> copy_of(const std::string& url, const FileVersion& version, bool makes);

  Mutex mutex_;
  std::list<std::shared_ptr<Copy>> copies_ ABSL_GUARDED_BY(mutex_);  // The latest used first.
};

}  // namespace headrace::internal
