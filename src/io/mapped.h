// A dataset of the rows of arrays in memory-mapped files.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "headrace/files.h"
#include "io/npy_array.h"

namespace headrace::internal {

struct MappedFile {
  const Structure* structure;
  std::vector<StoredArray> arrays;  // One for each tensor, all with as many rows.
};

// The source called `name`. `settings` are those that affect the output, beyond its spec.
Dataset read_mapped(const std::string& name, const Files& files, const std::string& settings,
                    const std::function<MappedFile(const std::string& path)>& open);

}  // namespace headrace::internal
