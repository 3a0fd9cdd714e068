// Stacking rows of different shapes.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/memory/block_pool.h"
#include "headrace/options.h"
#include "runtime/item.h"
#include "runtime/node.h"

namespace headrace::internal {

inline constexpr char kLabels[] = "labels";
inline constexpr std::int64_t kIgnoredLabel = -100;  // What PyTorch's cross-entropy leaves out.

// Pads as PaddedBatchOptions says. Immutable and thread-safe.
class Padding {
 public:
  // `known` is the rows' spec, if there is one. Throws if the options do not fit it.
  // With `masks_labels`, integers called "labels" get kIgnoredLabel unless they are named.
  Padding(PaddedBatchOptions options, std::optional<Spec> known, bool masks_labels = false);

  // Adds all that affects the output to the identity of `node`.
  void describe(Node& node) const;

  // What a row is after padding, with its lengths, if the spec is known.
  std::optional<Spec> padded_spec() const;

  // What the length of each field is padded to, and the length that the user gave each row.
  struct Boundary {
    std::int64_t size;
    std::span<const std::int64_t> lengths;
  };

  // Other sizes that may vary are padded to the rows' largest.
  void stack(std::span<const Item> rows, const std::optional<Boundary>& boundary, BlockPool& memory,
             Element& batch) const;

 private:
  std::string identity(bool narrow_floats) const;

  // The sizes asked for in each field of `spec`, which may be kUnknown.
  Spec targets(const Spec& spec) const;
  Tensor value_for(const Spec& spec, std::size_t index) const;

  // Adds to `whole` a field for each of the lengths: `length(index)` of that field of `spec`.
  template <typename Leaf>
  void add_lengths(const Spec& spec, Nested<Leaf>& whole, const auto& length) const;

  PaddedBatchOptions options_;
  std::optional<Spec> known_;
  bool masks_labels_;
};

// The scalar `value` as a `dtype`. Throws unless it fits, calling it `what`.
Tensor scalar_as(DType dtype, const Tensor& value, std::string_view what);

// Sets every value of `tensor`, which nobody else can see yet, to the number `value`.
void fill(const Tensor& tensor, const Tensor& value);

}  // namespace headrace::internal
