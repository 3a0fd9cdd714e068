#include "stages/slices.h"

#include <cstring>

#include "core/file.h"
#include "core/memory.h"
#include "core/tensors.h"
#include "stages/rows.h"
#include "stages/stack.h"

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

// A column may be a file far larger than memory, so past 64 MiB only evenly spaced pieces count.
std::uint64_t digest_of(const Tensor& column, std::uint64_t hash) {
  if (column.dtype() == DType::kBytes) {
    for (const std::string_view text : column.values<std::string_view>())
      hash = stable_hash(text, hash);
    return hash;
  }
  constexpr std::size_t kPieces = 1024;
  constexpr std::size_t kPieceBytes = 64 << 10;
  const std::string_view bytes(static_cast<const char*>(column.raw_data()), column.nbytes());
  const std::size_t step = std::max(kPieceBytes, bytes.size() / kPieces);
  for (std::size_t at = 0; at < bytes.size(); at += step)
    hash = stable_hash(bytes.substr(at, kPieceBytes), hash);
  return hash;
}

class SlicesTable final : public Table {
 public:
  SlicesTable(Element columns, bool of_files) : columns_(std::move(columns)), of_files_(of_files) {
    for (const Tensor& column : columns_.tensors()) {
      row_bytes_.push_back(array_bytes({column.shape().row(), column.dtype()}));
    }
  }

  void read(std::int64_t index, Element& out) const override { read_row(columns_, index, out); }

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

  std::uint64_t digest() const override {
    if (of_files_) return 0;
    std::uint64_t hash = 0;
    for (const Tensor& column : columns_.tensors()) hash = digest_of(column, hash);
    return hash;
  }

 private:
  Element columns_;
  bool of_files_;
  std::vector<std::size_t> row_bytes_;
};

}  // namespace

Dataset slices(std::string name, Element columns, const std::vector<std::string>& files) {
  Node node = Node::source(std::move(name));
  const std::int64_t size = in_stage(node.name, [&] { return row_count(columns); });
  in_stage(node.name, [&] { check_on_host(columns); });
  Spec spec = spec_of(columns);
  for (TensorSpec& leaf : spec.tensors()) leaf.shape = leaf.shape.row();
  node.identity += columns.to_string();
  node.depend_on_files(files, sizes_of(files));
  node.traits.spec = std::move(spec);
  node.traits.cardinality = size;
  return std::move(node).finish(std::make_shared<RowsStage>(
      std::make_shared<SlicesTable>(std::move(columns), !files.empty()), size));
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
