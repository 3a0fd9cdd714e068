#include "stages/sources/from_tensor_slices.h"

#include <cstring>

#include "core/arithmetic.h"
#include "core/memory/aligned.h"
#include "core/tensors.h"
#include "runtime/identity/format1.h"
#include "runtime/stack.h"
#include "stages/sources/detail/table.h"
#include "storage/file.h"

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

// A glance takes evenly spaced pieces, which for a small column are all of it.
std::uint64_t digest_of(const Tensor& column, Depth depth, std::uint64_t hash) {
  constexpr std::size_t kPieces = 64;
  constexpr std::size_t kPieceBytes = 1024;
  if (is_string(column.dtype())) {
    const auto strings = column.values<std::string_view>();
    const bool whole = depth == Depth::kWhole;
    for (std::size_t i = 0; i < strings.size();
         i += whole ? 1 : divide_up(strings.size(), 16 * kPieces))
      hash = bulk_hash(strings[i].substr(0, whole ? std::string_view::npos : kPieceBytes), hash);
    return hash;
  }
  const std::string_view bytes(static_cast<const char*>(column.raw_data()), column.nbytes());
  if (depth == Depth::kWhole) return bulk_hash(bytes, hash);
  const std::size_t step = std::max(kPieceBytes, bytes.size() / kPieces);
  for (std::size_t at = 0; at < bytes.size(); at += step)
    hash = bulk_hash(bytes.substr(at, kPieceBytes), hash);
  return hash;
}

auto digest_of(const Element& columns) {
  return [columns](Depth depth) {
    std::uint64_t hash = 0;
    for (const Tensor& column : columns.tensors()) hash = digest_of(column, depth, hash);
    return hash;
  };
}

void describe_format1(Node& node, const Element& columns) {
  node.identity.format1_forms = [columns] {
    std::vector<Format1Form> forms;
    for (const Spec& old : format1::narrowings(spec_of(columns)))
      forms.push_back({identity_of(spec_of(columns)), identity_of(old),
                       [=] { return format1::digest(columns, old); }});
    return forms;
  };
}

class SlicesTable final : public Table {
 public:
  SlicesTable(Spec row, Element columns) : Table(std::move(row)), columns_(std::move(columns)) {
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

 private:
  Element columns_;
  std::vector<std::size_t> row_bytes_;
};

}  // namespace

Dataset slices(std::string name, Element columns, const std::optional<FileList>& files) {
  Node node = Node::source(std::move(name));
  const std::int64_t size = in_stage(node.name(), [&] { return row_count(columns); });
  in_stage(node.name(), [&] { check_on_host(columns); });
  Spec spec = spec_of(columns);
  for (TensorSpec& leaf : spec.tensors()) leaf.shape = leaf.shape.row();
  node.identity.text += identity_of(spec_of(columns));
  if (files) {
    node.depend_on_files(*files);
  } else {
    node.identity.text += "0";  // The fingerprint of no files.
    describe_format1(node, columns);
  }
  if (!files || !files->gives_paths()) node.identity.digest = digest_of(columns);
  return finish_table(std::move(node),
                      std::make_shared<SlicesTable>(std::move(spec), std::move(columns)), size);
}

}  // namespace internal

Dataset Dataset::from_tensor_slices(Element columns) {
  return internal::slices("from_tensor_slices", std::move(columns));
}

}  // namespace headrace
