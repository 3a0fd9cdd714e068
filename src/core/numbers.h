// Conversions between the number types, with results that do not depend on the processor.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/errors.h"
#include "headrace/tensor.h"

namespace headrace::internal {

inline float widen(BFloat16 value) { return std::bit_cast<float>(std::uint32_t{value.bits} << 16); }

inline float widen(Float16 value) {
  const std::uint32_t sign = (value.bits & 0x8000U) << 16;
  const std::uint32_t rest = (value.bits & 0x7FFFU) << 13;
  if (rest >= 0x0F800000) return std::bit_cast<float>(sign | 0x7F800000 | rest);  // Not finite.
  if (rest >= 0x00800000) return std::bit_cast<float>(sign | (rest + (112U << 23)));
  return std::copysign(static_cast<float>(rest) * 0x1p-37F, std::bit_cast<float>(sign));
}

// Both round to the nearest, and ties to even.

inline BFloat16 to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t rounded =
      std::isnan(value) ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1);
  return {static_cast<std::uint16_t>(rounded >> 16)};
}

inline Float16 to_float16(float value) {
  const float size = std::fabs(value);
  const auto bits = std::bit_cast<std::uint32_t>(size);
  std::uint32_t half = 0;
  if (std::isnan(size)) {
    half = 0x7E00;
  } else if (size >= 65520.0F) {
    half = 0x7C00;
  } else if (size >= 0x1p-14F) {
    half = (bits - (112U << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
  } else {
    // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding.
    half = std::bit_cast<std::uint32_t>(size + 0.5F) & 0x7FF;
  }
  return {static_cast<std::uint16_t>(half | (std::signbit(value) ? 0x8000 : 0))};
}

// Converts as ops::cast documents.
template <Number To, Number From>
To convert(From value) {
  if constexpr (std::is_class_v<From>) {
    return convert<To>(widen(value));
  } else if constexpr (std::is_same_v<To, Float16>) {
    return to_float16(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return to_bfloat16(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != From{};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

// Throws unless `name` is name_of() some dtype.
DType dtype_named(std::string_view name);

// Whether a value of either dtype may stand for one of the other.
inline bool interchangeable(DType a, DType b) { return a == b || (is_string(a) && is_string(b)); }

inline bool is_integer(DType dtype) { return dtype >= DType::kInt8 && dtype <= DType::kUInt64; }
inline bool is_float(DType dtype) { return dtype >= DType::kFloat16 && dtype <= DType::kFloat64; }

// Returns `visitor(T{})` for the C++ type T of `dtype`. Throws for byte strings.
template <typename Visitor>
decltype(auto) visit_number(DType dtype, Visitor&& visitor) {
  // clang-format off
  switch (dtype) {
    case DType::kBool: return visitor(bool{});
    case DType::kInt8: return visitor(std::int8_t{});
    case DType::kInt16: return visitor(std::int16_t{});
    case DType::kInt32: return visitor(std::int32_t{});
    case DType::kInt64: return visitor(std::int64_t{});
    case DType::kUInt8: return visitor(std::uint8_t{});
    case DType::kUInt16: return visitor(std::uint16_t{});
    case DType::kUInt32: return visitor(std::uint32_t{});
    case DType::kUInt64: return visitor(std::uint64_t{});
    case DType::kFloat16: return visitor(Float16{});
    case DType::kBFloat16: return visitor(BFloat16{});
    case DType::kFloat32: return visitor(float{});
    case DType::kFloat64: return visitor(double{});
    case DType::kBytes: case DType::kText: break;
  }
  // clang-format on
  fail(Code::kInvalidArgument, "expected numbers, but got byte strings");
}

// The one value of `scalar`, converted.
template <Number To>
To number_in(const Tensor& scalar) {
  return visit_number(scalar.dtype(), [&]<typename T>(T) { return convert<To>(scalar.item<T>()); });
}

}  // namespace headrace::internal
