// Random access: a table, and arithmetic that says which of its rows come in which order.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/node.h"

namespace headrace::internal {

// A table, with the stages that reorder it folded in.
class RowsStage final : public Stage {
 public:
  RowsStage(std::shared_ptr<const Table> table, std::int64_t size)
      : table_(std::move(table)), size_(size) {}

  // This one followed by `order`, whose output has `size` elements.
  std::shared_ptr<const RowsStage> then(std::shared_ptr<const OrderStage> order,
                                        std::int64_t size) const;

  CursorPtr open(const Node& node, const Context& context) const override;

 private:
  std::shared_ptr<const Table> table_;
  std::vector<std::shared_ptr<const OrderStage>> orders_;
  std::int64_t size_;
};

// Ends the description of `node`, as a source of the `size` rows of `table`.
Dataset finish_table(Node node, std::shared_ptr<const Table> table, std::int64_t size);

}  // namespace headrace::internal
