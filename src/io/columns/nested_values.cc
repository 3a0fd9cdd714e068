#include "io/columns/nested_values.h"

#include <algorithm>

#include "core/tensors.h"
#include "io/columns/values.h"

namespace headrace::internal {

void NestedValues::start(const Column& column) {
  column_ = &column;
  dtype_ = column.dtype.value_or(DType::kBytes);
  std::ranges::copy(column.shape, sizes_.begin());
  resize(0);
}

void NestedValues::add_list(std::size_t axis, std::int64_t size) {
  if (axis >= column_->shape.rank()) {
    fail(Code::kInvalidArgument, "column ", quoted_name(column_->name()),
         " has a list where one value is expected");
  }
  if (sizes_[axis] != kUnknown && sizes_[axis] != size) {
    fail(Code::kInvalidArgument, "column ", quoted_name(column_->name()), " has lists of ",
         sizes_[axis], " and of ", size,
         " side by side, which no tensor can hold; leave it out of columns");
  }
  sizes_[axis] = size;
}

void* NestedValues::add_numbers(std::size_t count) {
  const std::size_t start = bytes_.size();
  resize(count_ + count);
  return bytes_.data() + start;
}

void NestedValues::add_string(std::string_view text) {
  bytes_ += text;
  ends_.push_back(bytes_.size());
  ++count_;
}

void NestedValues::add_missing(std::size_t axis) {
  const Tensor& value = column_->value_if_missing();
  if (axis < column_->shape.rank()) {
    const std::int64_t size = std::max<std::int64_t>(column_->shape[axis], 0);
    add_list(axis, size);
    for (std::int64_t i = 0; i < size; ++i) add_missing(axis + 1);
  } else if (is_string(dtype_)) {
    add_string(value.item<std::string_view>());
  } else {
    std::memcpy(add_numbers(1), value.raw_data(), size_of(dtype_));
  }
}

void NestedValues::resize(std::size_t count) {
  count_ = count;
  if (!is_string(dtype_)) return bytes_.resize(count * size_of(dtype_));
  ends_.resize(count, bytes_.size());
  bytes_.resize(count > 0 ? ends_.back() : 0);
}

Tensor NestedValues::tensor(BlockPool& memory) const {
  auto sizes = sizes_;
  std::ranges::replace(sizes, kUnknown, 0);  // They are inside an empty list.
  return shaped(Shape(std::span(sizes).first(column_->shape.rank())), memory);
}

Tensor NestedValues::vector(BlockPool& memory) const {
  return shaped({static_cast<std::int64_t>(count_)}, memory);
}

Tensor NestedValues::shaped(const Shape& shape, BlockPool& memory) const {
  if (!is_string(dtype_)) {
    const Tensor numbers = allocate(memory, {shape, dtype_});
    std::ranges::copy(bytes_, reinterpret_cast<char*>(Tensors::writable(numbers)));
    return numbers;
  }
  if (shape.rank() == 0) return Tensors::as(dtype_, Tensor::scalar(bytes_));
  std::vector<std::string_view> strings;
  std::size_t start = 0;
  for (const std::size_t end : ends_) {
    strings.emplace_back(bytes_.data() + start, end - start);
    start = end;
  }
  return Tensors::copy_strings({shape, dtype_}, strings);
}

}  // namespace headrace::internal
