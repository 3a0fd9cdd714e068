#include "stages/mapping/detail/user_function.h"

namespace headrace {
namespace internal {
namespace {

class FilterCursor final : public StatelessCursor {
 public:
  FilterCursor(CursorPtr input, const std::string& name, const UserFunction<bool>& predicate)
      : StatelessCursor(std::move(input)), name_(name), predicate_(predicate) {}

  bool next(Item& out) override {
    while (pull(out)) {
      if (passes(predicate_, out, name_)) return true;
    }
    return false;
  }

 private:
  const std::string& name_;
  const UserFunction<bool>& predicate_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::filter(Function<bool> predicate) const {
  Node node = Node::after(*this, "filter", Flow::varying());
  node.keep_notes();
  const UserFunction test(std::move(predicate), node);
  return std::move(node).finish([test](const Node& self, const Context& context) {
    return std::make_unique<FilterCursor>(self.input()->open(context), self.name(), test);
  });
}

}  // namespace headrace
