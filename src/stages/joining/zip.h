// What enumerate and distribute_datasets_from_function use of Dataset::zip.
#pragma once

#include <string>
#include <vector>

#include "runtime/node.h"

namespace headrace::internal {

struct ZipInput {
  Dataset dataset;
  std::string name{};   // In a dict.
  bool own_key = true;  // If not, it is opened with the key that the zip is.
};

// Describes a tuple or a dict of `inputs`, stage and all. A dict's names must ascend.
Node zipped(std::string name, Structure::Kind kind, const std::vector<ZipInput>& inputs);

}  // namespace headrace::internal
