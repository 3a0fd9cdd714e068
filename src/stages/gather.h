// The quickest batch: rows of numbers go from a table to the batch a column at a time, without ever
// becoming items.
#pragma once

#include "stages/batch.h"

namespace headrace::internal {

// `rows` is a RowsStage.
bool can_gather(const BatchStage& stage, const Node& rows);
CursorPtr open_gather(const BatchStage& stage, const Node& rows, const Context& context);

}  // namespace headrace::internal
