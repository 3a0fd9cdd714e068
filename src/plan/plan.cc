#include "plan/plan.h"

namespace headrace::internal {
namespace {

// Applies `rewrite` to every node, from the source on.
NodePtr everywhere(NodePtr (*rewrite)(const NodePtr&), const NodePtr& node) {
  if (node->input == nullptr) return node;
  NodePtr input = everywhere(rewrite, node->input);
  return rewrite(input == node->input ? node : rewired(*node, std::move(input)));
}

}  // namespace

NodePtr plan(const NodePtr& root) {
  NodePtr planned = everywhere(gather_last, root);
  if (!root->traits.options.optimize.value_or(true)) return planned;
  for (const auto rewrite : {fuse_maps, map_into_batch, batch_into_staging}) {
    planned = everywhere(rewrite, planned);
  }
  return planned;
}

NodePtr rewired(const Node& node, NodePtr input, std::shared_ptr<const Stage> stage) {
  auto copy = std::make_shared<Node>(node);
  copy->input = std::move(input);
  if (stage != nullptr) copy->stage = std::move(stage);
  return copy;
}

}  // namespace headrace::internal
