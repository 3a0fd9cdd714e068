#include "io/columns/values.h"

#include <fast_float/fast_float.h>

#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/tensors.h"
#include "io/records/unpacking/encoding.h"

namespace headrace::internal {
namespace {

template <typename T>
bool parse_integer(std::string_view text, DType dtype, void* out) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() &&
         store_number(value, dtype, out);
}

template <typename T>
bool parse_float(std::string_view text, DType dtype, char decimal, void* out) {
  T value = 0;
  const fast_float::parse_options options(fast_float::chars_format::general, decimal);
  const auto [end, error] =
      fast_float::from_chars_advanced(text.data(), text.data() + text.size(), value, options);
  if (error != std::errc() || end != text.data() + text.size()) return false;
  const bool overflowed = std::isinf(value) && !absl::ascii_isalpha(text.back());
  return !overflowed && store_number(value, dtype, out);
}

}  // namespace

bool parse_number(std::string_view text, DType dtype, char decimal, void* out) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  if (dtype == DType::kBool && equal_but_for_case(text, "true")) text = "1";
  if (dtype == DType::kBool && equal_but_for_case(text, "false")) text = "0";
  // pandas writes whole numbers as 1.0 in a column that has gaps.
  if (const std::size_t last = text.find_last_not_of('0');
      is_integer(dtype) && last < text.size() && text[last] == decimal)
    text = text.substr(0, last);
  if (dtype == DType::kUInt64) return parse_integer<std::uint64_t>(text, dtype, out);
  if (dtype == DType::kBool || is_integer(dtype))
    return parse_integer<std::int64_t>(text, dtype, out);
  return dtype == DType::kFloat64 ? parse_float<double>(text, dtype, decimal, out)
                                  : parse_float<float>(text, dtype, decimal, out);
}

bool was_rounded(std::string_view text, DType dtype, const void* stored) {
  text = trimmed(text);
  text.remove_prefix(std::min(text.find_first_not_of("+-0"), text.size()));
  if (text.size() < 3 || !std::ranges::all_of(text, absl::ascii_isdigit)) return false;
  const double value = visit_number(dtype, [&]<typename T>(T number) {
    std::memcpy(&number, stored, sizeof(number));
    return convert<double>(number);
  });
  return absl::StrFormat("%.0f", std::abs(value)) != text;
}

Tensor fitted(const Tensor& value, DType dtype, std::string_view what) {
  check_on_host(value);
  if (interchangeable(value.dtype(), dtype)) return Tensors::as(dtype, value);
  if (!is_string(value.dtype()) && !is_string(dtype)) {
    const Tensor result = Tensors::allocate({value.shape(), dtype});
    std::byte* out = Tensors::writable(result);
    const bool fits = visit_number(value.dtype(), [&]<typename T>(T /*type*/) {
      return std::ranges::all_of(value.values<T>(), [&](T number) {
        using Plain = std::conditional_t<std::is_class_v<T>, float, T>;
        return store_number(convert<Plain>(number), dtype,
                            std::exchange(out, out + size_of(dtype)));
      });
    });
    if (fits) return result;
  }
  fail(Code::kInvalidArgument, what, " is ", name_of(value.dtype()), ", and does not fit ",
       name_of(dtype));
}

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && absl::ascii_isspace(text.front())) text.remove_prefix(1);
  while (!text.empty() && absl::ascii_isspace(text.back())) text.remove_suffix(1);
  return text;
}

bool equal_but_for_case(std::string_view a, std::string_view b) {
  return absl::EqualsIgnoreCase({a.data(), a.size()}, {b.data(), b.size()});
}

void check_name(std::string_view name) {
  if (is_bulk_utf8(name)) return;
  fail(Code::kInvalidArgument, "the name \"", absl::CEscape(std::string(name.substr(0, 60))),
       "\" is not UTF-8; save the file as that");
}

std::string excerpt(std::string_view text, std::size_t most) {
  std::size_t size = std::min(most, text.size());
  while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80)
    --size;  // Inside a character.
  return absl::StrCat("\"", absl::Utf8SafeCEscape({text.data(), size}),
                      size < text.size() ? "...\"" : "\"");
}

}  // namespace headrace::internal
