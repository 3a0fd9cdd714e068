// Choosing the sequences that fill a row.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace headrace::internal {

// The ascending indices of those `sizes`, each at least 1, whose sum comes nearest to `room`
// without passing it. Of such choices, it is the one that reaches least far into the list.
std::vector<std::size_t> best_fit(std::span<const std::int64_t> sizes, std::int64_t room);

}  // namespace headrace::internal
