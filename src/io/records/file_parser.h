// Turning files into records, ahead of the stage that wants them.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "io/records/reader_share.h"
#include "io/records/records.h"

namespace headrace::internal {

// The records of some consecutive files. A thread scans the files ahead in chunks, which the pool
// decodes. The parser's position is exact whatever is in flight: a file, and a place in that file.
class FileParser {
 public:
  // What the parsers of one pass share.
  class Shared {
   public:
    Shared(const RecordFiles& all, const Context& opened_with);

    // Claims the pass's share, at the first call.
    void claim_share();

    const RecordFiles& files;
    const std::uint64_t order;  // The seed of shuffle_files.
    Meter* const reading;       // For reading and scanning, as opposed to decoding. May be null.
    Context context;
    ReaderShare share;
    std::size_t block_size = 0;  // 0 until the share is claimed.
    std::atomic<bool> slow;      // Whether the storage is remote, or has proved so.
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
    // Whether the last record is an error that stands for the rest of the file.
    bool cut_off = false;
  };

  // From `start` up to the file `end`. `shared` must outlive the parser.
  FileParser(Shared& shared, const Position& start, std::int64_t end);
  FileParser(const FileParser&) = delete;
  FileParser& operator=(const FileParser&) = delete;
  ~FileParser();

  Position position() const;
  Witness witness() const;
  std::int64_t end() const { return end_; }

  // For a parser that starts at a witness. Passes over that record, and throws if it has changed.
  void pass_witness(const Witness& saved);

  // Sets it reading, if it has a thread, and waits as Cursor::await does.
  Readiness await(std::chrono::milliseconds limit);

  // Waits for a record, and returns false if there are no more.
  bool fill();

  // These three require a record, and the last returns how many it has passed over. take() leaves
  // the item's key alone. take_run() is as Cursor::next_run() for a source at `position`.
  void take(Item& out);
  bool take_run(std::int64_t most, std::int64_t position, RowRun& out);
  std::int64_t skip(std::int64_t most);

 private:
  class Loader;

  Loader& loader();
  std::int64_t waiting() const { return std::ssize(load_.chunk.records) - row_; }
  void describe(Provenance& out) const;

  Shared& shared_;
  const std::int64_t end_;
  Load load_;
  std::int64_t row_ = 0;
  Witness earlier_;                 // From the chunks before this one.
  std::unique_ptr<Loader> loader_;  // Null until something is read.
};

}  // namespace headrace::internal
