// Sources of consecutive integers, for other stages to build on.
#pragma once

#include <cstdint>

#include "headrace/dataset.h"

namespace headrace::internal {

// range(size), for a source that is a map of its positions. explain() leaves it out.
Dataset positions(std::int64_t size);

}  // namespace headrace::internal
