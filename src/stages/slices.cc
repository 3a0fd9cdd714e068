#include "stages/slices.h"

#include <cstring>

#include "core/memory.h"
#include "core/tensors.h"
#include "stages/rows.h"

namespace headrace {
namespace internal {
namespace {

// `size` is a std::integral_constant for small rows, which turns the copy into one instruction.
void copy_rows(std::span<const Row> rows, const std::byte* column, std::byte* out, auto size) {
  // Shuffled rows are cache misses that the processor cannot foresee.
  constexpr std::size_t kRowsAhead = 2;
  const std::size_t prefetched = std::min<std::size_t>(size, 1024);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i + kRowsAhead < rows.size()) {
      const std::byte* later = column + rows[i + kRowsAhead].index * size;
      for (std::size_t at = 0; at < prefetched; at += kAlignment) __builtin_prefetch(later + at);
    }
    std::memcpy(out + i * size, column + rows[i].index * size, size);
  }
}

template <std::size_t kSize>
constexpr std::integral_constant<std::size_t, kSize> kConstant;

class SlicesTable final : public Table {
 public:
  explicit SlicesTable(Element columns) : columns_(std::move(columns)) {
    for (const Tensor& column : columns_.tensors()) {
      row_bytes_.push_back(array_bytes({column.shape().row(), column.dtype()}));
    }
  }

  void read(std::int64_t index, Element& out) const override {
    const std::span<Tensor> tensors = out.reset(columns_.structure());
    for (std::size_t i = 0; i < tensors.size(); ++i) tensors[i] = columns_.tensors()[i].row(index);
  }

  void gather(std::span<const Row> rows, const Element& batch, std::int64_t first) const override {
    for (std::size_t i = 0; i < row_bytes_.size(); ++i) {
      const std::size_t size = row_bytes_[i];
      const auto* column = static_cast<const std::byte*>(columns_.tensors()[i].raw_data());
      std::byte* out = Tensors::writable(batch.tensors()[i]) + first * size;
      // clang-format off
      switch (size) {
        case 1: copy_rows(rows, column, out, kConstant<1>); break;
        case 4: copy_rows(rows, column, out, kConstant<4>); break;
        case 8: copy_rows(rows, column, out, kConstant<8>); break;
        default: copy_rows(rows, column, out, size);
      }
      // clang-format on
    }
  }

 private:
  Element columns_;
  std::vector<std::size_t> row_bytes_;
};

}  // namespace

Dataset slices(std::string name, Element columns, std::uint64_t contents) {
  Node node = Node::source(std::move(name));
  const std::span<const Tensor> tensors = columns.tensors();
  require(!tensors.empty(), node.name, "there is no tensor to slice");
  Spec spec = spec_of(columns);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const std::string field = field_name(columns.structure(), i);
    const Shape& shape = tensors[i].shape();
    require(tensors[i].device().is_cpu(), node.name, field + " is not in host memory");
    require(shape.rank() > 0, node.name, field + " is a scalar, which has no rows");
    require(shape[0] == tensors[0].shape()[0], node.name,
            absl::StrCat(field_name(columns.structure(), 0), " has ", tensors[0].shape()[0],
                         " rows, but ", field, " has ", shape[0]));
    spec.tensors()[i].shape = shape.row();
  }
  const std::int64_t size = tensors[0].shape()[0];
  absl::StrAppend(&node.identity, columns.to_string(), contents);
  node.traits.spec = std::move(spec);
  node.traits.cardinality = size;
  return std::move(node).finish(
      std::make_shared<RowsStage>(std::make_shared<SlicesTable>(std::move(columns)), size));
}

}  // namespace internal

Dataset Dataset::from_tensor_slices(Element columns) {
  return internal::slices("from_tensor_slices", std::move(columns));
}

Dataset Dataset::from_tensors(Element element) {
  for (Tensor& tensor : element.tensors()) {
    const Shape shape = tensor.shape().batched(1);
    tensor = tensor.reshape(std::span(shape.begin(), shape.end()));
  }
  return internal::slices("from_tensors", std::move(element));
}

}  // namespace headrace
