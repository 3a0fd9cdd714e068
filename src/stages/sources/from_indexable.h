// Sources with random access whose elements are made from their positions.
#pragma once

#include <memory>
#include <string>

#include "runtime/node.h"

namespace headrace::internal {

// Describes a source of `size` elements, which `read` makes from their positions in parallel.
Node indexed_source(std::int64_t size, std::shared_ptr<const FieldOperation> read);

}  // namespace headrace::internal
