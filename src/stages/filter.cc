// filter and take_while. An element whose predicate throws stays in the stream, as that error.
#include "stages/user_function.h"

namespace headrace {
namespace internal {
namespace {

bool passes(const UserFunction<bool>& predicate, Item& item, std::string_view stage) {
  try {
    return item.error || predicate(item);
  } catch (...) {
    item.fail_in(stage);
    return true;
  }
}

class FilterCursor final : public StatelessCursor {
 public:
  FilterCursor(CursorPtr input, const UserFunction<bool>& predicate)
      : StatelessCursor(std::move(input)), predicate_(predicate) {}

  bool next(Item& out) override {
    while (pull(out)) {
      if (passes(predicate_, out, "filter")) return true;
    }
    return false;
  }

 private:
  const UserFunction<bool>& predicate_;
};

class TakeWhileCursor final : public StatefulCursor {
 public:
  TakeWhileCursor(CursorPtr input, const UserFunction<bool>& predicate)
      : input_(std::move(input)), predicate_(predicate) {}

  bool next(Item& out) override {
    if (ended_ || !input_->next(out)) return false;
    ended_ = !passes(predicate_, out, "take_while");
    return !ended_;
  }

 private:
  void visit(State& state) override { state(ended_, *input_); }

  CursorPtr input_;
  const UserFunction<bool>& predicate_;
  bool ended_ = false;
};

template <typename PickingCursor>
Dataset picked(Node node, Function<bool> function) {
  node.vary_length();
  UserFunction predicate(std::move(function), node);
  return std::move(node).finish([predicate](const Node& self, const Context& context) {
    return std::make_unique<PickingCursor>(self.input()->open(context), predicate);
  });
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::filter(Function<bool> predicate) const {
  return picked<FilterCursor>(Node::after(*this, "filter"), std::move(predicate));
}

Dataset Dataset::take_while(Function<bool> predicate) const {
  return picked<TakeWhileCursor>(Node::after(*this, "take_while"), std::move(predicate));
}

}  // namespace headrace
