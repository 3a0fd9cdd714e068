#include "core/arithmetic.h"
#include "stages/join.h"

namespace headrace {
namespace internal {
namespace {

// Opens each input when it gets there.
class ConcatenateCursor final : public StatefulCursor {
 public:
  ConcatenateCursor(const Node& node, Context context) : node_(node), context_(std::move(context)) {
    open_input();
  }

  bool next(Item& out) override {
    while (!input_->next(out)) {
      if (!move_on()) return false;
    }
    return true;
  }

  Readiness await(std::chrono::milliseconds limit) override { return input_->await(limit); }

  std::int64_t skip(std::int64_t count) override {
    std::int64_t skipped = input_->skip(count);
    if (skipped < count && move_on()) skipped += input_->skip(count - skipped);
    return skipped;
  }

 private:
  bool move_on() {
    if (std::exchange(in_second_, true)) return false;
    open_input();
    return true;
  }

  void open_input() {
    const std::size_t index = in_second_ ? 1 : 0;
    input_ = nullptr;
    input_ = node_.inputs[index]->open(context_.child(index));
  }

  void visit(State& state) override {
    state(in_second_);
    if (state.restoring() && in_second_) open_input();
    state(*input_);
  }

  const Node& node_;
  Context context_;
  CursorPtr input_;
  bool in_second_ = false;
};

// After a stage that reorders, both inputs go through every position, and one of them is absent.
class EitherCursor final : public InStepCursor {
 public:
  using InStepCursor::InStepCursor;

 private:
  void join(std::span<Item> items, Item& out) override {
    std::swap(out, items[items[0].absent ? 1 : 0]);
  }
};

class EitherStage final : public Stage {
 public:
  CursorPtr open(const Node& node, const Context& context) const override {
    std::vector<CursorPtr> inputs;
    for (const NodePtr& input : node.inputs) inputs.push_back(input->open(context));
    return std::make_unique<EitherCursor>(std::move(inputs));
  }
};

class ConcatenateStage final : public JoinStage {
 public:
  explicit ConcatenateStage(std::int64_t first_size)
      : boundary_(first_size == kInfinite ? kInt64Max : first_size) {}

  CursorPtr open(const Node& node, const Context& context) const override {
    return std::make_unique<ConcatenateCursor>(node, context);
  }

  std::shared_ptr<const OrderStage> entry(std::size_t index) const override {
    return index == 0 ? make_entry(0, boundary_, 0) : make_entry(boundary_, kInt64Max, 1);
  }

  std::shared_ptr<const Stage> in_step() const override { return std::make_shared<EitherStage>(); }

 private:
  std::int64_t boundary_;
};

std::int64_t total_size(std::int64_t a, std::int64_t b) {
  if (a == kInfinite || b == kInfinite) return kInfinite;
  return a == kUnknown || b == kUnknown ? kUnknown : saturating_add(a, b);
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::concatenate(const Dataset& other) const {
  Node node = mixture({*this, other}, "concatenate");
  node.traits.cardinality = total_size(cardinality(), other.cardinality());
  return std::move(node).finish(std::make_shared<ConcatenateStage>(cardinality()));
}

}  // namespace headrace
