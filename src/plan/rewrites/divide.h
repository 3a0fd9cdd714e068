// Dividing a pipeline's elements among workers, each of which runs a copy of it.
#pragma once

#include <cstdint>

#include "runtime/node.h"

namespace headrace::internal {

// Throws, naming the stage in the way, if workers could not share the work of `root`. Returns the
// last stage that each of them must run in full, or null if there is none.
const Node* check_divisible(const Node& root);

// The elements of `root` at positions `first`, `first + step` and so on, with the same keys. They
// are picked as far upstream as they can be, so that the others are never made.
NodePtr divide(const NodePtr& root, std::int64_t first, std::int64_t step);

}  // namespace headrace::internal
