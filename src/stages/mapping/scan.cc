#include "runtime/node.h"

namespace headrace {
namespace internal {
namespace {

using ScanFunction = std::function<std::pair<Element, Element>(const Element&, const Element&)>;

// An element that fails leaves the state as it was.
class ScanCursor final : public StatefulCursor {
 public:
  ScanCursor(CursorPtr input, const std::string& name, const Element& initial,
             const ScanFunction& function)
      : input_(std::move(input)), name_(name), function_(function) {
    carried_.element = initial;
  }

  bool next(Item& out) override {
    if (!input_->next(out)) return false;
    try {
      if (!out.error)
        std::tie(carried_.element, out.element) = function_(carried_.element, out.element);
    } catch (...) {
      out.fail_in(name_);
    }
    return true;
  }

 private:
  void visit(State& state) override { state(carried_, *input_); }

  CursorPtr input_;
  const std::string& name_;
  const ScanFunction& function_;
  Item carried_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::scan(Element initial_state, ScanFunction function) const {
  Node node = Node::after(*this, "scan", Flow::other());
  node.limit_access(Access::kStream);
  node.hold_elements();
  node.identity.held_spec = spec_of(initial_state);
  node.identity.likeness = unique_likeness();
  node.traits.spec.reset();
  node.traits.batched = false;
  return std::move(node).finish(
      [initial = std::move(initial_state), function = std::move(function)](const Node& self,
                                                                           const Context& context) {
        return std::make_unique<ScanCursor>(self.input()->open(context), self.name(), initial,
                                            function);
      });
}

}  // namespace headrace
