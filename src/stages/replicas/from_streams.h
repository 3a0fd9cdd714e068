// What checkpoints and the Python bindings use of Dataset::from_streams.
#pragma once

#include <vector>

#include "runtime/node.h"

namespace headrace::internal {

// Its node's inputs are all the streams, of every replica.
struct StreamsStage final : Stage {
  CursorPtr open(const Node& node, const Context& context) const override;
};

// Throws unless `count` streams can be dealt out to the replicas.
void check_streams(std::int64_t count, const Replica& replica);

// from_streams, once the function has made each stream.
Dataset streamed(const std::vector<Dataset>& streams, const Replica& replica);

}  // namespace headrace::internal
