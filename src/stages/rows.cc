#include "stages/rows.h"

#include <algorithm>
#include <ranges>

#include "core/arithmetic.h"

namespace headrace::internal {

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
  return std::make_unique<RowCursor>(table_, std::move(reindexers), size_, context);
}

RowCursor::RowCursor(std::shared_ptr<const Table> table, std::vector<Reindexer> reindexers,
                     std::int64_t size, Context context)
    : table_(std::move(table)),
      reindexers_(std::move(reindexers)),
      size_(size == kInfinite ? kInt64Max : size),
      context_(std::move(context)) {}

void RowCursor::next_rows(std::int64_t count, std::vector<Row>& rows) {
  context_.throw_if_stopped();
  std::int64_t index = position_;
  rows.resize(skip(count));
  if (context_.account() != nullptr) context_.meter->count(std::ssize(rows));
  for (Row& row : rows) row = {index++, context_.key};
  for (const Reindexer& reindex : reindexers_) reindex(rows);
}

bool RowCursor::next(Item& out) {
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
  table_->read(row, out);
  return true;
}

std::int64_t RowCursor::skip(std::int64_t count) {
  count = std::min(count, size_ - position_);
  position_ += count;
  return count;
}

void RowCursor::visit(State& state) {
  std::int64_t position = position_;
  state(position);
  if (state.restoring()) skip_exactly(position);
}

}  // namespace headrace::internal
