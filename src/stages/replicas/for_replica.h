// What rewrites and batch use of Dataset::for_replica.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/warnings.h"
#include "runtime/node.h"

namespace headrace::internal {

struct Share {
  std::int64_t first;
  std::int64_t size;
};

// The lower ranks get the rows that are left over.
inline Share share_of(std::int64_t rows, const Replica& replica) {
  const std::int64_t even = rows / replica.count;
  const std::int64_t extra = rows % replica.count;
  return {replica.rank * even + std::min(replica.rank, extra),
          even + (replica.rank < extra ? 1 : 0)};
}

struct ForReplicaStage final : Stage {
  CursorPtr open(const Node& node, const Context& context) const override;

  Replica replica{};
  bool pad = false;
  std::int64_t batch_size = 0;  // Of a full global batch, if that is known.
  std::shared_ptr<const WarnOnce> warn_once = std::make_shared<WarnOnce>();

  // Set by a rewrite, if the input is this replica's shares already.
  bool divided = false;
};

// The batch that `node`'s elements come from unchanged, or null.
const Node* batch_behind(const Node& node);

// Throws if `batch` comes after the for_replica that it should be before.
void require_whole_examples(const Node& batch);

}  // namespace headrace::internal
