#include <algorithm>
#include <array>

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

  // Replaces positions of the output with the indices of the input that come out there.
  void apply(std::span<std::int64_t> positions) const {
    while (!positions.empty()) {
      const std::int64_t window = slot_of(positions.front()) / window_;
      const std::int64_t begin = start_of(window * window_);
      const std::int64_t end = start_of((window + 1) * window_);
      const auto outside = std::ranges::find_if(
          positions, [&](std::int64_t position) { return position < begin || position >= end; });
      const std::span within(positions.begin(), outside);
      for (std::int64_t& position : within) position -= begin;
      permute_each(within, end - begin, split_mix(seed_, window + 2));
      find_in_blocks(within, begin);
      positions = {outside, positions.end()};
    }
  }

 private:
  // Replaces places in the line, counted from `begin`, with the indices that stand there.
  void find_in_blocks(std::span<std::int64_t> places, std::int64_t begin) const {
    struct Known {
      std::int64_t slot = -1;
      std::int64_t shift = 0;
    };
    std::array<Known, 64> recent;  // Finding a slot's block costs more than all the rest.
    for (std::int64_t& place : places) {
      const std::int64_t slot = slot_of(begin + place);
      Known& known = recent[slot % recent.size()];
      if (known.slot != slot) known = {slot, block_in(slot) * length_ - start_of(slot)};
      place += begin + known.shift;
    }
  }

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
    return [this, resources = context.resources,
            indices = std::vector<std::int64_t>()](std::span<Row> rows) mutable {
      for (auto row = rows.begin(); row != rows.end();) {
        const Key pass = row->context;
        indices.clear();
        for (auto same = row; same != rows.end() && same->context == pass; ++same)
          indices.push_back(same->index);
        BlockOrder(size_, blocks_, seed_.of_pass(pass, *resources)).apply(indices);
        for (const std::int64_t index : indices) row++->index = index;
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
  node.keep_notes();
  const ShuffleSeed seed(options, node);
  node.require_random_access("put it before that stage, or use shuffle with a buffer size");
  const std::int64_t size = node.traits.cardinality;
  return std::move(node).finish(std::make_shared<BlockShuffleStage>(seed, size, blocks));
}

}  // namespace headrace
