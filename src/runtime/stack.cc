#include "runtime/stack.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/errors.h"
#include "core/tensors.h"

namespace headrace::internal {
std::string whereabouts(std::span<const Item> rows, std::size_t row) {
  const std::string place = describe(rows[row].from.origin());
  return place.empty() ? absl::StrCat(" in row ", row) : " in " + place;
}

void allocate_batch(const Spec& spec, std::int64_t rows, BlockPool& memory, Element& batch) {
  const std::span<Tensor> columns = Tensors::reset(batch, spec.structure());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const TensorSpec& row = spec.tensors()[i];
    columns[i] = Tensors::view({row.shape.batched(rows), row.dtype}, {}, nullptr);
  }
  allocate_together(memory, columns);
}

bool place(Element& element, const Element& batch, std::int64_t row) {
  if (&element.structure() != &batch.structure()) return false;
  const std::span<Tensor> tensors = element.tensors();
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (!is_row_of(tensors[i].spec(), batch.tensors()[i].spec())) return false;
  }
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (is_string(tensors[i].dtype())) continue;
    const std::size_t size = array_bytes(tensors[i].spec());
    std::byte* target = Tensors::writable(batch.tensors()[i]) + row * size;
    if (target != tensors[i].raw_data()) std::memcpy(target, tensors[i].raw_data(), size);
    tensors[i] = {};
  }
  return true;
}

void unplace(Element& element, const Element& batch, std::int64_t row) {
  for (std::size_t i = 0; i < batch.tensors().size(); ++i) {
    const Tensor& column = batch.tensors()[i];
    if (!is_string(column.dtype())) element.tensors()[i] = column.row(row);
  }
}

void stack_strings(std::span<const Item> rows, Element& batch) {
  // Below these sizes, of a string and of them all, sharing could keep much else alive.
  constexpr std::size_t kLong = 4 << 10;
  constexpr std::size_t kLarge = 1 << 20;
  for (std::size_t i = 0; i < batch.tensors().size(); ++i) {
    Tensor& column = batch.tensors()[i];
    if (!is_string(column.dtype())) continue;
    std::vector<std::string_view> strings;
    strings.reserve(column.shape().count());
    TensorSpec spec = column.spec();
    for (const Item& row : rows) {
      if (row.element.tensors()[i].dtype() == DType::kBytes) spec.dtype = DType::kBytes;
      const auto values = row.element.tensors()[i].values<std::string_view>();
      strings.insert(strings.end(), values.begin(), values.end());
    }
    std::size_t size = 0;
    for (const std::string_view text : strings) size += text.size();
    if (size < std::max(strings.size() * kLong, kLarge)) {
      column = Tensors::copy_strings(spec, strings);
      continue;
    }
    std::vector<Tensor> owners;
    for (const Item& row : rows) owners.push_back(row.element.tensors()[i]);
    column = Tensors::share_strings(spec, std::move(strings), std::move(owners));
  }
}

void check_alike(std::span<const Item> rows) {
  const Element& first = rows.front().element;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const Element& other = rows[row].element;
    if (&other.structure() != &first.structure()) {
      fail(Code::kInvalidArgument, "got ", first.to_string(), whereabouts(rows, 0), " but ",
           other.to_string(), whereabouts(rows, row));
    }
    for (std::size_t i = 0; i < first.tensors().size(); ++i) {
      const TensorSpec& expected = first.tensors()[i].spec();
      const TensorSpec& actual = other.tensors()[i].spec();
      if (expected.accepts(actual)) continue;
      fail(Code::kInvalidArgument, field_name(first.structure(), i), " is ", expected.to_string(),
           whereabouts(rows, 0), " but ", actual.to_string(), whereabouts(rows, row),
           interchangeable(actual.dtype, expected.dtype) ? "; resize first, or use padded_batch"
                                                         : "; cast them to one dtype first");
    }
  }
}

void stack(std::span<Item> rows, BlockPool& memory, Element& batch) {
  check_alike(rows);
  allocate_batch(spec_of(rows.front().element), std::ssize(rows), memory, batch);
  for (std::int64_t row = 0; row < std::ssize(rows); ++row) place(rows[row].element, batch, row);
  stack_strings(rows, batch);
}

bool begin_group(std::span<const Item> rows, Item& group) {
  group.key = batch_key(rows.front().key);
  const auto failed =
      std::ranges::find_if(rows, [](const Item& row) { return row.error != nullptr; });
  if (failed == rows.end()) return true;
  Tensors::clear(group.element);
  group.error = failed->error;
  group.from = failed->from;
  return false;
}

std::int64_t row_count(const Element& batch) {
  const std::span<const Tensor> columns = batch.tensors();
  if (columns.empty()) fail(Code::kInvalidArgument, "the element has no tensor, and so no rows");
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Shape& shape = columns[i].shape();
    if (shape.rank() == 0) {
      fail(Code::kInvalidArgument, field_name(batch.structure(), i),
           " is a scalar, which has no rows");
    }
    if (shape[0] != columns[0].shape()[0]) {
      fail(Code::kInvalidArgument, field_name(batch.structure(), 0), " has ", columns[0].shape()[0],
           " rows, but ", field_name(batch.structure(), i), " has ", shape[0]);
    }
  }
  return columns[0].shape()[0];
}

void read_row(const Element& batch, std::int64_t row, Element& out) {
  const std::span<Tensor> tensors = Tensors::reset(out, batch.structure());
  for (std::size_t i = 0; i < tensors.size(); ++i) tensors[i] = batch.tensors()[i].row(row);
}

std::vector<Element> rows_of(const Element& batch) {
  std::vector<Element> rows(row_count(batch));
  for (std::int64_t row = 0; row < std::ssize(rows); ++row) read_row(batch, row, rows[row]);
  return rows;
}

}  // namespace headrace::internal
