#include <algorithm>
#include <ranges>

#include "core/arithmetic.h"
#include "stages/joining/detail/join.h"

namespace headrace {
namespace internal {
namespace {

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

  CursorPtr open(const Node& node, const Context& context) const override;

  std::shared_ptr<const OrderStage> entry(std::size_t index) const override {
    return index == 0 ? make_entry(0, boundary_, 0) : make_entry(boundary_, kInt64Max, 1);
  }

  std::shared_ptr<const Stage> in_step() const override { return std::make_shared<EitherStage>(); }

 private:
  std::int64_t boundary_;
};

// Opens each input when it gets there. An input that is a concatenate too gets no cursor of its
// own, so that an element costs the same however many datasets have been joined.
class ConcatenateCursor final : public Cursor {
 public:
  ConcatenateCursor(const Node& node, const Context& context) : levels_{{&node, context}} {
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
    while (skipped < count && move_on()) skipped += input_->skip(count - skipped);
    return skipped;
  }

  // The state is which input each level is in, and the open input's state. A list, unlike nested
  // states, keeps the checkpoint shallow however many datasets have been joined.
  Snapshot save() override {
    auto data = std::make_shared<Snapshot::Data>();
    for (const Level& level : levels_) data->numbers.push_back(level.index);
    data->inputs.push_back(input_->save());
    return {std::move(data)};
  }

  // A checkpoint of format 1 has a state of its own for each level.
  void restore(const Snapshot& snapshot) override {
    levels_.erase(levels_.begin() + 1, levels_.end());
    const Snapshot* saved = &snapshot;
    for (bool has_level = true; has_level;) {
      const Snapshot::Data& data = *saved->data;
      State::expect(data.inputs.size() == 1 && (saved == &snapshot || saved->skip == 0));
      for (const std::uint64_t index : data.numbers) {
        State::expect(has_level && index <= 1);
        levels_.back().index = index;
        has_level = descend();
      }
      saved = data.inputs.data();
    }
    open_input();
    input_->restore(*saved);
    if (skip(snapshot.skip) < snapshot.skip)
      fail(Code::kFailedPrecondition, "the data ends before the saved position");
  }

 private:
  // One concatenate on the way to the input that is open.
  struct Level {
    const Node& input() const { return *node->inputs[index]; }

    const Node* node;
    Context context;
    std::uint64_t index = 0;
  };

  // Adds a level and returns true, if the last level is in another concatenate.
  bool descend() {
    const Level& last = levels_.back();
    if (last.input().as<ConcatenateStage>() == nullptr) return false;
    levels_.push_back({&last.input(), last.context.child(last.index)});
    return true;
  }

  void open_input() {
    input_ = nullptr;
    while (descend()) {
    }
    const Level& last = levels_.back();
    input_ = last.input().open(last.context.child(last.index));
  }

  bool move_on() {
    const auto unfinished = std::ranges::find(std::views::reverse(levels_), 0U, &Level::index);
    if (unfinished == levels_.rend()) return false;
    unfinished->index = 1;
    levels_.erase(unfinished.base(), levels_.end());
    open_input();
    return true;
  }

  std::vector<Level> levels_;
  CursorPtr input_;
};

CursorPtr ConcatenateStage::open(const Node& node, const Context& context) const {
  return std::make_unique<ConcatenateCursor>(node, context);
}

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
