// Turns many small reads that lie near each other into a few large ones.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/system/process.h"
#include "storage/file.h"

namespace headrace::internal {

// The order that a source is about to be read in: `open` runs at a time, each of `length`
// consecutive elements. The first run starts at element 0.
struct RunOrder {
  std::int64_t length;
  std::int64_t open;
};

// Keeps the pieces of files that were last read. Thread-safe.
class RangeCache {
 public:
  struct Source {
    std::size_t number;  // Among the files of this cache.
    const std::string& path;
    const FileVersion& version;
  };

  // For `elements` that take `bytes` in all.
  RangeCache(const std::optional<RunOrder>& order, std::int64_t elements, std::int64_t bytes);
  ~RangeCache();

  // The length of a run. 0 if there is no order, or its open runs would not fit in memory.
  std::int64_t run_length() const { return run_length_; }

  // Fills `out` from `offset` on. `run` is what the file has of the element's run, which is all
  // read if there is a run_length(). Otherwise more is read only of a remote file, where several
  // reads in a row have fallen together.
  void read(const Source& source, ByteRange run, std::int64_t offset,
            std::span<std::byte> out) const;

 private:
  class Pieces;

  std::int64_t run_length_ = 0;
  std::int64_t max_bytes_;
  PerProcess<Pieces> pieces_;
};

}  // namespace headrace::internal
