// Datasets of the rows of Arrow batches: a table with random access, or a stream.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "io/arrow/arrow.h"

namespace headrace::internal {

inline constexpr char kFromArrow[] = "from_arrow";

// Any thread may drop a batch.
using ArrowBatch = std::shared_ptr<const ArrowArray>;

// One pass over some batches, each of which has passed ArrowColumns::check().
struct ArrowPass {
  ArrowColumns columns;
  std::function<ArrowBatch(const ArrowColumns&)> next;  // Null at the end.
};

// Takes all the batches of `pass` now.
Dataset arrow_table(const ArrowPass& pass);

// Calls `begin` for each pass, whose columns must be like `columns` and whose rows must be the
// same.
Dataset arrow_stream(const ArrowColumns& columns, std::function<ArrowPass()> begin);

// Adds what a checkpoint must match, and the spec.
void describe_columns(const ArrowColumns& columns, Node& node);

}  // namespace headrace::internal
