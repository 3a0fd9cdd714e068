// Random access: a table, and arithmetic that says which of its rows come in which order.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/node.h"

namespace headrace::internal {

// Elements in memory, by index. Thread-safe. Indices are always in range.
class Table {
 public:
  virtual ~Table() = default;

  virtual void read(std::int64_t index, Element& out) const = 0;

  // Copies `rows` into `batch` from row `first` on, a column at a time. Requires a table without
  // byte strings, and a batch of its spec.
  virtual void gather(std::span<const Row> rows, const Element& batch,
                      std::int64_t first) const = 0;

  // Reads a row as an item.
  void read(const Row& row, Item& out) const {
    out.start(row.context, row.index);
    read(row.index, out.element);
  }
};

// A table, with the stages that reorder it folded in.
class RowsStage final : public Stage {
 public:
  RowsStage(std::shared_ptr<const Table> table, std::int64_t size)
      : table_(std::move(table)), size_(size) {}

  // This one followed by `order`, whose output has `size` elements.
  std::shared_ptr<const RowsStage> then(std::shared_ptr<const OrderStage> order,
                                        std::int64_t size) const;

  const std::shared_ptr<const Table>& table() const { return table_; }

  // Returns a RowCursor.
  CursorPtr open(const Node& node, const Context& context) const override;

 private:
  std::shared_ptr<const Table> table_;
  std::vector<std::shared_ptr<const OrderStage>> orders_;
  std::int64_t size_;
};

// Its whole state is one position.
class RowCursor final : public StatefulCursor {
 public:
  // `reindexers` are in the order in which they apply: downstream first.
  RowCursor(std::shared_ptr<const Table> table, std::vector<Reindexer> reindexers,
            std::int64_t size, Context context);

  // Advances by up to `count` elements, and leaves their rows of the table in `rows`, unread.
  // Requires that no concatenate has been folded in. It counts them, as it is opened bare.
  void next_rows(std::int64_t count, std::vector<Row>& rows);

  bool next(Item& out) override;
  std::int64_t skip(std::int64_t count) override;
  bool seeks() const override { return true; }

 private:
  void visit(State& state) override;

  std::shared_ptr<const Table> table_;
  std::vector<Reindexer> reindexers_;
  std::int64_t size_;
  Context context_;
  std::int64_t position_ = 0;
};

}  // namespace headrace::internal
