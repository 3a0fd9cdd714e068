#include "absl/container/flat_hash_set.h"
#include "runtime/node.h"

namespace headrace {
namespace internal {
namespace {

// Elements are compared by their encodings, and so floats by their bits.
class UniqueCursor final : public StatefulCursor {
 public:
  UniqueCursor(CursorPtr input, Meter* meter) : input_(std::move(input)), held_bytes_(meter) {}

  bool next(Item& out) override {
    while (input_->next(out)) {
      if (out.error) return true;
      encoding_.bytes().clear();
      encoding_.setting(out.element);
      if (add(encoding_.bytes())) return true;
    }
    return false;
  }

 private:
  // Returns whether it is new.
  bool add(std::string_view encoding) {
    const auto [place, is_new] = seen_.emplace(encoding);
    if (!is_new) return false;
    in_order_.string(encoding);
    held_bytes_.add(2 * std::ssize(encoding) + static_cast<std::int64_t>(sizeof(*place)));
    return true;
  }

  void visit(State& state) override {
    std::optional<std::string> saved = in_order_.bytes();
    state(saved, *input_);
    if (!state.restoring()) return;
    const std::string encodings = std::move(saved).value_or("");
    for (WireReader in(encodings); !in.at_end();) add(in.string());
  }

  CursorPtr input_;
  absl::flat_hash_set<std::string> seen_;
  WireWriter in_order_;  // The same, ready for a checkpoint.
  WireWriter encoding_;  // Kept for its storage.
  HeldBytes held_bytes_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::unique() const {
  Node node = Node::after(*this, "unique", Flow::varying());
  node.keep_notes();
  node.traits.endless = false;  // It may go on looking for ever, but give no more.
  return std::move(node).finish([](const Node& self, const Context& context) {
    return std::make_unique<UniqueCursor>(self.input()->open(context), context.meter);
  });
}

}  // namespace headrace
