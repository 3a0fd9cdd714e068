// A batch's memory is allocated before its rows are made, so that they can be written straight
// into it. Its layout is a prediction: the spec if that is complete, or else the last batch's. Rows
// that do not fit stay where they are, and finish() stacks that batch afresh.
#include "stages/batching/batch.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/system/mutex.h"
#include "core/tensors.h"
#include "runtime/stack.h"
#include "stages/batching/detail/batch_of_runs.h"
#include "stages/batching/detail/group.h"
#include "stages/replicas/for_replica.h"

namespace headrace {
namespace internal {
namespace {

struct BatchSlot final : ItemSlot {
  RowRun table_rows;        // When the input is a table.
  std::vector<Item> items;  // Only grows, so that the items keep their storage.
  std::vector<char> placed;
  bool predicted = false;  // Whether item.element is allocated.

  std::span<Item> taken() { return std::span(items).first(consumed); }
};

class BatchWork final : public Work {
 public:
  BatchWork(const BatchStage& stage, const Context& context)
      : stage_(stage),
        from_table_(stage.method == BatchStage::Method::kFromTable),
        account_(context.account()),
        scratch_(*context.resources->memory),
        memory_(stage.memory != nullptr ? *stage.memory : scratch_) {
    if (is_complete(stage.row_spec)) prediction_ = std::make_shared<Spec>(*stage.row_spec);
  }

  std::unique_ptr<ItemSlot> make_slot() const override { return std::make_unique<BatchSlot>(); }

  bool pull(Cursor& input, ItemSlot& any) override {
    auto& slot = static_cast<BatchSlot&>(any);
    slot.parts = slot.consumed = from_table_ ? pull_rows(input, slot) : pull_items(input, slot);
    if (slot.parts == 0 || (slot.parts < stage_.size && stage_.drop_remainder)) return false;
    slot.items.resize(std::max<std::size_t>(slot.items.size(), slot.parts));
    slot.placed.assign(slot.parts, 0);
    const std::shared_ptr<const Spec> spec = prediction();
    slot.predicted = spec != nullptr;
    if (slot.predicted) {
      in_stage(stage_.name, [&] { allocate_batch(*spec, slot.parts, memory_, slot.item.element); });
    }
    return true;
  }

  void fill(ItemSlot& any, std::int64_t begin, std::int64_t end) const noexcept override {
    auto& slot = static_cast<BatchSlot&>(any);
    const Element& batch = slot.item.element;
    for (std::int64_t row = begin; row < end; ++row) {
      Item& item = slot.items[row];
      if (from_table_) slot.table_rows.read(row, stage_.name, item);
      stage_.transform.apply(item, scratch_, {slot.predicted ? &batch : nullptr, row});
      if (slot.predicted && !item.error && place(item.element, batch, row)) slot.placed[row] = 1;
    }
  }

  void finish(ItemSlot& any) override {
    const Span span(account_);
    auto& slot = static_cast<BatchSlot&>(any);
    const std::span<Item> rows = slot.taken();
    slot.item.filler = rows.front().filler;
    if (stage_.combine) {
      combine_into(slot.item, rows, stage_.combine, memory_, stage_.name);
    } else if (begin_group(rows, slot.item)) {
      try {
        if (std::ranges::count(slot.placed, 0) > 0) restack(slot);
        stack_strings(rows, slot.item.element);
      } catch (...) {
        slot.item.fail_in(stage_.name);
      }
    }
    for (Item& row : rows) row.clear();
  }

  std::int64_t skip(Cursor& input, std::int64_t count) const override {
    return stage_.skip(input, count);
  }

  std::size_t bytes(const ItemSlot& any) const override {
    const auto& slot = static_cast<const BatchSlot&>(any);
    std::size_t size = 0;
    for (const Tensor& column : slot.item.element.tensors()) size += array_bytes(column.spec());
    for (const Item& row : std::span(slot.items).first(slot.consumed)) size += nbytes(row.element);
    return size;
  }

 private:
  std::int64_t pull_rows(Cursor& input, BatchSlot& slot) const {
    return input.next_run(stage_.size, slot.table_rows) ? slot.table_rows.size() : 0;
  }

  std::int64_t pull_items(Cursor& input, BatchSlot& slot) const {
    std::int64_t count = 0;
    for (; count < stage_.size; ++count) {
      if (count == std::ssize(slot.items)) slot.items.emplace_back();
      if (!input.next(slot.items[count])) break;
    }
    return count;
  }

  void restack(BatchSlot& slot) {
    const std::span<Item> rows = slot.taken();
    Element& batch = slot.item.element;
    for (std::int64_t row = 0; row < slot.consumed; ++row) {
      if (slot.placed[row] != 0) unplace(rows[row].element, batch, row);
    }
    check_alike(rows);
    auto spec = std::make_shared<const Spec>(spec_of(rows.front().element));
    allocate_batch(*spec, slot.consumed, memory_, batch);
    for (std::int64_t row = 0; row < slot.consumed; ++row) place(rows[row].element, batch, row);
    const Lock lock(mutex_);
    prediction_ = std::move(spec);
  }

  std::shared_ptr<const Spec> prediction() {
    const Lock lock(mutex_);
    return prediction_;
  }

  const BatchStage& stage_;
  bool from_table_;
  Account* account_;
  BlockPool& scratch_;
  BlockPool& memory_;

  Mutex mutex_;  // Between pull() and finish().
  std::shared_ptr<const Spec> prediction_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::int64_t BatchStage::skip(Cursor& input, std::int64_t count) const {
  const std::int64_t rows = input.skip(saturating_multiply(count, size));
  return drop_remainder ? rows / size : divide_up(rows, size);
}

std::shared_ptr<const Stage> BatchStage::renamed(const std::string& other) const {
  const auto copy = std::make_shared<BatchStage>(*this);
  copy->name = other;
  return copy;
}

CursorPtr BatchStage::open(const Node& node, const Context& context) const {
  const auto open_input = [&](Context upstream) {
    upstream.borrows = borrows;
    return node.input()->open(upstream);
  };
  return open_work(method == Method::kInRuns ? batch_of_runs(*this, context)
                                             : std::make_unique<BatchWork>(*this, context),
                   schedule, open_input, context);
}

}  // namespace internal

using namespace internal;

Dataset Dataset::batch(std::int64_t batch_size, const BatchOptions& options) const {
  Node node = Node::after(*this, absl::StrCat("batch(", batch_size, ")"), Flow::groups(batch_size));
  require_whole_examples(node);
  if (options.collate) node.identity.likeness = unique_likeness();
  if (options.collate) return batched_in_turn(std::move(node), {batch_size}, options);
  node.keep_notes();
  auto stage = std::make_shared<BatchStage>();
  stage->name = node.name();
  stage->size = batch_size;
  stage->drop_remainder = options.drop_remainder;
  stage->row_spec = node.traits.spec;
  describe_batches(node, {{batch_size}, options.drop_remainder});
  return std::move(node).finish(std::move(stage));
}

}  // namespace headrace
