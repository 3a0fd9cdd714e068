// The types that a tensor's values may have.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#pragma GCC visibility push(default)
namespace headrace {

// The type of a tensor's values. Checkpoints store these numbers, so they never change.
enum class DType : std::uint8_t {
  kBool = 0,
  kInt8 = 1,
  kInt16 = 2,
  kInt32 = 3,
  kInt64 = 4,
  kUInt8 = 5,
  kUInt16 = 6,
  kUInt32 = 7,
  kUInt64 = 8,
  kFloat16 = 9,
  kBFloat16 = 10,
  kFloat32 = 11,
  kFloat64 = 12,
  kBytes = 13,  // Byte strings of any length, read as std::string_view.
  kText = 14,  // The same, of UTF-8. Python gives it as str. Whatever takes either takes the other.
};

// The bits of an IEEE 754 half-precision number.
struct Float16 {
  std::uint16_t bits;
};

// The upper half of the bits of a float.
struct BFloat16 {
  std::uint16_t bits;
};

// NumPy's name for `dtype`, such as "float32". Strings are "bytes" and "str".
std::string_view name_of(DType dtype);

constexpr bool is_string(DType dtype) { return dtype == DType::kBytes || dtype == DType::kText; }

// The size of one value. For strings, that of the std::string_view.
constexpr std::size_t size_of(DType dtype) {
  constexpr std::size_t kSizes[] = {
      1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, sizeof(std::string_view), sizeof(std::string_view)};
  return kSizes[static_cast<std::size_t>(dtype)];
}

// A C++ type that a tensor stores by value.
template <typename T>
concept Number = (std::is_arithmetic_v<T> && sizeof(T) <= 8) || std::same_as<T, Float16> ||
                 std::same_as<T, BFloat16>;

// The dtype whose values are read as T.
template <typename T>
  requires Number<T> || std::same_as<T, std::string_view>
constexpr DType dtype_of() {
  using enum DType;
  if constexpr (std::same_as<T, std::string_view>) {
    return kBytes;
  } else if constexpr (std::same_as<T, bool>) {
    return kBool;
  } else if constexpr (std::is_class_v<T>) {
    return std::same_as<T, Float16> ? kFloat16 : kBFloat16;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? kFloat32 : kFloat64;
  } else if constexpr (std::is_signed_v<T>) {
    return sizeof(T) == 1 ? kInt8 : sizeof(T) == 2 ? kInt16 : sizeof(T) == 4 ? kInt32 : kInt64;
  } else {
    return sizeof(T) == 1 ? kUInt8 : sizeof(T) == 2 ? kUInt16 : sizeof(T) == 4 ? kUInt32 : kUInt64;
  }
}

}  // namespace headrace
#pragma GCC visibility pop
