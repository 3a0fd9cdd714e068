#include "stages/sources/detail/table.h"

#include <algorithm>
#include <ranges>

#include "core/arithmetic.h"

namespace headrace::internal {
namespace {

class RowCursor final : public SeekingCursor {
 public:
  // `reindexers` are in the order in which they apply: downstream first.
  RowCursor(const Table& table, std::vector<Reindexer> reindexers, std::int64_t size,
            Context context)
      : table_(table),
        reindexers_(std::move(reindexers)),
        size_(size == kInfinite ? kInt64Max : size),
        context_(std::move(context)) {}

  bool next(Item& out) override {
    context_.throw_if_stopped();
    Row row{position_, context_.key};
    if (skip(1) == 0) return false;
    for (const Reindexer& reindex : reindexers_) {
      reindex({&row, 1});
      if (row.index != Row::kAbsent) continue;
      out.clear();
      out.absent = true;
      return true;
    }
    out.start(row.context, row.index);
    table_.read(row.index, out.element);
    return true;
  }

  // No row is absent here, since the concatenate that would make it so forwards no runs.
  bool next_run(std::int64_t most, RowRun& out) override {
    context_.throw_if_stopped();
    const std::int64_t first = position_;
    out.start(context_.key, first, skip(most));
    out.table = &table_;
    for (const Reindexer& reindex : reindexers_) reindex(out.rows);
    return out.size() > 0;
  }

 private:
  std::int64_t size() const override { return size_; }

  const Table& table_;
  std::vector<Reindexer> reindexers_;
  std::int64_t size_;
  Context context_;
};

}  // namespace

std::shared_ptr<const RowsStage> RowsStage::then(std::shared_ptr<const OrderStage> order,
                                                 std::int64_t size) const {
  auto stage = std::make_shared<RowsStage>(*this);
  stage->orders_.push_back(std::move(order));
  stage->size_ = size;
  return stage;
}

CursorPtr RowsStage::open(const Node& /*node*/, const Context& context) const {
  std::vector<Reindexer> reindexers;
  for (const auto& order : std::views::reverse(orders_)) {
    reindexers.push_back(order->reindexer(context));
  }
  return std::make_unique<RowCursor>(*table_, std::move(reindexers), size_, context);
}

Dataset finish_table(Node node, std::shared_ptr<const Table> table, std::int64_t size) {
  node.traits.spec = table->spec();
  node.traits.cardinality = size;
  node.flow.runs = Flow::Runs::kGives;
  return std::move(node).finish(std::make_shared<RowsStage>(std::move(table), size));
}

}  // namespace headrace::internal
