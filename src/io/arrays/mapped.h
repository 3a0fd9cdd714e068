// A dataset of the rows of arrays in memory-mapped files.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "headrace/files.h"
#include "io/arrays/npy_array.h"
#include "storage/mapping.h"

namespace headrace::internal {

struct MappedFile {
  StructureRef structure;
  std::vector<StoredArray> arrays;           // One for each tensor, all with as many rows.
  std::shared_ptr<const Mapping> mapping{};  // Which read_mapped sets.
};

// The source called `name`. `settings` are those that affect the output, beyond its spec.
Dataset read_mapped(
    const std::string& name, const Files& files, const std::string& settings,
    const std::function<MappedFile(const std::string& path, const Tensor& whole)>& open);

}  // namespace headrace::internal
