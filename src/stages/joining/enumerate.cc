#include "stages/joining/zip.h"

namespace headrace {

using namespace internal;

Dataset Dataset::enumerate(std::int64_t start) const {
  // With the same key, the input keeps the order that it has alone.
  Node node = zipped("enumerate", Structure::Kind::kTuple,
                     {{.dataset = Dataset::counter(start), .own_key = false},
                      {.dataset = *this, .own_key = false}});
  node.require_host();
  return std::move(node).finish();
}

}  // namespace headrace
