// skip and shard, which both keep positions first, first + step, first + 2 * step, and so on.
#include "stages/stride.h"

#include "stages/reopen.h"

namespace headrace {
namespace internal {
namespace {

class StrideCursor final : public StatefulCursor {
 public:
  StrideCursor(CursorPtr input, Stride stride) : input_(std::move(input)), stride_(stride) {}

  bool next(Item& out) override {
    const std::int64_t wanted = stride_.input_position(stride_.kept_of(seen_));
    seen_ += input_->skip(wanted - seen_);
    if (seen_ < wanted || !input_->next(out)) return false;
    ++seen_;
    return true;
  }

  std::int64_t skip(std::int64_t count) override {
    if (count == 0) return 0;
    const std::int64_t before = stride_.kept_of(seen_);
    const std::int64_t last = stride_.input_position(saturating_add(before, count - 1));
    seen_ += input_->skip(saturating_add(last, 1) - seen_);
    return stride_.kept_of(seen_) - before;
  }

 private:
  void visit(State& state) override { state(seen_, *input_); }

  CursorPtr input_;
  Stride stride_;
  std::int64_t seen_ = 0;  // Input elements.
};

class StrideStage final : public OrderStage {
 public:
  explicit StrideStage(Stride stride) : stride_(stride) {}

  CursorPtr open(const Node& node, const Context& context) const override {
    return std::make_unique<StrideCursor>(node.input()->open(context), stride_);
  }

  Reindexer reindexer(const Context& /*context*/) const override {
    return [stride = stride_](std::span<Row> rows) {
      for (Row& row : rows) row.index = stride.input_position(row.index);
    };
  }

 private:
  Stride stride_;
};

Dataset strided(Node node, Stride stride) {
  node.relays = true;
  std::int64_t& size = node.traits.cardinality;
  if (size >= 0) size = stride.kept_of(size);
  return std::move(node).finish(stride_stage(stride));
}

}  // namespace

std::shared_ptr<const OrderStage> stride_stage(const Stride& stride) {
  return std::make_shared<StrideStage>(stride);
}

}  // namespace internal

using namespace internal;

Dataset Dataset::skip(std::int64_t count) const {
  if (count == -1) return take(0);
  Node node = Node::after(*this, absl::StrCat("skip(", count, ")"));
  require(count >= 0, node.name, "the count must be at least 0, or -1 for all");
  if (count > 0) mark_as_cut(node, Cut::Kind::kSkip, count);
  return strided(std::move(node), {count, 1});
}

Dataset Dataset::shard(std::int64_t num_shards, std::int64_t index,
                       const ShardOptions& options) const {
  Node node = Node::after(*this, absl::StrCat("shard(", num_shards, ", ", index, ")"));
  require(num_shards >= 1, node.name, "there must be at least 1 shard");
  require(index >= 0 && index < num_shards, node.name,
          absl::StrCat("the index must be from 0 to ", num_shards - 1));
  if (options.by_file) return shard_files(*this, node.name, num_shards, index);
  node.needs_order = true;
  node.traits.divided |= num_shards > 1 && node.traits.reshuffled;
  if (num_shards > 1) node.traits.shard = split_mix(node.traits.shard, index);
  return strided(std::move(node), {index, num_shards});
}

}  // namespace headrace
