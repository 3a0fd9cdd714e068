#include "plan/plan.h"
#include "stages/mapping/map.h"

namespace headrace::internal {

NodePtr fuse_maps(const NodePtr& node) {
  const auto* first = node->input()->as<MapStage>();
  const auto* second = node->as<MapStage>();
  if (first == nullptr || second == nullptr || first->schedule != second->schedule) return node;
  // Two stages of four calls each allow eight at once, which one stage of four would not.
  if (first->schedule.parallel() && first->schedule.parallelism != kAutotune) return node;
  return rewired(
      *node, node->input()->input(),
      std::make_shared<MapStage>(
          first->transform.charging(node->input()->display.meter).then(second->transform),
          first->schedule));
}

}  // namespace headrace::internal
