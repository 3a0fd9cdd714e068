#include "plan/plan.h"
#include "stages/batch.h"

namespace headrace::internal {

NodePtr batch_in_runs(const NodePtr& node) {
  const auto* batch = node->as<BatchStage>();
  if (batch == nullptr || batch->combine || !node->input()->gives_runs) return node;
  auto direct = std::make_shared<BatchStage>(*batch);
  direct->in_runs = true;
  return rewired(*node, node->input(), std::move(direct));
}

}  // namespace headrace::internal
