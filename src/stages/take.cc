#include <algorithm>

#include "core/arithmetic.h"
#include "runtime/node.h"

namespace headrace {
namespace internal {
namespace {

// Yields at most `count` elements of its input.
class TakeCursor final : public StatefulCursor {
 public:
  TakeCursor(CursorPtr input, std::int64_t count) : input_(std::move(input)), count_(count) {}

  bool next(Item& out) override {
    if (taken_ >= count_ || !input_->next(out)) return false;
    ++taken_;
    return true;
  }

  Readiness await(std::chrono::milliseconds limit) override {
    return taken_ < count_ ? input_->await(limit) : Readiness::kUnknown;
  }

  std::int64_t skip(std::int64_t count) override {
    count = input_->skip(std::clamp<std::int64_t>(count_ - taken_, 0, count));
    taken_ += count;
    return count;
  }

 private:
  void visit(State& state) override { state(taken_, *input_); }

  CursorPtr input_;
  std::int64_t count_;
  std::int64_t taken_ = 0;
};

class TakeStage final : public OrderStage {
 public:
  explicit TakeStage(std::int64_t count) : count_(count) {}

  CursorPtr open(const Node& node, const Context& context) const override {
    return std::make_unique<TakeCursor>(node.input()->open(context), count_);
  }

  Reindexer reindexer(const Context& /*context*/) const override {
    return [](std::span<Row> /*rows*/) {};
  }

 private:
  std::int64_t count_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::take(std::int64_t count) const {
  Node node = Node::after(*this, absl::StrCat("take(", count, ")"));
  require(count >= -1, node.name, "the count must be at least 0, or -1 for all");
  node.identity = "take";
  node.length = count;
  node.relays = true;
  if (count > 0) mark_as_cut(node, Cut::Kind::kTake, count);
  std::int64_t& size = node.traits.cardinality;
  if (count == 0 || (count > 0 && size == kInfinite)) size = count;
  if (count > 0 && size != kUnknown) size = std::min(size, count);
  return std::move(node).finish(std::make_shared<TakeStage>(count == -1 ? kInt64Max : count));
}

}  // namespace headrace
