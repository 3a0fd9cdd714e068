// Reading files in turn from storage that may be slow to answer.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/system/clocks.h"
#include "runtime/context.h"
#include "storage/file.h"

namespace headrace::internal {

// Files are read directly, with no thread and no copy, for as long as the storage answers at once.
// From then on a Window reads the blocks to come, across the ends of files, with as many calls at
// once as the tuner finds useful. That is only a cache: what it lacks, or has failed to read, is
// read directly, so the bytes and the errors are the same either way.
class ReadAhead {
 public:
  struct Entry {
    const std::string* path;
    FileVersion version;  // That it must have.
  };

  // Nothing is read ahead before `start` in the first file.
  // `slow` is set once the storage proves so, and may be shared. It and the paths outlive this.
  ReadAhead(std::vector<Entry> files, std::int64_t start, std::atomic<bool>& slow, Context context);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead();

  const std::string& path(std::size_t file) const { return *files_[file].path; }

  // The result is for one thread, and must go before this object does.
  std::unique_ptr<Readable> open(std::size_t file);

  // Lets `look` read through a file, and keeps what has been read ahead for open().
  void preview(std::size_t file, const std::function<void(std::unique_ptr<Readable>)>& look);

 private:
  class Reader;
  class Fetching;

  struct Block {
    std::int64_t number = -1;  // Counting through all the files.
    BufferRef owner{};
    std::span<const std::byte> bytes{};  // Empty if it could not be read.
  };

  // What the cache has of `file` from `offset` on. It lasts until the next call.
  std::span<const std::byte> find(std::size_t file, std::int64_t offset);

  // Runs a direct call, and notes how long it has slept.
  void timed(const auto& call);

  const std::vector<Entry> files_;
  const std::int64_t start_;
  const std::int64_t block_size_;
  std::vector<std::int64_t> firsts_ = {0};  // The first block of each file, and then the end.
  std::atomic<bool>& slow_;
  const Context context_;
  Seconds slept_ = 0;  // Of late.
  Block block_;
  std::unique_ptr<Fetching> fetching_;  // Of the blocks after that one.
};

}  // namespace headrace::internal
