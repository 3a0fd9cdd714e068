#include "io/arrow.h"

#include <cstring>

#include "absl/strings/numbers.h"
#include "core/tensors.h"
#include "io/nested_values.h"
#include "io/values.h"

namespace headrace::internal {
namespace {

using Kind = ArrowStep::Kind;
using Route = std::vector<ArrowStep>;

// Dates and times are the integers that they are stored as.
std::optional<DType> numbers_of(std::string_view format) {
  using enum DType;
  constexpr std::string_view kLetters = "csilCSILefg";
  constexpr DType kTypes[] = {kInt8,   kInt16,  kInt32,   kInt64,   kUInt8,  kUInt16,
                              kUInt32, kUInt64, kFloat16, kFloat32, kFloat64};
  if (format.size() == 1 && kLetters.find(format) != std::string_view::npos)
    return kTypes[kLetters.find(format)];
  if (format == "tdD" || format == "tts" || format == "ttm") return kInt32;
  if (format.starts_with('t') && !format.starts_with("ti")) return kInt64;
  return std::nullopt;
}

// Nothing for a struct, or for what cannot be read.
std::optional<ArrowStep> step_of(const ArrowSchema& schema) {
  const std::string_view format = schema.format;
  if (const auto dtype = numbers_of(format)) {
    return ArrowStep{schema.dictionary != nullptr ? Kind::kDictionary : Kind::kNumbers, 0, *dtype};
  }
  if (format == "n") return ArrowStep{Kind::kNulls};
  if (format == "b") return ArrowStep{Kind::kBools};
  if (format == "u" || format == "z") return ArrowStep{Kind::kStrings, 0, DType::kInt32};
  if (format == "U" || format == "Z") return ArrowStep{Kind::kStrings, 0, DType::kInt64};
  if (format == "vu" || format == "vz") return ArrowStep{Kind::kViews};
  if (format == "+l" || format == "+m") return ArrowStep{Kind::kList, 0, DType::kInt32};
  if (format == "+L") return ArrowStep{Kind::kList, 0, DType::kInt64};
  std::int64_t size = 0;
  if (!absl::SimpleAtoi(std::string(format.substr(format.find(':') + 1)), &size))
    return std::nullopt;
  if (format.starts_with("w:")) return ArrowStep{Kind::kFixedStrings, size};
  if (format.starts_with("+w:")) return ArrowStep{Kind::kFixedList, size};
  return std::nullopt;
}

// A column, or the way to several.
struct Branch {
  Column column;
  std::vector<std::int64_t> sizes;
  Route route;
};

void list_columns(const ArrowSchema& schema, Branch branch, std::vector<Branch>& out) {
  if (std::string_view(schema.format) == "+s") {
    for (std::int64_t i = 0; i < schema.n_children; ++i) {
      const ArrowSchema& child = *schema.children[i];
      Branch inner = branch;
      inner.column.path.emplace_back(child.name != nullptr ? child.name : "");
      inner.route.push_back({Kind::kStruct, i});
      list_columns(child, std::move(inner), out);
    }
    return;
  }
  if (const std::optional<ArrowStep> step = step_of(schema)) {
    branch.route.push_back(*step);
    if (step->kind == Kind::kDictionary)
      return list_columns(*schema.dictionary, std::move(branch), out);
    if (step->kind == Kind::kList || step->kind == Kind::kFixedList) {
      branch.sizes.push_back(step->kind == Kind::kList ? kUnknown : step->number);
      return list_columns(*schema.children[0], std::move(branch), out);
    }
    branch.column.shape = Shape(branch.sizes);
    branch.column.inferred = step->kind == Kind::kNulls;
    if (step->kind != Kind::kNulls) {
      branch.column.dtype = step->kind == Kind::kNumbers ? step->dtype
                            : step->kind == Kind::kBools ? DType::kBool
                                                         : DType::kBytes;
    }
  } else {
    branch.column.problem = "has the Arrow type " + excerpt(schema.format) +
                            ", which no tensor can hold; cast it, or leave it out of columns";
  }
  out.push_back(std::move(branch));
}

// Buffers need not be aligned.
template <typename T>
T load(const void* buffer, std::int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(buffer) + index * sizeof(T), sizeof(T));
  return value;
}

std::int64_t integer_at(const void* buffer, DType dtype, std::int64_t index) {
  return visit_number(
      dtype, [&]<typename T>(T /*type*/) { return convert<std::int64_t>(load<T>(buffer, index)); });
}

bool bit_at(const void* buffer, std::int64_t index) {
  return (load<std::uint8_t>(buffer, index / 8) >> index % 8 & 1) != 0;
}

// A view is a length, and then up to 12 bytes, or else a prefix, a buffer's number and an offset.
std::string_view viewed_string(const ArrowArray& array, std::int64_t index) {
  const char* view = static_cast<const char*>(array.buffers[1]) + 16 * index;
  const std::size_t size = load<std::uint32_t>(view, 0);
  if (size <= 12) return {view + 4, size};
  return {static_cast<const char*>(array.buffers[2 + load<std::int32_t>(view, 2)]) +
              load<std::int32_t>(view, 3),
          size};
}

// Adds the values [first, first + count) of `array`. `axis` counts the lists around them.
void collect(const ArrowStep* step, const ArrowArray& array, std::int64_t first, std::int64_t count,
             std::size_t axis, NestedValues& out) {
  const bool all_null = step->kind == Kind::kNulls;
  const void* validity = all_null || array.null_count == 0 ? nullptr : array.buffers[0];
  const auto bytes = [&](int buffer, std::int64_t offset) {
    return static_cast<const char*>(array.buffers[buffer]) + offset;
  };
  const auto integer = [&](std::int64_t index) {
    return integer_at(array.buffers[1], step->dtype, index);
  };
  const auto add_numbers = [&](std::int64_t index, std::int64_t many) {
    const auto size = static_cast<std::int64_t>(size_of(step->dtype));
    std::copy_n(bytes(1, index * size), many * size, static_cast<char*>(out.add_numbers(many)));
  };
  const auto add_list = [&](std::int64_t start, std::int64_t size) {
    out.add_list(axis, size);
    if (size > 0) collect(step + 1, *array.children[0], start, size, axis + 1, out);
  };
  first += array.offset;
  if (step->kind == Kind::kNumbers && validity == nullptr) return add_numbers(first, count);
  for (std::int64_t i = first; i < first + count; ++i) {
    // clang-format off
    switch (validity == nullptr || bit_at(validity, i) ? step->kind : Kind::kNulls) {
      case Kind::kStruct: collect(step + 1, *array.children[step->number], i, 1, axis, out); break;
      case Kind::kList: add_list(integer(i), integer(i + 1) - integer(i)); break;
      case Kind::kFixedList: add_list(i * step->number, step->number); break;
      case Kind::kDictionary: collect(step + 1, *array.dictionary, integer(i), 1, axis, out); break;
      case Kind::kNumbers: add_numbers(i, 1); break;
      case Kind::kBools: *static_cast<bool*>(out.add_numbers(1)) = bit_at(bytes(1, 0), i); break;
      case Kind::kStrings: out.add_string({bytes(2, integer(i)), bytes(2, integer(i + 1))}); break;
      case Kind::kViews: out.add_string(viewed_string(array, i)); break;
      case Kind::kFixedStrings:
        out.add_string({bytes(1, i * step->number), bytes(1, (i + 1) * step->number)});
        break;
      case Kind::kNulls: out.add_missing(axis); break;
    }
    // clang-format on
  }
}

}  // namespace

ArrowColumns::ArrowColumns(const ArrowSchema& schema, const std::vector<std::string>& wanted,
                           const io::Defaults& defaults) {
  std::vector<Branch> branches;
  list_columns(schema, {}, branches);
  if (branches.empty()) fail(Code::kInvalidArgument, "the table has no columns");
  std::vector<Column> found;
  for (Branch& branch : branches) {
    found.push_back(std::move(branch.column));
    routes_.push_back(std::move(branch.route));
  }
  columns_ = choose_columns(std::move(found), wanted, {}, defaults);
  spec_ = spec_of(columns_);
}

void ArrowColumns::read(const ArrowArray& batch, std::int64_t row, BlockPool& memory,
                        Element& out) const {
  thread_local NestedValues values;  // Kept for its storage.
  std::ranges::transform(columns_, Tensors::reset(out, spec_.structure()).begin(),
                         [&](const Column& column) {
                           values.start(column);
                           collect(routes_[column.source].data(), batch, row, 1, 0, values);
                           return values.tensor(memory);
                         });
}

}  // namespace headrace::internal
