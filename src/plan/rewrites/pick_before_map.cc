#include "plan/plan.h"
#include "stages/mapping/map.h"

namespace headrace::internal {

// An element takes its key along, and a map has no state. So the output and the checkpoints are the
// same in either order.
NodePtr pick_before_map(const NodePtr& node) {
  if (!node->flow.keeps_elements() || node->flow.runs != Flow::Runs::kForwards) return node;
  const Node& mapping = *node->input();
  const auto* map = mapping.as<MapStage>();
  if (map == nullptr || !map->schedule.ordered || !map->transform.takes_runs()) return node;
  return rewired(mapping, pick_before_map(rewired(*node, mapping.input())));
}

}  // namespace headrace::internal
