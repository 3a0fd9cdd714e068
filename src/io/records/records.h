// A dataset of the records in some files, whatever their format.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "io/records/format.h"
#include "runtime/node.h"
#include "storage/file.h"

namespace headrace::internal {

struct RecordFiles {
  std::shared_ptr<const Format> format;
  std::vector<std::string> paths;
  io::ReadOptions options;
  std::vector<FileVersion> versions;  // From before anything was read.
};

// The source called `name`. `describe` gives the format, and may look into the files for that.
Dataset read_records(const std::string& name, const Files& files, const io::ReadOptions& options,
                     const std::function<Format(const std::vector<std::string>& paths)>& describe);

// Those that `dataset` reads, or null unless it is a reader of records. They last as long as it.
const RecordFiles* record_files_of(const Dataset& dataset);

// Reads from the start of a file, and returns whether it has seen enough. Errors gain the path.
using Look = std::function<bool(const std::string& path, Input&)>;

// Returns what `look` does.
bool look_into_file(const std::string& path, const std::string& encoding, const Look& look);

// Calls `look` with each file in turn, until it returns true. Compressed files that start with
// damage come last, so that they do not decide the columns of the others.
void look_into(const std::vector<std::string>& paths, const std::string& encoding,
               const Look& look);

// `files` outlives the cursor.
CursorPtr open_record_stream(const RecordFiles& files, const Context& context);

// The seed of shuffle_files, for one pass.
inline std::uint64_t seed_of_file_order(const Context& context) {
  return context.key.child(stable_hash("shuffle_files")).low;
}

// The files whose place is `index` modulo `count`. Throws if a part would have none.
template <typename T>
std::vector<T> part_of(const std::vector<T>& files, std::int64_t count, std::int64_t index) {
  if (std::ssize(files) < count) {
    fail(Code::kInvalidArgument, "there are fewer files (", files.size(),
         ") than shards or streams (", count, "); leave out by_file to divide the records");
  }
  std::vector<T> part;
  for (std::int64_t i = index; i < std::ssize(files); i += count) part.push_back(files[i]);
  return part;
}

}  // namespace headrace::internal
