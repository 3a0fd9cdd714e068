#include "plan/plan.h"
#include "stages/joining/interleave.h"
#include "stages/mapping/map.h"

namespace headrace::internal {

NodePtr relax_order(const NodePtr& node, bool deterministic) {
  if (node->flow.needs_order) return node;
  auto relaxed = std::make_shared<Node>(*node);
  for (NodePtr& input : relaxed->inputs) input = relax_order(input, deterministic);
  if (const auto* map = node->as<MapStage>();
      map != nullptr && map->schedule.parallel() && !map->deterministic.value_or(deterministic)) {
    auto stage = std::make_shared<MapStage>(*map);
    stage->schedule.ordered = false;
    relaxed->stage = std::move(stage);
  }
  if (const auto* interleave = node->as<InterleaveStage>();
      interleave != nullptr && interleave->options.num_parallel_calls &&
      !interleave->options.deterministic.value_or(deterministic)) {
    auto stage = std::make_shared<InterleaveStage>(*interleave);
    stage->ordered = false;
    relaxed->stage = std::move(stage);
  }
  return relaxed;
}

}  // namespace headrace::internal
