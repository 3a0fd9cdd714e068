#include "stages/stack.h"

#include <cstring>
#include <vector>

#include "core/errors.h"
#include "core/tensors.h"

namespace headrace::internal {
namespace {

std::string whereabouts(std::span<const Item> rows, std::size_t row) {
  const std::string place = describe(rows[row].from.origin());
  return place.empty() ? absl::StrCat(" in row ", row) : " in " + place;
}

}  // namespace

void allocate_batch(const Spec& spec, std::int64_t rows, BlockPool& memory, Element& batch) {
  const std::span<Tensor> columns = batch.reset(spec.structure());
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
    if (tensors[i].dtype() == DType::kBytes) continue;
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
    if (column.dtype() != DType::kBytes) element.tensors()[i] = column.row(row);
  }
}

void stack_strings(std::span<const Item> rows, Element& batch) {
  for (std::size_t i = 0; i < batch.tensors().size(); ++i) {
    Tensor& column = batch.tensors()[i];
    if (column.dtype() != DType::kBytes) continue;
    std::vector<std::string_view> strings;
    strings.reserve(column.shape().count());
    for (const Item& row : rows) {
      const auto values = row.element.tensors()[i].values<std::string_view>();
      strings.insert(strings.end(), values.begin(), values.end());
    }
    column = Tensors::copy_strings(column.shape(), strings);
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
      if (actual == expected) continue;
      fail(Code::kInvalidArgument, field_name(first.structure(), i), " is ", expected.to_string(),
           whereabouts(rows, 0), " but ", actual.to_string(), whereabouts(rows, row),
           actual.dtype == expected.dtype ? "; resize or pad them to one shape first"
                                          : "; cast them to one dtype first");
    }
  }
}

}  // namespace headrace::internal
