#include "runtime/work.h"

namespace headrace {
namespace internal {
namespace {

class PrefetchStage final : public Stage {
 public:
  explicit PrefetchStage(std::int64_t depth) : depth_(depth) {}

  CursorPtr open(const NodePtr& input, const Context& context) const override {
    return open_work(std::make_unique<Work>(), Schedule::ahead(depth_), *input, context);
  }

 private:
  std::int64_t depth_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::prefetch(std::int64_t buffer_size) const {
  Node node = Node::after(*this, "prefetch");
  require(buffer_size >= kAutotune, node.name, "the buffer size must be at least 0, or AUTOTUNE");
  if (node.traits.placement && node.traits.placement->limited) buffer_size = 0;
  node.identity.clear();
  node.relays = true;
  node.limit_access(Access::kStream);
  return std::move(node).finish(std::make_shared<PrefetchStage>(buffer_size));
}

}  // namespace headrace
