// An npy file is a mark, two bytes of version, the length of a header in two bytes (or from version
// 2 in four), the header, and the values. The header is a Python dict, such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
#include "io/arrays/npy_array.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/tensors.h"
#include "io/columns/values.h"
#include "io/records/input.h"
#include "io/records/unpacking/archive.h"
#include "storage/file.h"

namespace headrace::internal {
namespace {

[[noreturn]] void fail_damaged() {
  fail(Code::kDataLoss, "the npy header is damaged or cut short");
}

// The header from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) fail_damaged();
  return trimmed(header.substr(colon + 1));
}

Shape parse_shape(std::string_view text) {
  if (!text.starts_with('(') || text.find(')') == std::string_view::npos) fail_damaged();
  std::vector<std::int64_t> sizes;
  const std::string list(text.substr(1, text.find(')') - 1));
  // Python 2 ends long integers with an L.
  for (const auto size : absl::StrSplit(list, absl::ByAnyChar(", L"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(size, &sizes.emplace_back()) || sizes.back() < 0) fail_damaged();
  }
  return Shape(sizes);
}

// `text` starts as '<f4' does.
DType parse_dtype(std::string_view text) {
  using enum DType;
  constexpr std::pair<std::string_view, DType> kCodes[] = {
      {"b1", kBool},   {"i1", kInt8},    {"i2", kInt16},   {"i4", kInt32},
      {"i8", kInt64},  {"u1", kUInt8},   {"u2", kUInt16},  {"u4", kUInt32},
      {"u8", kUInt64}, {"f2", kFloat16}, {"f4", kFloat32}, {"f8", kFloat64}};
  if (text.size() < 5) fail_damaged();
  if (text.starts_with('['))
    fail(Code::kInvalidArgument,
         "the array has named fields; save each as an array of an npz file");
  const std::string_view type = text.substr(1, text.find(text[0], 1) - 1);
  for (const auto& [code, dtype] : kCodes) {
    if (type.size() == 3 && type.ends_with(code)) return dtype;
  }
  fail(Code::kInvalidArgument, "the array is of type ", excerpt(type),
       ", but only bools, integers and real numbers can be read");
}

}  // namespace

void StoredArray::copy_row(std::int64_t index, std::byte* out) const {
  const std::byte* first = Tensors::writable(bytes) + index * stride;
  const std::size_t size = size_of(row.dtype);
  const std::span values(out, array_bytes(row));
  if (!column_major) std::copy_n(first, values.size(), out);
  for (std::size_t i = 0; column_major && i < values.size() / size; ++i) {
    std::size_t place = 0;  // The indices of value `i`, with the first one running fastest.
    for (std::size_t axis = row.shape.rank(), rest = i; axis-- > 0; rest /= row.shape[axis]) {
      place = place * row.shape[axis] + rest % row.shape[axis];
    }
    std::copy_n(first + place * rows * size, size, out + i * size);
  }
  convert(values);
}

void StoredArray::convert(std::span<std::byte> values) const {
  const std::size_t size = size_of(row.dtype);
  for (std::size_t at = 0; big_endian && at < values.size(); at += size)
    std::ranges::reverse(values.subspan(at, size));
  if (row.dtype != DType::kBool) return;
  for (std::byte& flag : values) flag = std::byte{flag != std::byte{}};
}

bool starts_npy(std::string_view head) { return head.starts_with("\x93NUMPY"); }

std::vector<std::string> arrays_in_npz(const Tensor& contents) {
  std::vector<std::string> names;
  Archive archive(Archive::Kind::kZip, text_of(contents));
  while (const std::optional<Archive::Member> member = archive.next())
    names.emplace_back(absl::StripSuffix(member->name, ".npy"));
  if (names.empty()) fail(Code::kInvalidArgument, "the file has no arrays");
  return names;
}

StoredArray parse_npy(const Tensor& contents) {
  const std::string_view text = text_of(contents);
  if (!starts_npy(text)) fail(Code::kDataLoss, "this is not an npy or npz file");
  if (text.size() < 12) fail_damaged();
  const std::size_t start = text[6] == 1 ? 10 : 12;
  std::uint32_t length = 0;
  std::memcpy(&length, text.data() + 8, start - 8);
  if (length > text.size() - start) fail_damaged();
  const std::string_view header = text.substr(start, length);
  const std::string_view type = value_of(header, "descr");
  const TensorSpec spec{parse_shape(value_of(header, "shape")), parse_dtype(type)};

  const std::int64_t size = std::ssize(text.substr(start + length));
  const std::int64_t promised =
      saturating_multiply(spec.shape.count(), static_cast<std::int64_t>(size_of(spec.dtype)));
  if (size != promised) {
    fail(Code::kDataLoss, "the header promises ", spec.to_string(), ", which is ", promised,
         " bytes, but ", size, " follow");
  }
  const bool scalar = spec.shape.rank() == 0;
  StoredArray array{.bytes = Tensors::rows(contents, std::ssize(text) - size, size),
                    .row = {scalar ? Shape() : spec.shape.row(), spec.dtype},
                    .rows = scalar ? 1 : spec.shape[0],
                    .big_endian = type[1] == '>',
                    .column_major = value_of(header, "fortran_order").starts_with("True")};
  array.stride = array.column_major ? size_of(spec.dtype) : array_bytes(array.row);
  return array;
}

}  // namespace headrace::internal
