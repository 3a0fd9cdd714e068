// Rewrites of the stage graph. None changes the output, its errors or its checkpoints.
#pragma once

#include <memory>

#include "runtime/node.h"

namespace headrace::internal {

// The graph that an iterator over `root` opens.
NodePtr plan(const NodePtr& root);

// Each rewrite looks at one node, whose input has been rewritten, and returns it or a replacement.

// Folds a stage that only reorders into the table upstream, so that rows are read and mapped last.
// This is how random access works, so Options::optimize does not turn it off.
NodePtr gather_last(const NodePtr& node);

// Adjacent maps with one schedule become one task.
NodePtr fuse_maps(const NodePtr& node);

// A parallel map ahead of a batch writes its results into the batch.
NodePtr map_into_batch(const NodePtr& node);

// A batch ahead of to_device is made in the pinned memory that the GPU copies from.
NodePtr batch_into_staging(const NodePtr& node);

// A copy of `node` with another input and, if one is given, another stage.
NodePtr rewired(const Node& node, NodePtr input, std::shared_ptr<const Stage> stage = nullptr);

}  // namespace headrace::internal
