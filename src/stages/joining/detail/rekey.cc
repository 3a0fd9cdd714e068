// It is a join with a counter, so that a later shuffle or shard takes each position along.
#include "stages/joining/detail/rekey.h"

#include "stages/joining/detail/join.h"

namespace headrace::internal {
namespace {

class RekeyCursor final : public InStepCursor {
 public:
  using InStepCursor::InStepCursor;

 private:
  void join(std::span<Item> items, Item& out) override {
    std::swap(out, items[0]);
    out.key = {split_mix(out.key.low, items[1].key.low),
               split_mix(out.key.high, items[1].key.high)};
  }
};

class RekeyStage final : public JoinStage {
 public:
  CursorPtr open(const Node& node, const Context& context) const override {
    std::vector<CursorPtr> inputs;
    for (const NodePtr& input : node.inputs) inputs.push_back(input->open(context));
    return std::make_unique<RekeyCursor>(std::move(inputs));
  }

  std::shared_ptr<const OrderStage> entry(std::size_t /*index*/) const override { return nullptr; }
  std::shared_ptr<const Stage> in_step() const override { return std::make_shared<RekeyStage>(); }
};

}  // namespace

Dataset keyed_by_position(const Dataset& dataset) {
  const Node& input = *Node::of(dataset);
  Node node = Node::after({dataset, Dataset::counter(0)}, input.name());
  node.identity.text = "rekey";
  node.identity.depends_on_length = true;
  node.display.hidden = true;
  node.flow.needs_order = true;
  node.traits = input.traits;
  return std::move(node).finish(std::make_shared<RekeyStage>());
}

}  // namespace headrace::internal
