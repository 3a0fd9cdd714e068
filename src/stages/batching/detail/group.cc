#include "stages/batching/detail/group.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "runtime/stack.h"

namespace headrace::internal {
namespace {

class GroupCursor final : public StatefulCursor {
 public:
  GroupCursor(const Node& node, const BatchSizes& batches, const Combine& combine,
              const Context& context)
      : input_(node.input()->open(context)),
        name_(node.name()),
        batches_(batches),
        combine_(combine),
        memory_(*context.resources->memory) {}

  bool next(Item& out) override {
    std::int64_t count = 0;
    for (; count < size(); ++count) {
      if (count == std::ssize(rows_)) rows_.emplace_back();
      if (!input_->next(rows_[count])) break;
    }
    const std::span<Item> rows = std::span(rows_).first(count);
    const bool made = end_turn(count);
    if (made) combine_into(out, rows, combine_, memory_, name_);
    for (Item& row : rows) row.clear();
    return made;
  }

  std::int64_t skip(std::int64_t count) override {
    if (batches_.sizes.size() == 1) {
      const std::int64_t rows = input_->skip(saturating_multiply(count, size()));
      return batches_.drop_remainder ? rows / size() : divide_up(rows, size());
    }
    std::int64_t skipped = 0;
    while (skipped < count && end_turn(input_->skip(size()))) ++skipped;
    return skipped;
  }

 private:
  std::int64_t size() const { return batches_.sizes[turn_]; }

  // Returns whether `rows` are enough for a batch.
  bool end_turn(std::int64_t rows) {
    if (rows < (batches_.drop_remainder ? size() : 1)) return false;
    turn_ = (turn_ + 1) % std::ssize(batches_.sizes);
    return true;
  }

  void visit(State& state) override {
    state(turn_, *input_);
    State::expect(turn_ < std::ssize(batches_.sizes));
  }

  CursorPtr input_;
  const std::string& name_;
  const BatchSizes& batches_;
  const Combine& combine_;
  BlockPool& memory_;
  std::int64_t turn_ = 0;
  std::vector<Item> rows_;  // Only grows, so that the items keep their storage.
};

std::int64_t count_batches(std::int64_t rows, const BatchSizes& batches) {
  const std::int64_t round =
      std::accumulate(batches.sizes.begin(), batches.sizes.end(), std::int64_t{0}, saturating_add);
  std::int64_t count = rows / round * std::ssize(batches.sizes);
  rows %= round;
  for (const std::int64_t size : batches.sizes) {
    if (rows >= (batches.drop_remainder ? size : 1)) ++count;
    rows = std::max<std::int64_t>(rows - size, 0);
  }
  return count;
}

Dataset grouped(Node node, BatchSizes batches, Combine combine) {
  return std::move(node).finish([batches = std::move(batches), combine = std::move(combine)](
                                    const Node& self, const Context& context) {
    return std::make_unique<GroupCursor>(self, batches, combine, context);
  });
}

}  // namespace

void describe_batches(Node& node, const BatchSizes& batches) {
  require(!batches.sizes.empty() && std::ranges::min(batches.sizes) >= 1, node.name(),
          "the batch size must be at least 1");
  node.require_host();
  node.limit_access(Access::kStream);
  if (batches.drop_remainder) node.identity.text += "drop";
  Traits& traits = node.traits;
  const auto [least, most] = std::ranges::minmax(batches.sizes);
  traits.batched = true;
  traits.is_ragged = false;
  traits.may_be_batched = true;
  traits.batch_size = least == most ? most : 0;
  if (traits.cardinality >= 0) traits.cardinality = count_batches(traits.cardinality, batches);
  if (!traits.spec) return;
  const std::int64_t rows = batches.drop_remainder && least == most ? most : kUnknown;
  for (TensorSpec& spec : traits.spec->tensors()) {
    spec.shape = in_stage(node.name(), [&] { return spec.shape.batched(rows); });
  }
}

Dataset batched_in_turn(Node node, std::vector<std::int64_t> sizes, const BatchOptions& options) {
  BatchSizes batches{std::move(sizes), options.drop_remainder};
  if (options.collate) node.traits.spec.reset();
  describe_batches(node, batches);
  if (!options.collate) return grouped(std::move(node), std::move(batches), stack);
  node.identity.text += "collate";
  node.traits.batched = false;
  return grouped(
      std::move(node), std::move(batches),
      [collate = options.collate](std::span<Item> rows, BlockPool& /*memory*/, Element& batch) {
        std::vector<Element> elements;
        elements.reserve(rows.size());
        for (Item& row : rows) elements.push_back(std::move(row.element));
        batch = collate(elements);
      });
}

void combine_into(Item& out, std::span<Item> rows, const Combine& combine, BlockPool& memory,
                  std::string_view stage) {
  out.clear();
  try {
    if (begin_group(rows, out)) combine(rows, memory, out.element);
  } catch (...) {
    out.fail_in(stage);
  }
}

}  // namespace headrace::internal
