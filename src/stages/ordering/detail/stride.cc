#include "stages/ordering/detail/stride.h"

namespace headrace::internal {
namespace {

class StrideCursor final : public PickingCursor {
 public:
  StrideCursor(CursorPtr input, Stride stride) : PickingCursor(std::move(input)), stride_(stride) {}

  std::int64_t skip(std::int64_t count) override {
    if (count == 0) return 0;
    const std::int64_t before = stride_.kept_of(position_);
    const std::int64_t last = stride_.input_position(saturating_add(before, count - 1));
    skip_input(saturating_add(last, 1) - position_);
    return stride_.kept_of(position_) - before;
  }

 private:
  std::int64_t seek() override {
    const std::int64_t wanted = stride_.input_position(stride_.kept_of(position_));
    if (position_ < wanted) skip_input(wanted - position_);
    if (position_ < wanted) return 0;
    return stride_.step == 1 ? kInt64Max : stride_.block - position_ % stride_.block;
  }

  Stride stride_;
};

class StrideStage final : public OrderStage {
 public:
  explicit StrideStage(Stride stride) : stride_(stride) {}

  CursorPtr open(const Node& node, const Context& context) const override {
    return std::make_unique<StrideCursor>(node.input()->open(context), stride_);
  }

  Reindexer reindexer(const Context& /*context*/) const override {
    return [stride = stride_](std::span<Row> rows) {
      for (Row& row : rows) row.index = stride.input_position(row.index);
    };
  }

 private:
  Stride stride_;
};

}  // namespace

std::shared_ptr<const OrderStage> stride_stage(const Stride& stride) {
  return std::make_shared<StrideStage>(stride);
}

Dataset finish_strided(Node node, const Stride& stride) {
  // A run of one row would cost more than the row does by itself.
  if (stride.step > 1) node.flow.runs = Flow::Runs::kNone;
  std::int64_t& size = node.traits.cardinality;
  if (size >= 0) size = stride.kept_of(size);
  return std::move(node).finish(stride_stage(stride));
}

}  // namespace headrace::internal
