#include "stages/batching/batch.h"
#include "stages/batching/detail/padding.h"
#include "stages/replicas/for_replica.h"

namespace headrace {

using namespace internal;

Dataset Dataset::padded_batch(std::int64_t batch_size, const PaddedBatchOptions& options) const {
  Node node =
      Node::after(*this, absl::StrCat("padded_batch(", batch_size, ")"), Flow::groups(batch_size));
  require_whole_examples(node);
  const Padding padding = in_stage(node.name(), [&] { return Padding(options, node.traits.spec); });
  padding.describe(node);
  node.traits.spec = in_stage(node.name(), [&] { return padding.padded_spec(); });
  describe_batches(node, {{batch_size}, options.drop_remainder});
  auto stage = std::make_shared<BatchStage>();
  stage->name = node.name();
  stage->size = batch_size;
  stage->drop_remainder = options.drop_remainder;
  stage->combine = [padding](std::span<Item> rows, BlockPool& memory, Element& batch) {
    padding.stack(rows, std::nullopt, memory, batch);
  };
  return std::move(node).finish(std::move(stage));
}

}  // namespace headrace
