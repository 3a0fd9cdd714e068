#include "plan/rewrites/divide.h"

#include "core/arithmetic.h"
#include "plan/plan.h"
#include "stages/ordering/detail/stride.h"
#include "stages/replicas/for_replica.h"

namespace headrace::internal {
namespace {

// How many input elements make one of `node`'s, or 0 if the picking goes no further upstream. With
// random access it need not, as gather_last takes it the rest of the way.
std::int64_t rows_per_element(const Node& node) {
  if (node.traits.access != Access::kStream) return 0;
  return node.as<ForReplicaStage>() != nullptr ? 1 : node.flow.inputs_per_element();
}

NodePtr picked(const NodePtr& node, const Stride& stride) {
  std::shared_ptr<Node> result;
  if (const std::int64_t rows = rows_per_element(*node); rows > 0) {
    result = rewired(*node, picked(node->input(), {stride.first, stride.step,
                                                   saturating_multiply(stride.block, rows)}));
  } else {
    result = relay("divide", node, stride_stage(stride));
    if (stride.block > 1) result->flow.runs = Flow::Runs::kForwards;
  }
  if (std::int64_t& size = result->traits.cardinality; size >= 0) size = stride.kept_of(size);
  return result;
}

}  // namespace

const Node* check_divisible(const Node& root) {
  if (!root.traits.unrepeatable.empty()) {
    fail(Code::kInvalidArgument, "the pipeline cannot be divided, because it reads ",
         root.traits.unrepeatable, ", which could give each actor other elements");
  }
  if (root.traits.placement) {
    fail(Code::kInvalidArgument, "the pipeline cannot be divided after to_device; put that last");
  }
  const Node* node = &root;
  bool maps = false;
  for (; rows_per_element(*node) > 0; node = node->input().get())
    maps |= node->display.role == Role::kMap;
  if (node->traits.access != Access::kStream) return nullptr;
  if (maps) return node;
  fail(Code::kInvalidArgument, "the pipeline cannot be divided, because ", node->name(),
       " must go through every element, and no map follows it. ",
       node->file_source != nullptr
           ? "Read the files with an index, or put distribute after a map"
           : "Put distribute before that stage, or move the maps after it");
}

NodePtr divide(const NodePtr& root, std::int64_t first, std::int64_t step) {
  // A node of its own keeps the order, as one that is folded into a table could not.
  auto ordered = relay("divide", picked(root, {first, step, 1}), nullptr);
  return Node::of(std::move(*ordered).finish(
      [](const Node& self, const Context& context) { return self.input()->open(context); }));
}

}  // namespace headrace::internal
