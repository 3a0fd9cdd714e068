// A batch of a reader's rows, which it copies a run and a column at a time.
#pragma once

#include "stages/batch.h"

namespace headrace::internal {

// Requires an input that gives runs, and a stage with no transform.
CursorPtr open_batch_of_runs(const BatchStage& stage, const Node& input, const Context& context);

}  // namespace headrace::internal
