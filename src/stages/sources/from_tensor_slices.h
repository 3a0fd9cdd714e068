// What other sources use of Dataset::from_tensor_slices.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headrace/dataset.h"
#include "storage/file_list.h"

namespace headrace::internal {

// Dataset::from_tensor_slices, for a source called `name`. If there are `files`, they identify
// the data in place of its values, which may be their paths.
Dataset slices(std::string name, Element columns, const std::optional<FileList>& files = {});

}  // namespace headrace::internal
