// Batches that are made from whole lists of rows: collated, or of several sizes.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/node.h"

namespace headrace::internal {

// How many rows each batch takes. The sizes go round.
struct BatchSizes {
  std::vector<std::int64_t> sizes;
  bool drop_remainder;
};

// Makes `batch` from `rows`, none of which has failed. It may use them up.
using Combine = std::function<void(std::span<Item> rows, BlockPool& memory, Element& batch)>;

// Checks the sizes, and amends `node` for stacking its input in such batches.
void describe_batches(Node& node, const BatchSizes& batches);

// Ends the description of `node`, as a stage of batches that are stacked or collated as `options`
// says.
Dataset batched_in_turn(Node node, std::vector<std::int64_t> sizes, const BatchOptions& options);

// Makes `out` from `rows`: a batch, or the error of a row or of `combine`.
void combine_into(Item& out, std::span<Item> rows, const Combine& combine, BlockPool& memory,
                  std::string_view stage);

}  // namespace headrace::internal
