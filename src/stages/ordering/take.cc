#include <algorithm>

#include "core/arithmetic.h"
#include "runtime/node.h"

namespace headrace {
namespace internal {
namespace {

// Yields at most `count` elements of its input.
class TakeCursor final : public PickingCursor {
 public:
  TakeCursor(CursorPtr input, std::int64_t count)
      : PickingCursor(std::move(input)), count_(count) {}

  Readiness await(std::chrono::milliseconds limit) override {
    return seek() > 0 ? input_->await(limit) : Readiness::kUnknown;
  }

  std::int64_t skip(std::int64_t count) override { return skip_input(std::min(count, seek())); }

 private:
  std::int64_t seek() override { return std::max<std::int64_t>(count_ - position_, 0); }

  std::int64_t count_;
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
  Node node = Node::after(*this, absl::StrCat("take(", count, ")"), Flow::pick());
  require(count >= -1, node.name(), "the count must be at least 0, or -1 for all");
  node.identity.text = "take";
  node.identity.length = count;
  if (count > 0) mark_as_cut(node, Cut::Kind::kTake, count);
  std::int64_t& size = node.traits.cardinality;
  if (count == 0 || (count > 0 && node.traits.endless)) size = count;
  if (count > 0 && size != kUnknown) size = std::min(size, count);
  return std::move(node).finish(std::make_shared<TakeStage>(count == -1 ? kInt64Max : count));
}

}  // namespace headrace
