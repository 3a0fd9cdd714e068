// Turning the lists of JSON and Arrow into tensors.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "core/memory/block_pool.h"
#include "io/columns/columns.h"

namespace headrace::internal {

// Collects a chosen column's values from lists within lists, and checks that they make a tensor.
class NestedValues {
 public:
  // Forgets everything, but keeps the storage. `column` must outlive its use.
  void start(const Column& column);

  const Column& column() const { return *column_; }
  std::size_t count() const { return count_; }

  // Notes a list of `size` on `axis`. Throws if another there had another size.
  void add_list(std::size_t axis, std::int64_t size);

  // Room for `count` more numbers.
  void* add_numbers(std::size_t count);
  void add_string(std::string_view text);

  // In place of a value or a list: the default, or an empty list. Throws if there is no default.
  void add_missing(std::size_t axis);

  // Drops values, or adds blank ones.
  void resize(std::size_t count);

  // In the shape of the lists, or else as one vector.
  Tensor tensor(BlockPool& memory) const;
  Tensor vector(BlockPool& memory) const;

  // The values of `rows` rows, for a column whose every size is known.
  Tensor stack(std::int64_t rows, BlockPool& memory) const {
    return shaped(column_->shape.batched(rows), memory);
  }

 private:
  Tensor shaped(const Shape& shape, BlockPool& memory) const;

  const Column* column_ = nullptr;
  DType dtype_{};
  std::array<std::int64_t, Shape::kMaxRank> sizes_{};
  std::size_t count_ = 0;
  std::string bytes_;
  std::vector<std::size_t> ends_;  // Of the strings.
};

}  // namespace headrace::internal
