// A dataset of files whose rows are stored in groups, as Parquet's are. Another library decodes
// each group into Arrow batches.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/arithmetic.h"
#include "io/arrow/arrow_sources.h"
#include "storage/file.h"

namespace headrace::internal {

inline constexpr char kParquet[] = "parquet";

struct GroupedFile {
  std::string path;
  FileVersion version;
  std::vector<std::int64_t> group_rows;
  std::int64_t row_bytes;  // An estimate, once decoded. At least 1.
  std::uint64_t digest;    // For telling the data from other data of its size.
  std::size_t number;      // By which the decoder knows the file.
};

struct RowGroup {
  std::int64_t bytes() const { return saturating_multiply(rows, file->row_bytes); }

  // Names the row at `position` of the pass. `path` is the file's, as one string.
  void describe(std::int64_t position, const Tensor& path, Provenance& out) const;

  const GroupedFile* file;
  std::size_t number;  // In the file.
  std::int64_t first;  // The position of its first row in the pass.
  std::int64_t first_in_file;
  std::int64_t rows;
};

struct DecodedBatch {
  ArrowBatch array;  // Null after the last.
  std::int64_t bytes = 0;
};

// Starts on a group of a file, and gives a function for its batches of up to `batch_rows`. Any
// thread but the pool's may call either.
using GroupDecoder = std::function<std::function<DecodedBatch()>(
    const GroupedFile& file, std::size_t group, std::int64_t batch_rows)>;

struct GroupedFiles {
  // In the order of a pass. Empty groups are left out.
  std::vector<RowGroup> groups(std::optional<std::uint64_t> shuffle_seed) const;

  std::vector<GroupedFile> files;
  std::shared_ptr<const ArrowColumns> columns;
  GroupDecoder decoder;
  bool shuffle_files;
};

// The index of the group that has the row at `position`.
std::size_t group_at(const std::vector<RowGroup>& groups, std::int64_t position);

// Goes through the batches of one group, and checks them against the file's footer.
class GroupReader {
 public:
  // Both arguments must outlive it. Nothing is read yet.
  GroupReader(const GroupedFiles& files, const RowGroup& group, std::int64_t batch_rows)
      : files_(files), group_(group), batch_rows_(batch_rows) {}

  bool ended() const { return rows_ == group_.rows; }

  // Requires that it has not ended. The batch has at least one row.
  DecodedBatch next();

 private:
  const GroupedFiles& files_;
  const RowGroup& group_;
  std::int64_t batch_rows_;
  std::int64_t rows_ = 0;
  std::function<DecodedBatch()> next_;
};

// The source. It streams, and gains random access for a stage that needs it.
Dataset read_row_groups(GroupedFiles files);

// Its two forms. `files` outlives the cursor.
CursorPtr open_group_stream(const GroupedFiles& files, const Context& context);
std::shared_ptr<const Stage> group_lookup(std::shared_ptr<const GroupedFiles> files,
                                          const std::optional<RunOrder>& order);

}  // namespace headrace::internal
