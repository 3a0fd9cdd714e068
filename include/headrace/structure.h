#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::internal {
struct Tensors;
}

#pragma GCC visibility push(default)
namespace headrace {

// How the tensors of an element nest in tuples and dicts. Equal structures are one object, which
// lives as long as the process, so they compare by address. Safe on any thread.
class Structure {
 public:
  enum class Kind : std::uint8_t { kTensor, kTuple, kDict };

  struct Child {
    std::string name;  // Empty in a tuple.
    const Structure* structure = nullptr;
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

  static const Structure& of(Kind kind, std::vector<Child> children);

  Structure(Kind kind, std::vector<Child> children);

  // With one of `labels`, if there are any, in place of each tensor.
  std::string labelled(const std::string* labels) const;

  Kind kind_;
  std::vector<Child> children_;
  std::size_t tensor_count_;
};

}  // namespace headrace
#pragma GCC visibility pop
