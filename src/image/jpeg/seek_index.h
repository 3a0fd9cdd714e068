// Remembering where decoding can start in JPEG files that have been seen.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "storage/content_store.h"

namespace headrace::image {

// All that must be known to start decoding at an MCU.
struct SeekPoint {
  // Each component's last DC coefficient, from which the next one differs.
  std::array<int, 3> dc() const {
    return {static_cast<int>(dc0), static_cast<int>(dc1), static_cast<int>(dc2)};
  }

  std::uint64_t bit : 28;
  std::int64_t dc0 : 12;
  std::int64_t dc1 : 12;
  std::int64_t dc2 : 12;
};

// The seek points of many JPEG files, found by a hash of their contents. They are kept in the cache
// folder if there is one that takes them, and otherwise in memory. Thread-safe.
//
// Once full it takes no more. Every epoch visits every file once, so evicting one file for another
// would gain nothing and cost a survey. With nothing removed, it also needs no lock, which a forked
// child might find held.
class SeekIndex {
 public:
  explicit SeekIndex(std::size_t byte_limit);
  SeekIndex(const SeekIndex&) = delete;
  SeekIndex& operator=(const SeekIndex&) = delete;
  ~SeekIndex();

  // Fills in the points of `file`. If they are not known, this calls `survey` to do that, and keeps
  // them unless that returns false. Returns whether there are points.
  bool fill(std::string_view file, std::span<SeekPoint> points, absl::FunctionRef<bool()> survey);

  // What the files in memory take.
  std::size_t bytes() const { return bytes_.load(std::memory_order_relaxed); }

  // So far: how many times fill() has been called, and has surveyed, and the seconds of that.
  struct Totals {
    std::int64_t visits;
    std::int64_t surveys;
    double survey_time;
  };
  Totals totals() const;

 private:
  using Key = internal::ContentStore::Key;

  struct Entry {
    Key key;
    const Entry* next;
    std::vector<SeekPoint> points;
  };

  bool find(const Key& key, std::span<SeekPoint> points) const;
  void insert(const Key& key, std::span<const SeekPoint> points);

  const std::size_t byte_limit_;
  std::vector<std::atomic<const Entry*>> chains_;
  std::atomic<std::size_t> bytes_ = 0;
  std::atomic<std::int64_t> visits_ = 0;
  std::atomic<std::int64_t> surveys_ = 0;
  std::atomic<std::int64_t> survey_nanoseconds_ = 0;
};

}  // namespace headrace::image
