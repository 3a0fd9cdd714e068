#include "plan/divide.h"

#include "core/arithmetic.h"
#include "plan/plan.h"
#include "stages/for_replica.h"

namespace headrace::internal {
namespace {

// Of each `step` runs of `run` positions, from the run `first` on, one is kept.
struct Runs {
  std::int64_t first;
  std::int64_t step;
  std::int64_t run;

  std::int64_t input_position(std::int64_t position) const {
    const std::int64_t number = saturating_add(first, saturating_multiply(position / run, step));
    return saturating_add(saturating_multiply(number, run), position % run);
  }

  // How many of the first `size` input elements are kept.
  std::int64_t kept_of(std::int64_t size) const {
    const std::int64_t whole = size / run - first;
    if (whole < 0) return 0;
    return divide_up(whole, step) * run + (whole % step == 0 ? size % run : 0);
  }
};

class RunsCursor final : public StatefulCursor {
 public:
  RunsCursor(CursorPtr input, const Runs& runs) : input_(std::move(input)), runs_(runs) {}

  bool next(Item& out) override {
    const std::int64_t wanted = runs_.input_position(runs_.kept_of(seen_));
    if (seen_ < wanted) seen_ += input_->skip(wanted - seen_);
    if (seen_ < wanted || !input_->next(out)) return false;
    ++seen_;
    return true;
  }

 private:
  void visit(State& state) override { state(seen_, *input_); }

  CursorPtr input_;
  Runs runs_;
  std::int64_t seen_ = 0;  // Input elements.
};

class RunsStage final : public OrderStage {
 public:
  explicit RunsStage(const Runs& runs) : runs_(runs) {}

  CursorPtr open(const Node& node, const Context& context) const override {
    return std::make_unique<RunsCursor>(node.input()->open(context), runs_);
  }

  Reindexer reindexer(const Context& /*context*/) const override {
    return [runs = runs_](std::span<Row> rows) {
      for (Row& row : rows) row.index = runs.input_position(row.index);
    };
  }

 private:
  Runs runs_;
};

// How many input elements make one of `node`'s, or 0 if the picking goes no further upstream. With
// random access it need not, as gather_last takes it the rest of the way.
std::int64_t rows_per_element(const Node& node) {
  if (node.traits.access != Access::kStream) return 0;
  return node.one_to_one || node.as<ForReplicaStage>() != nullptr ? 1 : node.group_size;
}

NodePtr picked(const NodePtr& node, const Runs& runs) {
  std::shared_ptr<Node> result;
  if (const std::int64_t rows = rows_per_element(*node); rows > 0) {
    result = rewired(
        *node, picked(node->input(), {runs.first, runs.step, saturating_multiply(runs.run, rows)}));
  } else {
    result = relay("divide", node, std::make_shared<RunsStage>(runs));
  }
  if (std::int64_t& size = result->traits.cardinality; size >= 0) size = runs.kept_of(size);
  return result;
}

}  // namespace

const Node* check_divisible(const Node& root) {
  if (!root.traits.unrepeatable.empty()) {
    fail(Code::kInvalidArgument, "the pipeline cannot be divided, because it reads ",
         root.traits.unrepeatable, ", which could give each actor other elements");
  }
  if (root.traits.placement) {
    fail(Code::kInvalidArgument, "the pipeline cannot be divided after to_device; put that last");
  }
  const Node* node = &root;
  bool maps = false;
  for (; rows_per_element(*node) > 0; node = node->input().get()) maps |= node->role == Role::kMap;
  if (node->traits.access != Access::kStream) return nullptr;
  if (maps) return node;
  fail(Code::kInvalidArgument, "the pipeline cannot be divided, because ", node->name,
       " must go through every element, and no map follows it. ",
       node->files != nullptr ? "Read the files with an index, or put distribute after a map"
                              : "Put distribute before that stage, or move the maps after it");
}

NodePtr divide(const NodePtr& root, std::int64_t first, std::int64_t step) {
  // A node of its own keeps the order, as one that is folded into a table could not.
  auto ordered = relay("divide", picked(root, {first, step, 1}), nullptr);
  return Node::of(std::move(*ordered).finish(
      [](const Node& self, const Context& context) { return self.input()->open(context); }));
}

}  // namespace headrace::internal
