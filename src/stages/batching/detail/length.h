// The length of an element, for the stages that count tokens.
#pragma once

#include <cstdint>
#include <string_view>

#include "headrace/element.h"

namespace headrace::internal {

// The tensor at the path `field`, or a lone tensor whatever the path. Throws unless it has a first
// size. `Leaf` is a Tensor or a TensorSpec.
template <typename Leaf>
const Leaf& counted_field(const Nested<Leaf>& element, std::string_view field);

inline std::int64_t length_in(const Element& element, std::string_view field) {
  return counted_field(element, field).shape()[0];
}

}  // namespace headrace::internal
