// Dataset::window. It has nothing to do with the runtime's Window.
#include "core/arithmetic.h"
#include "runtime/stack.h"
#include "stages/batching/detail/group.h"

namespace headrace {
namespace internal {
namespace {

struct Sliding {
  std::int64_t span;  // From a full window's first element to its last.
  std::int64_t shift;
  std::int64_t stride;
  bool drop_remainder;

  std::int64_t windows_in(std::int64_t size) const {
    if (!drop_remainder) return divide_up(size, shift);
    return size < span ? 0 : (size - span) / shift + 1;
  }
};

class SlidingCursor final : public StatefulCursor {
 public:
  SlidingCursor(const Node& node, const Sliding& sliding, const Context& context)
      : input_(node.input()->open(context)),
        name_(node.name()),
        sliding_(sliding),
        memory_(*context.resources->memory) {}

  bool next(Item& out) override {
    input_->skip(std::exchange(gap_, 0));
    for (Item item; std::ssize(held_) < sliding_.span && input_->next(item);) {
      held_.push_back(std::exchange(item, {}));
    }
    const std::int64_t count = std::ssize(held_);
    if (count < (sliding_.drop_remainder ? sliding_.span : 1)) return false;
    for (std::int64_t i = 0; i < count; i = saturating_add(i, sliding_.stride))
      rows_.push_back(held_[i]);
    combine_into(out, rows_, stack, memory_, name_);
    rows_.clear();
    held_.erase(held_.begin(), held_.begin() + std::min(sliding_.shift, count));
    gap_ = std::max<std::int64_t>(sliding_.shift - count, 0);
    return true;
  }

 private:
  void visit(State& state) override { state(gap_, held_, *input_); }

  CursorPtr input_;
  const std::string& name_;
  Sliding sliding_;
  BlockPool& memory_;
  std::vector<Item> held_;
  std::int64_t gap_ = 0;  // Elements to pass over before the next window.
  std::vector<Item> rows_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::window(std::int64_t size, const WindowOptions& options) const {
  const std::int64_t shift = options.shift.value_or(size);
  Node node = Node::after(
      *this, absl::StrCat("window(", size, ", ", shift, ", ", options.stride, ")"), Flow::other());
  require(size >= 1 && shift >= 1 && options.stride >= 1, node.name(),
          "the size, the shift and the stride must be at least 1");
  const Sliding sliding{saturating_add(saturating_multiply(size - 1, options.stride), 1), shift,
                        options.stride, options.drop_remainder};
  describe_batches(node, {{size}, options.drop_remainder});
  node.traits.may_be_batched = node.input()->traits.may_be_batched;
  node.hold_elements();
  if (cardinality() >= 0) node.traits.cardinality = sliding.windows_in(cardinality());
  return std::move(node).finish([sliding](const Node& self, const Context& context) {
    return std::make_unique<SlidingCursor>(self, sliding, context);
  });
}

}  // namespace headrace
