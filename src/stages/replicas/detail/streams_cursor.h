// One replica's pass over the streams of from_streams.
#pragma once

#include "runtime/node.h"

namespace headrace::internal {

// The inputs of `node` are all the streams. It opens only those of the node's replica.
CursorPtr open_streams(const Node& node, const Context& context);

}  // namespace headrace::internal
