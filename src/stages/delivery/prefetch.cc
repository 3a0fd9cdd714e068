#include "runtime/work.h"

namespace headrace {

using namespace internal;

Dataset Dataset::prefetch(std::int64_t buffer_size) const {
  Node node = Node::after(*this, "prefetch", Flow::relay());
  require(buffer_size >= kAutotune, node.name(), "the buffer size must be at least 0, or AUTOTUNE");
  if (node.traits.placement && node.traits.placement->limited) buffer_size = 0;
  node.identity.text.clear();
  node.identity.likeness = std::to_string(buffer_size);
  node.flow.runs = Flow::Runs::kNone;  // The buffer counts elements.
  node.limit_access(Access::kStream);
  return std::move(node).finish([buffer_size](const Node& self, const Context& context) {
    return open_work(std::make_unique<Work>(), Schedule::ahead(buffer_size), *self.input(),
                     context);
  });
}

}  // namespace headrace
