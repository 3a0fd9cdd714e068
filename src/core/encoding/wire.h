// Numbers, strings and elements as bytes that can be stored. The encodings never change.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "headrace/element.h"

namespace headrace::internal {

class WireWriter {
 public:
  // Eight bytes, least significant first.
  void number(std::uint64_t value);

  // Seven bits in each byte, least significant first. All bytes but the last have the top bit set.
  void short_number(std::uint64_t value);

  // The length, then the bytes.
  void string(std::string_view text);

  // The structure, depth first, then each tensor's dtype, shape and values.
  void element(const Element& element);

  // Only the values, for a reader that knows the rest. The lengths of strings are short numbers.
  void values_of(const Element& element);

  // The same as element() for a setting that a checkpoint must match, in which text counts as
  // bytes.
  void setting(Element element);

  std::string& bytes() { return bytes_; }

 private:
  void structure(const Structure& structure);

  std::string bytes_;
};

// Reads what a WireWriter wrote, from bytes that may be anything. It throws if they make no sense,
// and never allocates much more than their length.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  std::uint64_t number();

  std::uint64_t short_number();

  // A number that must not exceed `most`.
  std::uint64_t number(std::uint64_t most);

  // The length of a list, each of whose entries takes at least eight bytes.
  std::size_t count() { return number(rest_.size() / 8); }

  std::string_view string() { return take(number()); }
  Element element();

  // What values_of() wrote for an element with the structure, dtypes and shapes of `model`.
  Element values_like(const Element& model);

  bool at_end() const { return rest_.empty(); }

  // Throws unless the bytes are `sound`.
  static void expect(bool sound);

 private:
  std::string_view take(std::uint64_t size);
  StructureRef structure(int depth);
  Tensor tensor();
  Tensor values(const TensorSpec& spec, bool short_lengths);

  std::string_view rest_;
};

}  // namespace headrace::internal
