// The sizes of a tensor's dimensions.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#pragma GCC visibility push(default)
namespace headrace {

// A size or a count that is not known in advance.
inline constexpr std::int64_t kUnknown = -2;

// The sizes of a tensor's dimensions, outermost first. In a TensorSpec a size may be kUnknown.
class Shape {
 public:
  static constexpr std::size_t kMaxRank = 8;

  // The shape of a scalar.
  Shape() = default;

  // Throws past kMaxRank, or on a negative size other than kUnknown.
  Shape(std::initializer_list<std::int64_t> sizes) : Shape(std::span(sizes)) {}
  explicit Shape(std::span<const std::int64_t> sizes);

  std::size_t rank() const { return rank_; }
  const std::int64_t* begin() const { return sizes_.data(); }
  const std::int64_t* end() const { return sizes_.data() + rank_; }

  // Requires axis < rank().
  std::int64_t operator[](std::size_t axis) const { return sizes_[axis]; }

  // Whether every size is known.
  bool known() const;

  // The product of the sizes. Throws unless known(), or if the product overflows.
  std::int64_t count() const;

  // This shape with one more dimension in front.
  Shape batched(std::int64_t rows) const;

  // This shape without its first dimension. Requires rank() > 0.
  Shape row() const;

  // For instance "[32,?,3]".
  std::string to_string() const;

  bool operator==(const Shape&) const = default;

 private:
  std::array<std::int64_t, kMaxRank> sizes_{};  // Zero from rank_ on.
  std::size_t rank_ = 0;
};

}  // namespace headrace
#pragma GCC visibility pop
