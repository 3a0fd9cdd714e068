// Remembering where decoding can start in JPEG files that have been seen.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "image/jpeg/scan.h"

namespace headrace::image {

// The seek points of many JPEG files, found by a hash of their contents. Thread-safe.
//
// Once full it takes no more. Every epoch visits every file once, so evicting one file for another
// would gain nothing and cost a survey. With nothing removed, it also needs no lock, which a forked
// child might find held.
class SeekIndex {
 public:
  using Key = std::array<std::uint64_t, 2>;

  explicit SeekIndex(std::size_t byte_limit);
  SeekIndex(const SeekIndex&) = delete;
  SeekIndex& operator=(const SeekIndex&) = delete;
  ~SeekIndex();

  static Key key_of(std::string_view file);

  // The file's points, which last as long as the index, or none.
  std::span<const SeekPoint> find(const Key& key) const;

  // Whether a file has been turned away for lack of room.
  bool full() const { return full_.load(std::memory_order_relaxed); }

  // Keeps a copy of `points`, if there is room.
  void insert(const Key& key, std::span<const SeekPoint> points);

  // What the files take.
  std::size_t bytes() const { return bytes_.load(std::memory_order_relaxed); }

 private:
  struct Entry {
    Key key;
    const Entry* next;
    std::vector<SeekPoint> points;
  };

  const std::size_t byte_limit_;
  std::vector<std::atomic<const Entry*>> chains_;
  std::atomic<std::size_t> bytes_ = 0;
  std::atomic<bool> full_ = false;
};

}  // namespace headrace::image
