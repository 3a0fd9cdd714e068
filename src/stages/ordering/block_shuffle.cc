#include <algorithm>

#include "stages/ordering/detail/reopen.h"
#include "stages/ordering/detail/shuffle_seed.h"

namespace headrace {
namespace internal {
namespace {

// One pass's order. The blocks stand in a line of slots. A last block that is short takes a slot at
// random, and the full ones are permuted over the others.
class BlockOrder {
 public:
  BlockOrder(std::int64_t size, RunOrder blocks, std::uint64_t seed)
      : size_(size),
        length_(std::min(blocks.length, size)),
        full_blocks_(size / length_),
        window_(std::min(blocks.open, full_blocks_ + 1)),
        short_length_(size % length_),
        short_slot_(short_length_ == 0 ? full_blocks_
                                       : static_cast<std::int64_t>(
                                             scale_to(split_mix(seed, 0), full_blocks_ + 1))),
        seed_(seed) {}

  // The index of the input that comes out at `position`.
  std::int64_t index_at(std::int64_t position) const {
    const std::int64_t window = slot_of(position) / window_;
    const std::int64_t begin = start_of(window * window_);
    const std::int64_t end = start_of((window + 1) * window_);
    const std::int64_t place =
        begin + permute(position - begin, end - begin, split_mix(seed_, window + 2));
    const std::int64_t slot = slot_of(place);
    return block_in(slot) * length_ + place - start_of(slot);
  }

 private:
  std::int64_t start_of(std::int64_t slot) const {
    if (slot > full_blocks_) return size_;
    return slot <= short_slot_ ? slot * length_ : (slot - 1) * length_ + short_length_;
  }

  std::int64_t slot_of(std::int64_t place) const {
    if (place < short_slot_ * length_ + short_length_) return place / length_;
    return (place - short_length_) / length_ + 1;
  }

  std::int64_t block_in(std::int64_t slot) const {
    if (slot == short_slot_) return full_blocks_;
    return permute(slot < short_slot_ ? slot : slot - 1, full_blocks_, split_mix(seed_, 1));
  }

  std::int64_t size_;
  std::int64_t length_;
  std::int64_t full_blocks_;
  std::int64_t window_;
  std::int64_t short_length_;
  std::int64_t short_slot_;
  std::uint64_t seed_;
};

class BlockShuffleStage final : public ShuffleStage {
 public:
  BlockShuffleStage(ShuffleSeed seed, std::int64_t size, RunOrder blocks)
      : seed_(seed), size_(size), blocks_(blocks) {}

  CursorPtr open(const Node& /*node*/, const Context& /*context*/) const override {
    fail(Code::kFailedPrecondition, "block_shuffle only runs on an input with random access");
  }

  Reindexer reindexer(const Context& context) const override {
    return [this, resources = context.resources](std::span<Row> rows) {
      for (auto row = rows.begin(); row != rows.end();) {
        const Key pass = row->context;
        const BlockOrder order(size_, blocks_, seed_.of_pass(pass, *resources));
        for (; row != rows.end() && row->context == pass; ++row)
          row->index = order.index_at(row->index);
      }
    };
  }

  const ShuffleSeed& seed() const override { return seed_; }

  std::shared_ptr<const ShuffleStage> with(const ShuffleSeed& seed) const override {
    return std::make_shared<BlockShuffleStage>(seed, size_, blocks_);
  }

 private:
  ShuffleSeed seed_;
  std::int64_t size_;
  RunOrder blocks_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::block_shuffle(std::int64_t block_size, std::int64_t window,
                               const ShuffleOptions& options) const {
  const std::string name = absl::StrCat("block_shuffle(", block_size, ", ", window, ")");
  require(block_size >= 1 && window >= 1, name, "the block size and the window must be at least 1");
  const RunOrder blocks{block_size, window};
  const Dataset input = in_stage(name, [&] {
    const auto in_blocks = [&](const FileSource& files) { return files.indexed_for(blocks); };
    return with_source_remade(*this, in_blocks).value_or(*this);
  });
  Node node = Node::after(input, name, Flow::other());
  const ShuffleSeed seed(options, node);
  node.require_random_access("put it before that stage, or use shuffle with a buffer size");
  const std::int64_t size = node.traits.cardinality;
  return std::move(node).finish(std::make_shared<BlockShuffleStage>(seed, size, blocks));
}

}  // namespace headrace
