#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "io/records.h"

namespace headrace::internal {

// The records of some consecutive files. A thread scans them ahead in chunks, which the pool
// decodes. Its position is exact whatever is in flight: a file, and a place in it.
class Lane {
 public:
  // What the lanes of one pass share.
  struct Pass {
    const RecordFiles& files;
    std::uint64_t order;  // The seed of shuffle_files.
    Meter* reading;
    Context context;
    mutable std::atomic<bool> slow = false;  // Whether the storage has proved so.
  };

  struct Position {
    std::int64_t file = 0;  // In the order of the pass.
    Place place{};
  };

  // The last record that was taken, by which a checkpoint knows the data at its position.
  struct Witness {
    Position at{};
    std::uint64_t hash = 0;  // 0 if there is none, or it had failed.
  };

  // A chunk, and where it lies.
  struct Load {
    Chunk chunk;
    std::int64_t file = 0;
    Tensor path;
    Position next;
  };

  // From `start` up to the file `end`. `pass` must outlive it.
  Lane(const Pass& pass, const Position& start, std::int64_t end);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  Position position() const;
  Witness witness() const;
  std::int64_t end() const { return end_; }

  // For a lane that starts at a witness. Passes over that record, and throws if it has changed.
  void pass_witness(const Witness& saved);

  // Sets it reading, if it has a thread, and waits as Cursor::await does.
  Readiness await(std::chrono::milliseconds limit);

  // Waits for a record, and returns false if there are no more.
  bool fill();

  // These require a record. They leave `out`'s key alone, and return how many they have taken.
  void take(Item& out);
  std::int64_t take_run(std::int64_t most, Item& out);
  std::int64_t skip(std::int64_t most);

 private:
  std::int64_t waiting() const { return std::ssize(load_.chunk.records) - row_; }
  void describe(Item& out) const;

  const Pass& pass_;
  const std::int64_t end_;
  Load load_;
  std::int64_t row_ = 0;
  Witness earlier_;  // From the chunks before this one.
  CursorPtr loads_;  // Each next() replaces load_.
};

}  // namespace headrace::internal
