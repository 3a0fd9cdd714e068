// The rows of arrays in some files, as both ways of reading them see them.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "io/arrays/mapped.h"
#include "runtime/node.h"

namespace headrace::internal {

struct ArrayFiles {
  struct Row {
    std::size_t file;
    std::int64_t row;
  };

  ArrayFiles(std::vector<std::string> given_paths, std::vector<MappedFile> opened);

  std::int64_t size() const { return firsts.back(); }

  Row find(std::int64_t index) const {
    const std::size_t file = std::ranges::upper_bound(firsts, index) - firsts.begin() - 1;
    return {file, index - firsts[file]};
  }

  std::vector<std::string> paths;
  std::vector<MappedFile> files;
  std::vector<std::int64_t> firsts = {0};  // The index of each file's first row, and then the end.
};

// The source of the rows, for files of which some are partial mappings. It reads ranges, many at a
// time. Its checkpoints are those of a table.
Node rows_in_ranges(const std::string& name, std::shared_ptr<const ArrayFiles> files,
                    const std::optional<RunOrder>& order);

}  // namespace headrace::internal
