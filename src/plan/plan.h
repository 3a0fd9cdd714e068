// Rewrites of the stage graph. Those that Options::optimize turns off never change the output, its
// errors or its checkpoints.
#pragma once

#include <memory>

#include "runtime/node.h"

namespace headrace::internal {

// The graph that an iterator over `root` opens. With `keeps_order`, no element may overtake
// another.
NodePtr plan(const NodePtr& root, const Options& options, bool keeps_order = false);

// Applies deterministic = false to the graph, as far upstream as no stage needs the order.
// `deterministic` is the default.
NodePtr relax_order(const NodePtr& node, bool deterministic);

// The rest look at one node, whose inputs have been rewritten, and return it or a replacement.

// Picks a replica's rows ahead of its batch, so that it never makes the others'. That decides which
// replicas a failed row fails, so Options::optimize does not turn it off.
NodePtr replica_first(const NodePtr& node);

// Folds a stage that only reorders into the tables upstream, so that rows are read and mapped last.
// This is how random access works, so Options::optimize does not turn it off.
NodePtr gather_last(const NodePtr& node);

// Moves take, skip and the like ahead of a map that takes runs, so that the map can join the batch.
NodePtr pick_before_map(const NodePtr& node);

// Adjacent maps with one schedule become one task.
NodePtr fuse_maps(const NodePtr& node);

// A parallel map ahead of a batch writes its results into the batch.
NodePtr map_into_batch(const NodePtr& node);

// Picks each batch's BatchStage::Method, and has the stages before the batch hand it runs of rows.
NodePtr choose_batching(const NodePtr& node);

// A batch ahead of to_device is made in the pinned memory that the GPU copies from.
NodePtr batch_into_staging(const NodePtr& node);

// A node for `stage`, which hands on some of the elements of `input`.
std::shared_ptr<Node> relay(std::string name, NodePtr input, std::shared_ptr<const Stage> stage);

// A copy of `node` with another input and, if one is given, another stage.
std::shared_ptr<Node> rewired(const Node& node, NodePtr input,
                              std::shared_ptr<const Stage> stage = nullptr);

}  // namespace headrace::internal
