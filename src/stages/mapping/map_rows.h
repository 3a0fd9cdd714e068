// What the Python bindings use of Dataset::map_rows.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/node.h"

namespace headrace::internal {

// Replaces each of some items' elements with its result. If it throws, they must be as they were.
using RowsCall = std::function<void(std::span<Item* const>)>;

// Starts describing a stage called `name` that follows `input` element for element.
Node start_map_rows(const Dataset& input, std::string name);

// Ends that description, as a stage that makes one `call` for up to `rows` items.
Dataset finish_map_rows(Node node, RowsCall call, std::int64_t rows, const MapOptions& options);

// What a RowsCall throws if it has been given another number of results than of rows. Unlike any
// other exception, it fails all of the rows.
struct Miscount {
  std::size_t rows;
  std::size_t results;
};

}  // namespace headrace::internal
