// Hashes of a graph, as the user wrote it. Function bodies and Options are left out of both.
#pragma once

#include <cstdint>

#include "runtime/node.h"

namespace headrace::internal {

// Covers all that decides what a saved position means.
std::uint64_t position_fingerprint(const Node& root);

// Covers all that decides the whole output, which includes lengths, the replica and arrays' values.
std::uint64_t output_fingerprint(const Node& root);

}  // namespace headrace::internal
