#include "stages/sources/range.h"

#include "core/arithmetic.h"
#include "core/tensors.h"
#include "stages/sources/detail/table.h"

namespace headrace {
namespace internal {
namespace {

class RangeTable final : public Table {
 public:
  RangeTable(std::int64_t start, std::int64_t step)
      : Table(TensorSpec{{}, DType::kInt64}), start_(start), step_(step) {}

  void read(std::int64_t index, Element& out) const override {
    Tensors::reset(out, Structure::tensor())[0] = Tensor::scalar(at(index));
  }

  void gather(std::span<const Row> rows, const Element& batch, std::int64_t first) const override {
    auto* out = reinterpret_cast<std::int64_t*>(Tensors::writable(batch.tensor())) + first;
    for (const Row& row : rows) *out++ = at(row.index);
  }

 private:
  // The result always fits, but the product on the way to it need not.
  std::int64_t at(std::int64_t index) const {
    return static_cast<std::int64_t>(start_ + static_cast<__int128_t>(index) * step_);
  }

  std::int64_t start_;
  std::int64_t step_;
};

}  // namespace

Dataset positions(std::int64_t size) {
  Node node = *Node::of(Dataset::range(size));
  node.display.hidden = true;
  return std::move(node).finish();
}

}  // namespace internal

using namespace internal;

Dataset Dataset::counter(std::int64_t start, std::int64_t step) {
  const std::string name =
      absl::StrCat("counter(", start, step == 1 ? "" : absl::StrCat(", ", step), ")");
  return finish_table(Node::source(name), std::make_shared<RangeTable>(start, step), kInfinite);
}

Dataset Dataset::range(std::int64_t stop) { return range(0, stop); }

Dataset Dataset::range(std::int64_t start, std::int64_t stop, std::int64_t step) {
  Node node = Node::source(absl::StrCat("range(", start, ", ", stop, ", ", step, ")"));
  require(step != 0, node.name(), "the step must not be 0");
  const __int128_t count =
      (static_cast<__int128_t>(stop) - start + step - (step > 0 ? 1 : -1)) / step;
  require(count <= kInt64Max, node.name(), "there are more than 2^63 - 1 elements");
  const auto size = static_cast<std::int64_t>(count < 0 ? 0 : count);
  return finish_table(std::move(node), std::make_shared<RangeTable>(start, step), size);
}

}  // namespace headrace
