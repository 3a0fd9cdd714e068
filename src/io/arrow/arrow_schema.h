// The columns that an Arrow schema describes.
#pragma once

#include <vector>

#include "io/arrow/arrow.h"

namespace headrace::internal {

struct ArrowColumn {
  Column column;
  std::vector<ArrowStep> route;
};

std::vector<ArrowColumn> columns_in(const ArrowSchema& schema);

}  // namespace headrace::internal
