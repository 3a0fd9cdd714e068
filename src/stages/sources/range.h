// Sources of consecutive integers, for other stages to build on.
#pragma once

#include <cstdint>

#include "headrace/dataset.h"

namespace headrace::internal {

// The int64 scalars from `start` on, for ever.
Dataset counter(std::int64_t start);

// range(size), for a source that is a map of its positions. explain() leaves it out.
Dataset positions(std::int64_t size);

}  // namespace headrace::internal
