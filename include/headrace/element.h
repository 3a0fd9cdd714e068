// What a dataset yields: a tensor, or tuples and dicts of tensors.
#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/structure.h"
#include "headrace/tensor.h"

#pragma GCC visibility push(default)
namespace headrace {

template <typename Leaf>
class Nested;

// A part of an Element or a Spec. It refers into the whole, and must not outlive it.
template <typename Leaf>
class Field {
 public:
  // A tuple's or a dict's child. Throws if there is none, saying what there is.
  Field operator[](std::size_t index) const { return at(structure_->child(index)); }
  Field operator[](std::string_view name) const { return at(structure_->child(name)); }

  // Throws if this is a tuple or a dict.
  const Leaf& tensor() const;

  // Short for the same calls on tensor().
  DType dtype() const;
  const Shape& shape() const;
  template <typename T>
  const T* data() const {
    return tensor().template data<T>();
  }
  template <typename T>
  std::span<const T> values() const {
    return tensor().template values<T>();
  }
  template <typename T>
  T item() const {
    return tensor().template item<T>();
  }

  const Structure& structure() const { return *structure_; }
  std::span<const Leaf> tensors() const { return {leaves_, structure_->tensor_count()}; }

 private:
  friend class Nested<Leaf>;

  Field(const Structure& structure, const Leaf* leaves) : structure_(&structure), leaves_(leaves) {}

  Field at(const Structure::Child& child) const {
    return {*child.structure, leaves_ + child.offset};
  }

  const Structure* structure_;
  const Leaf* leaves_;
};

// One leaf, or a tuple or dict of Nested values, stored as a Structure and a flat list.
template <typename Leaf>
class Nested {
 public:
  // The empty tuple.
  Nested() = default;

  // A lone leaf, or anything that makes one, such as a vector or a span.
  template <typename T>
    requires std::constructible_from<Leaf, T> && std::is_class_v<std::remove_cvref_t<T>>
  Nested(T&& leaf) : structure_(&Structure::tensor()) {
    leaves_.emplace_back(std::forward<T>(leaf));
  }

  // A copy of a part of another.
  Nested(Field<Leaf> field)
      : structure_(&field.structure()), leaves_(field.tensors().begin(), field.tensors().end()) {}

  // Throws unless there is one leaf for each tensor of `structure`.
  Nested(const Structure& structure, std::vector<Leaf> leaves);

  static Nested tuple(std::vector<Nested> children);

  // Names are kept in sorted order. Throws if one is repeated.
  static Nested dict(std::vector<std::pair<std::string, Nested>> children);

  Field<Leaf> operator[](std::size_t index) const { return whole()[index]; }
  Field<Leaf> operator[](std::string_view name) const { return whole()[name]; }

  // Throws if this is a tuple or a dict.
  const Leaf& tensor() const { return whole().tensor(); }

  // Short for the same calls on tensor().
  DType dtype() const { return whole().dtype(); }
  const Shape& shape() const { return whole().shape(); }
  template <typename T>
  const T* data() const {
    return whole().template data<T>();
  }
  template <typename T>
  std::span<const T> values() const {
    return whole().template values<T>();
  }
  template <typename T>
  T item() const {
    return whole().template item<T>();
  }

  // A copy of this dict in which `name` is `value`, whether or not it was there.
  Nested with(std::string name, Nested value) const;

  const Structure& structure() const { return leaves_.empty() ? hollow() : *structure_; }

  // Every leaf, depth first.
  std::span<const Leaf> tensors() const { return leaves_; }
  std::span<Leaf> tensors() { return leaves_; }

  // Dtypes and shapes, for instance `{"image": uint8[28,28], "label": int64[]}`.
  std::string to_string() const;

 private:
  friend struct internal::Tensors;

  Field<Leaf> whole() const { return {structure(), leaves_.data()}; }

  // The structure when there are no leaves, which is also the case after a move.
  const Structure& hollow() const;

  StructureRef structure_;
  std::vector<Leaf> leaves_;
};

// What a dataset yields: a tensor, or a tuple or dict of elements.
using Element = Nested<Tensor>;

// What the elements of a dataset have in common.
using Spec = Nested<TensorSpec>;

extern template class Field<Tensor>;
extern template class Field<TensorSpec>;
extern template class Nested<Tensor>;
extern template class Nested<TensorSpec>;

}  // namespace headrace
#pragma GCC visibility pop
