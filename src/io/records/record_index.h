// Where each record of some files is, which gives random access to them.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "io/records/records.h"
#include "storage/range_cache.h"

namespace headrace::internal {

struct FileIndex {
  // Where record number `row` starts. For the count of records, where the last one ends.
  std::int64_t offset_of(std::size_t row) const {
    return row < places.size() ? places[row].offset : end;
  }

  std::deque<Place> places;  // A vector would need twice the memory while it grew.
  std::int64_t end = 0;
  std::string damage{};  // If the file could not be scanned past the last place, why not.

  bool is_stored = false;  // Whether it was found beside the file, and so may be of a copy.

  // For a stored index, the sample of the file that it is still to be checked against.
  std::optional<std::uint64_t> unchecked_sample{};
};

using RecordIndex = std::vector<FileIndex>;

// Takes each file's index from beside it, or from the cache folder, or else reads through the file.
std::shared_ptr<const RecordIndex> index_files(const RecordFiles& files);

// Reads through the files, and stores an index beside each.
void write_indexes(const RecordFiles& files);

// The source of the records, with random access.
Node indexed_records(const RecordFiles& files, std::shared_ptr<const RecordIndex> index,
                     const std::optional<RunOrder>& order);

}  // namespace headrace::internal
