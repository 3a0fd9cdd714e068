#include "stages/shuffle.h"

namespace headrace {
namespace internal {
namespace {

class GlobalShuffleStage final : public OrderStage {
 public:
  GlobalShuffleStage(ShuffleSeed seed, std::int64_t size) : seed_(seed), size_(size) {}

  CursorPtr open(const NodePtr& /*input*/, const Context& /*context*/) const override {
    fail(Code::kFailedPrecondition, "shuffle() only runs on an input with random access");
  }

  Reindexer reindexer(const Context& context) const override {
    return [this, resources = context.resources](std::span<Row> rows) {
      std::uint64_t seed = 0;
      for (std::size_t i = 0; i < rows.size(); ++i) {
        Row& row = rows[i];
        if (i == 0 || row.context != rows[i - 1].context) {
          seed = seed_.of_pass(row.context, *resources);
        }
        row.index = permute(row.index, size_, seed);
      }
    };
  }

 private:
  ShuffleSeed seed_;
  std::int64_t size_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::shuffle(const ShuffleOptions& options) const {
  Node node = Node::after(*this, "shuffle()");
  const ShuffleSeed seed(options, node);
  require(node.traits.access == Access::kRandom, node.name,
          absl::StrCat("a global shuffle needs random access, which ", node.traits.obstacle,
                       " does not have; shuffle before that stage, or give a buffer size"));
  const std::int64_t size = node.traits.cardinality;
  require(size != kInfinite, node.name, "the input never ends; shuffle before repeat()");
  return std::move(node).finish(std::make_shared<GlobalShuffleStage>(seed, size));
}

}  // namespace headrace
