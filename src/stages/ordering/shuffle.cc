#include "stages/ordering/detail/reopen.h"
#include "stages/ordering/detail/shuffle_seed.h"

namespace headrace {
namespace internal {
namespace {

class GlobalShuffleStage final : public ShuffleStage {
 public:
  GlobalShuffleStage(ShuffleSeed seed, std::int64_t size) : seed_(seed), size_(size) {}

  CursorPtr open(const Node& /*node*/, const Context& /*context*/) const override {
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

  const ShuffleSeed& seed() const override { return seed_; }

  std::shared_ptr<const ShuffleStage> with(const ShuffleSeed& seed) const override {
    const auto copy = std::make_shared<GlobalShuffleStage>(*this);
    copy->seed_ = seed;
    return copy;
  }

 private:
  ShuffleSeed seed_;
  std::int64_t size_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::shuffle(const ShuffleOptions& options) const {
  Node node = Node::after(with_index(*this, "shuffle()"), "shuffle()", Flow::other());
  node.keep_notes();
  const ShuffleSeed seed(options, node);
  node.require_random_access(
      "give a buffer size, or shuffle before that stage unless a cache would freeze the order");
  const std::int64_t size = node.traits.cardinality;
  return std::move(node).finish(std::make_shared<GlobalShuffleStage>(seed, size));
}

}  // namespace headrace
