#include "stages/ordering/detail/stride.h"

namespace headrace {

using namespace internal;

Dataset Dataset::skip(std::int64_t count) const {
  if (count == -1) return take(0);
  Node node = Node::after(*this, absl::StrCat("skip(", count, ")"), Flow::pick());
  require(count >= 0, node.name(), "the count must be at least 0, or -1 for all");
  if (count > 0) mark_as_cut(node, Cut::Kind::kSkip, count);
  return finish_strided(std::move(node), {count, 1});
}

}  // namespace headrace
