#include "plan/plan.h"
#include "stages/batching/batch.h"
#include "stages/mapping/map.h"

namespace headrace::internal {

NodePtr map_into_batch(const NodePtr& node) {
  const auto* map = node->input()->as<MapStage>();
  const auto* batch = node->as<BatchStage>();
  if (map == nullptr || batch == nullptr || !map->schedule.parallel() || !map->schedule.ordered)
    return node;
  auto fused = std::make_shared<BatchStage>(*batch);
  fused->transform = map->transform.charging(node->input()->display.meter);
  fused->schedule = map->schedule;
  return rewired(*node, node->input()->input(), std::move(fused));
}

}  // namespace headrace::internal
