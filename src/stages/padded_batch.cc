#include "stages/group.h"
#include "stages/padding.h"

namespace headrace {

using namespace internal;

Dataset Dataset::padded_batch(std::int64_t batch_size, const PaddedBatchOptions& options) const {
  Node node = Node::after(*this, absl::StrCat("padded_batch(", batch_size, ")"));
  const Padding padding = in_stage(node.name, [&] { return Padding(options, node.traits.spec); });
  node.identity += padding.identity();
  node.traits.spec = in_stage(node.name, [&] { return padding.padded_spec(); });
  const BatchSizes batches{{batch_size}, options.drop_remainder};
  describe_batches(node, batches);
  return grouped(std::move(node), batches,
                 [padding](std::span<Item> rows, BlockPool& memory, Element& batch) {
                   padding.stack(rows, kUnknown, memory, batch);
                 });
}

}  // namespace headrace
