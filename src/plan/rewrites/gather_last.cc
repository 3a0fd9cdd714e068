#include "plan/plan.h"
#include "stages/joining/detail/join.h"
#include "stages/sources/detail/table.h"

namespace headrace::internal {
namespace {

// `chain` is tables, followed by maps and joins. An element takes its key along, so a map gives the
// same result on either side of `order`, whose output has `size` elements.
NodePtr fold(const std::shared_ptr<const OrderStage>& order, std::int64_t size, const Node& chain) {
  auto folded = std::make_shared<Node>(chain);
  folded->traits.cardinality = size;
  const auto* join = chain.as<JoinStage>();
  for (std::size_t i = 0; i < chain.inputs.size(); ++i) {
    NodePtr& input = folded->inputs[i];
    if (const auto entry = join != nullptr ? join->entry(i) : nullptr) {
      input = fold(entry, chain.traits.cardinality, *input);
    }
    input = fold(order, size, *input);
  }
  if (join != nullptr) {
    folded->stage = join->in_step();
    folded->flow.needs_order = true;
  }
  if (const auto* rows = chain.as<RowsStage>()) folded->stage = rows->then(order, size);
  return folded;
}

}  // namespace

NodePtr gather_last(const NodePtr& node) {
  if (node->traits.access == Access::kStream || node->as<OrderStage>() == nullptr) return node;
  return fold(std::static_pointer_cast<const OrderStage>(node->stage), node->traits.cardinality,
              *node->input());
}

}  // namespace headrace::internal
