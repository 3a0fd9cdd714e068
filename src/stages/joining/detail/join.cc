#include "stages/joining/detail/join.h"

#include <algorithm>

#include "core/fields.h"

namespace headrace::internal {
namespace {

class EntryStage final : public OrderStage {
 public:
  EntryStage(std::int64_t first, std::int64_t end, std::optional<std::uint64_t> child)
      : first_(first), end_(end), child_(child) {}

  CursorPtr open(const Node& /*node*/, const Context& /*context*/) const override {
    fail(Code::kFailedPrecondition, "an entry only runs on an input with random access");
  }

  Reindexer reindexer(const Context& /*context*/) const override {
    return [this, outer = std::optional<Key>(), inner = Key()](std::span<Row> rows) mutable {
      for (Row& row : rows) {
        row.index = row.index >= first_ && row.index < end_ ? row.index - first_ : Row::kAbsent;
        if (!child_) continue;
        if (row.context != outer) inner = outer.emplace(row.context).child(*child_);
        row.context = inner;
      }
    };
  }

 private:
  std::int64_t first_;
  std::int64_t end_;
  std::optional<std::uint64_t> child_;
};

class ChildKeyStage final : public OrderStage {
 public:
  explicit ChildKeyStage(std::uint64_t index) : index_(index) {}

  CursorPtr open(const Node& node, const Context& context) const override {
    return node.input()->open(context.child(index_));
  }

  Reindexer reindexer(const Context& /*context*/) const override {
    return [index = index_](std::span<Row> rows) {
      for (Row& row : rows) row.context = row.context.child(index);
    };
  }

 private:
  std::uint64_t index_;
};

}  // namespace

std::shared_ptr<const OrderStage> make_entry(std::int64_t first, std::int64_t end,
                                             std::optional<std::uint64_t> child) {
  return std::make_shared<EntryStage>(first, end, child);
}

std::shared_ptr<const OrderStage> child_key_stage(std::uint64_t index) {
  return std::make_shared<ChildKeyStage>(index);
}

Dataset under_child_key(Node node, std::uint64_t index) {
  Node rekeyed = Node::after(std::move(node).finish(), "rekey", Flow::relay());
  rekeyed.identity.text.clear();
  rekeyed.display.hidden = true;
  return std::move(rekeyed).finish(child_key_stage(index));
}

InStepCursor::InStepCursor(std::vector<CursorPtr> inputs)
    : inputs_(std::move(inputs)), items_(inputs_.size()) {}

bool InStepCursor::next(Item& out) {
  for (std::size_t i = 0; i < inputs_.size() && !ended_; ++i) ended_ = !inputs_[i]->next(items_[i]);
  if (!ended_) join(items_, out);
  for (Item& item : items_) item.clear();
  return !ended_;
}

Readiness InStepCursor::await(std::chrono::milliseconds limit) {
  if (ended_) return Readiness::kUnknown;
  for (const CursorPtr& input : inputs_) input->await({});  // So that they start together.
  for (const CursorPtr& input : inputs_) {
    if (const Readiness readiness = input->await(limit); readiness != Readiness::kReady)
      return readiness;
  }
  return Readiness::kReady;
}

std::int64_t InStepCursor::skip(std::int64_t count) {
  if (ended_) return 0;
  std::int64_t skipped = count;
  for (const CursorPtr& input : inputs_) skipped = input->skip(skipped);
  ended_ = skipped < count;
  return skipped;
}

void InStepCursor::visit(State& state) {
  state(ended_);
  for (const CursorPtr& input : inputs_) state(*input);
}

Node mixture(const std::vector<Dataset>& datasets, std::string name) {
  Node node = Node::after(datasets, std::move(name));
  node.require_host();
  node.identity.depends_on_length = true;
  std::optional<Spec> common;
  bool all_known = true;
  for (const Dataset& dataset : datasets) {
    const std::optional<Spec>& spec = dataset.element_spec();
    all_known &= spec.has_value();
    if (!common) common = spec;
    if (spec) in_stage(node.name(), [&] { widen(*common, *spec, "dataset"); });
  }
  if (all_known) node.traits.spec = std::move(common);
  return node;
}

}  // namespace headrace::internal
