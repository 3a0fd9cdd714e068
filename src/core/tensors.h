// The library's own helpers for tensors and elements.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "core/numbers.h"
#include "headrace/element.h"
#include "headrace/tensor.h"

namespace headrace::internal {

// What the library may do to tensors and their nests, and its users may not.
struct Tensors {
  // A tensor whose values are at `data`, which `buffer` keeps alive.
  static Tensor view(const TensorSpec& spec, BufferRef buffer, const void* data) {
    Tensor tensor;
    tensor.spec_ = spec;
    tensor.buffer_ = std::move(buffer);
    tensor.data_ = data;
    return tensor;
  }

  // An unfilled tensor, inline if it is a scalar, and from the PoolScope's pool if it is large.
  static Tensor allocate(const TensorSpec& spec) { return Tensor::allocate(spec); }

  // Rows [first, first + count) of `tensor`, which has them, sharing the values.
  static Tensor rows(const Tensor& tensor, std::int64_t first, std::int64_t count);

  // One string, `text`, which lies in `owner`'s memory.
  static Tensor bytes(std::string_view text, const Tensor& owner, DType dtype = DType::kBytes);

  // The strings of `tensor` as bytes or as text, with no copy and no check.
  static Tensor as(DType dtype, Tensor tensor) {
    tensor.spec_.dtype = dtype;
    return tensor;
  }

  // Copies `strings`, of which there are spec.shape.count(), into a tensor.
  static Tensor copy_strings(const TensorSpec& spec, std::span<const std::string_view> strings);

  // The same with no copy, for strings that lie in the memory of `owners`.
  static Tensor share_strings(const TensorSpec& spec, std::vector<std::string_view> strings,
                              std::vector<Tensor> owners);

  static const BufferRef& buffer(const Tensor& tensor) { return tensor.buffer_; }

  // For filling a tensor that nobody else can see yet.
  static std::byte* writable(const Tensor& tensor) {
    return static_cast<std::byte*>(const_cast<void*>(tensor.raw_data()));
  }

  // The tuple or dict with these children, whose offsets it works out. A dict's names must ascend.
  static StructureRef structure(Structure::Kind kind, std::vector<Structure::Child> children) {
    return Structure::of(kind, std::move(children));
  }

  // Gives `nest` that structure, keeping its storage, and returns the leaves to assign.
  template <typename Leaf>
  static std::span<Leaf> reset(Nested<Leaf>& nest, const Structure& structure) {
    if (nest.structure_ != &structure) nest.structure_ = &structure;
    nest.leaves_.resize(structure.tensor_count());
    return nest.leaves_;
  }

  // Makes it the empty tuple, keeping its storage.
  static void clear(Element& element) {
    element.structure_ = nullptr;
    element.leaves_.clear();
  }
};

// The size of the array of values, without what byte strings point to.
inline std::size_t array_bytes(const TensorSpec& spec) {
  return static_cast<std::size_t>(spec.shape.count()) * size_of(spec.dtype);
}

// Whether `row` describes one row of `batch`.
inline bool is_row_of(const TensorSpec& row, const TensorSpec& batch) {
  return interchangeable(row.dtype, batch.dtype) && row.shape.rank() + 1 == batch.shape.rank() &&
         std::equal(row.shape.begin(), row.shape.end(), batch.shape.begin() + 1);
}

// What `shape` becomes under Tensor::reshape(sizes). Either may have unknown sizes.
Shape reshaped(const Shape& shape, std::span<const std::int64_t> sizes);

// Replaces each array of strings, which only points into other memory, with a copy.
void own_strings(std::span<Tensor> tensors);

// `spec` as a checkpoint knows it. Text counts as bytes there, since either stands for the other.
std::string identity_of(Spec spec);

// Whether every size is known.
inline bool is_complete(const Spec& spec) {
  return std::ranges::all_of(spec.tensors(), &Shape::known, &TensorSpec::shape);
}
inline bool is_complete(const std::optional<Spec>& spec) { return spec && is_complete(*spec); }

std::size_t nbytes(const Element& element);

Spec spec_of(const Element& element);

// `field "image"`, or `the value` for a lone tensor.
std::string field_name(const Structure& structure, std::size_t index);

// Throws unless `spec` accepts `element`, naming the field that differs.
void check_signature(const Spec& spec, const Element& element);

// Throws unless every tensor is in host memory.
void check_on_host(const Element& element);

}  // namespace headrace::internal
