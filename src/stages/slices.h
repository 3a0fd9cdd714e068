#pragma once

#include <cstdint>
#include <string>

#include "headrace/dataset.h"

namespace headrace::internal {

// Dataset::from_tensor_slices, for a source called `name`. `contents` is a hash of whatever
// identifies the data beyond its dtypes and shapes.
Dataset slices(std::string name, Element columns, std::uint64_t contents = 0);

}  // namespace headrace::internal
