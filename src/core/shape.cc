#include "headrace/shape.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/errors.h"

namespace headrace {

using internal::fail;

Shape::Shape(std::span<const std::int64_t> sizes) : rank_(sizes.size()) {
  if (rank_ > kMaxRank) {
    fail(Code::kInvalidArgument, "a tensor has at most ", kMaxRank, " dimensions, not ", rank_);
  }
  for (std::size_t axis = 0; axis < rank_; ++axis) {
    if (sizes[axis] < 0 && sizes[axis] != kUnknown) {
      fail(Code::kInvalidArgument, "a size cannot be ", sizes[axis],
           "; an unknown one is kUnknown");
    }
    sizes_[axis] = sizes[axis];
  }
}

bool Shape::known() const { return std::find(begin(), end(), kUnknown) == end(); }

std::int64_t Shape::count() const {
  std::int64_t product = 1;
  for (const std::int64_t size : *this) {
    if (size == kUnknown) fail(Code::kInvalidArgument, "the shape ", to_string(), " is not known");
    product = internal::saturating_multiply(product, size);
  }
  // The margin lets callers multiply by the size of a value.
  if (product > internal::kInt64Max / 64) {
    fail(Code::kResourceExhausted, "the shape ", to_string(), " is too large");
  }
  return product;
}

Shape Shape::batched(std::int64_t rows) const {
  std::array<std::int64_t, kMaxRank + 1> sizes{rows};
  std::ranges::copy(sizes_, sizes.begin() + 1);
  return Shape(std::span(sizes).first(rank_ + 1));
}

Shape Shape::row() const {
  Shape row;
  std::copy(sizes_.begin() + 1, sizes_.end(), row.sizes_.begin());
  row.rank_ = rank_ - 1;
  return row;
}

std::string Shape::to_string() const {
  std::string text = "[";
  for (const std::int64_t size : *this) {
    absl::StrAppend(&text, text.size() > 1 ? "," : "", size == kUnknown ? "?" : absl::StrCat(size));
  }
  return text + "]";
}

}  // namespace headrace
