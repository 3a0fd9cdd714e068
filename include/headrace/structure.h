// The layout of an element, apart from its tensors.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace headrace::internal {
struct Tensors;
}

#pragma GCC visibility push(default)
namespace headrace {

class Structure;

// A pointer to a Structure that keeps it alive.
class StructureRef {
 public:
  StructureRef(const Structure* structure = nullptr);
  StructureRef(const StructureRef& other) : StructureRef(other.structure_) {}
  StructureRef(StructureRef&& other) noexcept
      : structure_(std::exchange(other.structure_, nullptr)) {}
  ~StructureRef();

  StructureRef& operator=(StructureRef other) noexcept {
    std::swap(structure_, other.structure_);
    return *this;
  }

  operator const Structure*() const { return structure_; }
  const Structure* operator->() const { return structure_; }

 private:
  const Structure* structure_;
};

// How the tensors of an element nest in tuples and dicts. Equal structures are one object, so they
// compare by address. A structure lives as long as any element, spec or StructureRef that has it.
// Safe on any thread.
class Structure {
 public:
  enum class Kind : std::uint8_t { kTensor, kTuple, kDict };

  struct Child {
    std::string name;  // Empty in a tuple.
    StructureRef structure{};
    std::size_t offset = 0;  // Of its first tensor among its parent's.
  };

  // The structure of a lone tensor.
  static const Structure& tensor();

  Structure(const Structure&) = delete;
  Structure& operator=(const Structure&) = delete;

  Kind kind() const { return kind_; }
  const std::vector<Child>& children() const { return children_; }
  std::size_t tensor_count() const { return tensor_count_; }

  // A tuple's or a dict's child. Throws if there is none, saying what there is.
  const Child& child(std::size_t index) const;
  const Child& child(std::string_view name) const;

  // How tensor number `index` is reached, as in `0.text`. Empty for a lone tensor.
  std::string path(std::size_t index) const;

  // For instance `({"text": tensor}, tensor)`.
  std::string to_string() const { return labelled(nullptr); }

 private:
  friend struct internal::Tensors;
  template <typename Leaf>
  friend class Nested;

  friend class StructureRef;

  static StructureRef of(Kind kind, std::vector<Child> children);
  void release() const noexcept;

  Structure(Kind kind, std::vector<Child> children);

  // With one of `labels`, if there are any, in place of each tensor.
  std::string labelled(const std::string* labels) const;

  Kind kind_;
  std::vector<Child> children_;
  std::size_t tensor_count_;

  // A program's first structures are kept for good, so that copying an element counts nothing. Only
  // data that keeps bringing new field names gets beyond those.
  bool counted_ = false;
  mutable std::atomic<std::int64_t> references_ = 0;
};

inline StructureRef::StructureRef(const Structure* structure) : structure_(structure) {
  if (structure_ != nullptr && structure_->counted_) ++structure_->references_;
}

inline StructureRef::~StructureRef() {
  if (structure_ != nullptr && structure_->counted_) structure_->release();
}

}  // namespace headrace
#pragma GCC visibility pop
