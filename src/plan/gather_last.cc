#include "plan/plan.h"
#include "stages/rows.h"

namespace headrace::internal {
namespace {

// `chain` is a table followed by maps. An element takes its key along, so a map gives the same
// result on either side of `order`.
NodePtr fold(const Node& order, const Node& chain) {
  const auto* rows = chain.as<RowsStage>();
  if (rows == nullptr) return rewired(chain, fold(order, *chain.input));
  return rewired(chain, nullptr,
                 rows->then(std::static_pointer_cast<const OrderStage>(order.stage),
                            order.traits.cardinality));
}

}  // namespace

NodePtr gather_last(const NodePtr& node) {
  if (node->traits.access == Access::kStream || node->as<OrderStage>() == nullptr) return node;
  return fold(*node, *node->input);
}

}  // namespace headrace::internal
