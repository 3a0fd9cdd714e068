// What the stages with several inputs share.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/node.h"

namespace headrace::internal {

// A stage through which random access passes. A stage that reorders its output can be folded into
// every input, once those have been brought into step with that output.
class JoinStage : public Stage {
 public:
  // Turns rows of the output into rows of input `index`. Null if they are the same.
  virtual std::shared_ptr<const OrderStage> entry(std::size_t index) const = 0;

  // What takes this stage's place once each input has had its entry.
  virtual std::shared_ptr<const Stage> in_step() const = 0;
};

// An entry. The input has positions [first, end), and a key of its own if there is a `child`.
std::shared_ptr<const OrderStage> make_entry(std::int64_t first, std::int64_t end,
                                             std::optional<std::uint64_t> child);

// A stage that gives all that is before it the keys of child number `index`.
std::shared_ptr<const OrderStage> child_key_stage(std::uint64_t index);

// `node`, followed by such a stage, which neither checkpoints nor explain() know of.
Dataset under_child_key(Node node, std::uint64_t index);

// Reads its inputs in step, until one ends.
class InStepCursor : public StatefulCursor {
 public:
  explicit InStepCursor(std::vector<CursorPtr> inputs);

  bool next(Item& out) final;
  Readiness await(std::chrono::milliseconds limit) final;
  std::int64_t skip(std::int64_t count) final;

 private:
  // Makes `out` from one item of each input.
  virtual void join(std::span<Item> items, Item& out) = 0;

  void visit(State& state) final;

  std::vector<CursorPtr> inputs_;
  std::vector<Item> items_;
  bool ended_ = false;
};

// Describes a stage whose elements come from any of `datasets`. Throws if their specs conflict.
Node mixture(const std::vector<Dataset>& datasets, std::string name);

}  // namespace headrace::internal
