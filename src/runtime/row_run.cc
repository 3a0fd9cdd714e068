#include "runtime/row_run.h"

#include <algorithm>

namespace headrace::internal {

void RowRun::start(const Key& context, std::int64_t position, std::int64_t count) {
  release();
  from.index = position;
  rows.resize(count);
  for (Row& row : rows) row = {position++, context};
}

void RowRun::slice(std::int64_t first, std::int64_t count, RowRun& out) const {
  out.rows.assign(rows.begin() + first, rows.begin() + first + count);
  out.from = from;
  out.from.index += rows[first].index - rows[0].index;
  out.table = table;
  std::ranges::transform(columns.tensors(),
                         Tensors::reset(out.columns, columns.structure()).begin(),
                         [&](const Tensor& column) { return Tensors::rows(column, first, count); });
}

void RowRun::read(std::int64_t row, std::string_view stage, Item& out) const noexcept {
  const auto& [index, context] = rows[row];
  out.start(context, index);
  try {
    if (table != nullptr) return table->read(index, out.element);
    out.from = from;
    out.from.index += index - rows[0].index;
    std::ranges::transform(columns.tensors(),
                           Tensors::reset(out.element, columns.structure()).begin(),
                           [&](const Tensor& column) { return column.row(row); });
  } catch (...) {
    out.fail_in(stage);
  }
}

void RowRun::release() {
  from = {};
  table = nullptr;
  Tensors::clear(columns);
}

}  // namespace headrace::internal
