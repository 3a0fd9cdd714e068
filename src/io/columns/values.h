// Turning text and numbers into a column's dtype. Floats may be rounded; any other change of value
// is refused.
#pragma once

#include <cmath>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "core/numbers.h"

namespace headrace::internal {

// These write one value to `out`, or return false.

template <typename From>
bool store_number(From value, DType dtype, void* out) {
  return visit_number(dtype, [&]<typename To>(To /*type*/) {
    const To stored = convert<To>(value);
    std::memcpy(out, &stored, sizeof(stored));
    if constexpr (std::is_integral_v<To>) {
      return static_cast<long double>(stored) == static_cast<long double>(value);
    } else {
      return std::isinf(convert<double>(stored)) == std::isinf(static_cast<double>(value));
    }
  });
}

// The same, but it refuses to round.
template <typename From>
bool store_exactly(From value, DType dtype, void* out) {
  return visit_number(dtype, [&]<typename To>(To /*type*/) {
    const To stored = convert<To>(value);
    std::memcpy(out, &stored, sizeof(stored));
    using Plain = std::conditional_t<std::is_class_v<To>, float, To>;
    return static_cast<long double>(convert<Plain>(stored)) == static_cast<long double>(value);
  });
}

// `text` may have spaces around it. A bool is "true" or "false" in any case, or 0 or 1.
bool parse_number(std::string_view text, DType dtype, char decimal, void* out);

// Whether `text` is a whole number, written as one, and the float at `stored` is another number.
bool was_rounded(std::string_view text, DType dtype, const void* stored);

// `value` as a tensor of `dtype`. Throws if it does not fit, calling it `what`.
Tensor fitted(const Tensor& value, DType dtype, std::string_view what);

std::string_view trimmed(std::string_view text);

// For words such as "true", and the extensions of files. Only the letters of ASCII may differ in
// case.
bool equal_but_for_case(std::string_view a, std::string_view b);

// Throws unless a name from a file is UTF-8.
void check_name(std::string_view name);

// For a message: in quotation marks, escaped, and cut short if it is long.
std::string excerpt(std::string_view text, std::size_t most = 60);

// The same for a name, which the user may have to type.
inline std::string quoted_name(std::string_view name) { return excerpt(name, 1000); }

}  // namespace headrace::internal
