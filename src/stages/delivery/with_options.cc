#include "runtime/node.h"

namespace headrace {

using namespace internal;

Dataset Dataset::with_options(const Options& options) const {
  const int threads = options.threads.value_or(1);
  require(threads >= 1 && threads <= kMaxThreads, "with_options", "threads must be from 1 to 1024");
  Node node = *Node::of(*this);
  override_options(node.traits.options, options);
  return std::move(node).finish();
}

}  // namespace headrace
