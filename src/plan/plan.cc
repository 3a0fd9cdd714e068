#include "plan/plan.h"

namespace headrace::internal {
namespace {

// Applies `rewrite` to every node, from the sources on.
NodePtr everywhere(NodePtr (*rewrite)(const NodePtr&), const NodePtr& node) {
  if (node->inputs.empty()) return node;
  std::shared_ptr<Node> copy;
  for (std::size_t i = 0; i < node->inputs.size(); ++i) {
    NodePtr input = everywhere(rewrite, node->inputs[i]);
    if (input == node->inputs[i]) continue;
    if (copy == nullptr) copy = std::make_shared<Node>(*node);
    copy->inputs[i] = std::move(input);
  }
  return rewrite(copy != nullptr ? copy : node);
}

}  // namespace

NodePtr plan(const NodePtr& root, const Options& options, bool keeps_order) {
  NodePtr planned = everywhere(gather_last, everywhere(replica_first, root));
  if (!keeps_order) planned = relax_order(planned, options.deterministic.value_or(true));
  if (!options.optimize.value_or(true)) return planned;
  for (const auto rewrite :
       {pick_before_map, fuse_maps, map_into_batch, choose_batching, batch_into_staging}) {
    planned = everywhere(rewrite, planned);
  }
  return planned;
}

std::shared_ptr<Node> relay(std::string name, NodePtr input, std::shared_ptr<const Stage> stage) {
  auto node =
      std::make_shared<Node>(Node{.display = {std::move(name)}, .flow = {Flow::Kind::kPick}});
  node->flow.needs_order = true;
  node->traits = input->traits;
  node->inputs = {std::move(input)};
  node->stage = std::move(stage);
  return node;
}

std::shared_ptr<Node> rewired(const Node& node, NodePtr input, std::shared_ptr<const Stage> stage) {
  auto copy = std::make_shared<Node>(node);
  copy->inputs = {std::move(input)};
  if (stage != nullptr) copy->stage = std::move(stage);
  return copy;
}

}  // namespace headrace::internal
