#include "stages/sources/from_indexable.h"

#include "stages/mapping/map.h"
#include "stages/sources/range.h"

namespace headrace {

using namespace internal;

Node internal::indexed_source(std::int64_t size, std::shared_ptr<const FieldOperation> read) {
  Node node = Node::after(positions(size), read->name(), Flow::one_to_one());
  node.traits.spec.reset();
  const MapOptions options{
      .num_parallel_calls = kAutotune, .blocking = read->blocks(), .deterministic = true};
  return *Node::of(finish_map(std::move(node), {Op(std::move(read))}, options));
}

Dataset Dataset::index(std::int64_t size, Function<Element> get, const MapOptions& options) {
  require(size >= 0, "from_indexable", "the size must be at least 0");
  return map_with(positions(size), "from_indexable", std::move(get), options);
}

}  // namespace headrace
