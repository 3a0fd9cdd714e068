#include "core/arithmetic.h"
#include "stages/joining/detail/rekey.h"

namespace headrace {
namespace internal {
namespace {

class RepeatEachCursor final : public StatefulCursor {
 public:
  RepeatEachCursor(CursorPtr input, std::int64_t count) : input_(std::move(input)), count_(count) {}

  bool next(Item& out) override {
    if (left_ == 0) {
      if (!input_->next(held_)) return false;
      left_ = count_;
    }
    out = held_;
    if (--left_ == 0) held_.clear();
    return true;
  }

  Readiness await(std::chrono::milliseconds limit) override {
    return left_ > 0 ? Readiness::kReady : input_->await(limit);
  }

 private:
  void visit(State& state) override {
    state(left_, *input_);
    State::expect(left_ < count_);
    if (left_ > 0) state(held_);
  }

  CursorPtr input_;
  std::int64_t count_;
  std::int64_t left_ = 0;  // The copies of held_ that are still to come.
  Item held_;
};

class RepeatEachStage final : public OrderStage {
 public:
  explicit RepeatEachStage(std::int64_t count) : count_(count) {}

  CursorPtr open(const Node& node, const Context& context) const override {
    return std::make_unique<RepeatEachCursor>(node.input()->open(context), count_);
  }

  Reindexer reindexer(const Context& /*context*/) const override {
    return [count = count_](std::span<Row> rows) {
      for (Row& row : rows) row.index /= count;
    };
  }

 private:
  std::int64_t count_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::repeat_each(std::int64_t count) const {
  Node node = Node::after(*this, absl::StrCat("repeat_each(", count, ")"), Flow::other());
  node.keep_notes();
  require(count >= 1, node.name(), "the count must be at least 1");
  node.require_host();
  if (node.traits.access != Access::kRandom) {
    node.limit_access(Access::kStream);
    node.hold_elements();
  }
  node.traits.has_copies |= count > 1;
  std::int64_t& size = node.traits.cardinality;
  if (size >= 0) size = saturating_multiply(size, count);
  return keyed_by_position(std::move(node).finish(std::make_shared<RepeatEachStage>(count)));
}

}  // namespace headrace
