// The quickest way to batch. Rows go from a table or a reader to the batch many at a time and a
// column at a time, without ever becoming items.
#pragma once

#include "stages/batching/batch.h"

namespace headrace::internal {

// Requires a stage whose row_spec is complete, and whose transform takes runs.
std::unique_ptr<Work> batch_of_runs(const BatchStage& stage, const Context& context);

}  // namespace headrace::internal
