#pragma once

#include <cstdint>

#include "headrace/dataset.h"

namespace headrace::internal {

// The int64 scalars from `start` on, for ever.
Dataset counter(std::int64_t start);

}  // namespace headrace::internal
