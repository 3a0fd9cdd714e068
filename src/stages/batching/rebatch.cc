#include "absl/strings/str_join.h"
#include "stages/batching/detail/group.h"

namespace headrace {

using namespace internal;

Dataset Dataset::rebatch(std::int64_t batch_size, const BatchOptions& options) const {
  return unbatch().batch(batch_size, options);
}

Dataset Dataset::rebatch(std::vector<std::int64_t> batch_sizes, const BatchOptions& options) const {
  Node node =
      Node::after(unbatch(), absl::StrCat("rebatch(", absl::StrJoin(batch_sizes, ", "), ")"),
                  batch_sizes.size() == 1 ? Flow::groups(batch_sizes[0]) : Flow::other());
  return batched_in_turn(std::move(node), std::move(batch_sizes), options);
}

}  // namespace headrace
