#include "stages/mapping/detail/user_function.h"

namespace headrace {
namespace internal {
namespace {

class TakeWhileCursor final : public StatefulCursor {
 public:
  TakeWhileCursor(CursorPtr input, const std::string& name, const UserFunction<bool>& predicate)
      : input_(std::move(input)), name_(name), predicate_(predicate) {}

  bool next(Item& out) override {
    if (ended_ || !input_->next(out)) return false;
    ended_ = !passes(predicate_, out, name_);
    return !ended_;
  }

 private:
  void visit(State& state) override { state(ended_, *input_); }

  CursorPtr input_;
  const std::string& name_;
  const UserFunction<bool>& predicate_;
  bool ended_ = false;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::take_while(Function<bool> predicate) const {
  Node node = Node::after(*this, "take_while", Flow::varying());
  node.keep_notes();
  node.flow.needs_order = true;  // Or an element could be overtaken by the one that ends it all.
  node.traits.endless = false;
  const UserFunction test(std::move(predicate), node);
  return std::move(node).finish([test](const Node& self, const Context& context) {
    return std::make_unique<TakeWhileCursor>(self.input()->open(context), self.name(), test);
  });
}

}  // namespace headrace
