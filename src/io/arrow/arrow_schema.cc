#include "io/arrow/arrow_schema.h"

#include <simdjson.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "io/columns/values.h"

namespace headrace::internal {
namespace {

using Kind = ArrowStep::Kind;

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

// `sizes` is a precision, a scale and perhaps a number of bits.
std::optional<ArrowStep> decimal_step(std::string_view sizes) {
  const std::vector<std::string> parts = absl::StrSplit(std::string(sizes) + ",128", ',');
  int scale = 0;
  int bits = 0;
  if (parts.size() < 3 || !absl::SimpleAtoi(parts[1], &scale) ||
      !absl::SimpleAtoi(parts[2], &bits) || bits < 32 || bits > 256)
    return std::nullopt;
  return ArrowStep{.kind = Kind::kDecimals,
                   .number = bits / 8,
                   .dtype = scale == 0 ? DType::kInt64 : DType::kFloat64,
                   .scale = scale};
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
  if (format.starts_with("d:")) return decimal_step(format.substr(2));
  std::int64_t size = 0;
  if (!absl::SimpleAtoi(std::string(format.substr(format.find(':') + 1)), &size))
    return std::nullopt;
  if (format.starts_with("w:")) return ArrowStep{Kind::kFixedStrings, size};
  if (format.starts_with("+w:"))
    return ArrowStep{.kind = Kind::kFixedList, .number = size, .axes = {size}};
  return std::nullopt;
}

// Metadata is a count, and then keys and values, each after its length. All are 32-bit.
std::optional<std::string_view> metadata_of(const ArrowSchema& schema, std::string_view key) {
  const char* at = schema.metadata;
  const auto number = [&] {
    std::int32_t value = 0;
    std::memcpy(&value, std::exchange(at, at + sizeof(value)), sizeof(value));
    return value;
  };
  const auto text = [&] {
    const std::size_t size = number();
    return std::string_view(std::exchange(at, at + size), size);
  };
  for (std::int32_t left = at != nullptr ? number() : 0; left > 0; --left) {
    const bool found = text() == key;
    if (const std::string_view value = text(); found) return value;
  }
  return std::nullopt;
}

std::vector<std::int64_t> json_numbers(std::string_view object, const char* key) {
  simdjson::dom::parser parser;
  simdjson::dom::array array;
  std::vector<std::int64_t> numbers;
  if (parser.parse(object.data(), object.size())[key].get(array) != simdjson::SUCCESS)
    return numbers;
  for (const simdjson::dom::element number : array)
    numbers.push_back(number.is_int64() ? std::int64_t(number) : 0);
  return numbers;
}

// The way down to one or more columns.
struct Branch : ArrowColumn {
  std::vector<std::int64_t> sizes{};
  std::vector<std::int64_t> flat_sizes{};  // With one for each tensor.
  bool of_hugging_face = false;
};

void enter_list(const ArrowSchema& schema, Branch& branch) {
  ArrowStep& step = branch.route.back();
  branch.flat_sizes.push_back(step.kind == Kind::kList ? kUnknown : step.number);
  if (step.kind == Kind::kList) return branch.sizes.push_back(kUnknown);
  if (metadata_of(schema, "ARROW:extension:name") == "arrow.fixed_shape_tensor") {
    const std::string_view details = metadata_of(schema, "ARROW:extension:metadata").value_or("");
    if (const Shape shape(json_numbers(details, "shape")); shape.count() == step.number)
      step.axes = shape;
    if (!std::ranges::is_sorted(json_numbers(details, "permutation")))
      branch.column.problem =
          "is a tensor that is stored transposed; make it from a copy of the array in row-major "
          "order";
  }
  branch.sizes.insert(branch.sizes.end(), step.axes.begin(), step.axes.end());
}

std::string_view name_in(const ArrowSchema& schema) {
  return schema.name != nullptr ? schema.name : "";
}

ArrowStep step_to_field(const ArrowSchema& parent, std::int64_t index, bool of_hugging_face) {
  ArrowStep step{.kind = Kind::kStruct, .number = index, .children = parent.n_children};
  if (!of_hugging_face || parent.n_children != 2) return step;
  const auto strings = [&](int child, std::string_view name) {
    const std::optional<ArrowStep> found = step_of(*parent.children[child]);
    return name_in(*parent.children[child]) == name && found && found->kind == Kind::kStrings
               ? found
               : std::nullopt;
  };
  if (const auto path = strings(1, "path"); path && strings(0, "bytes")) {
    step.kind = index == 0 ? Kind::kFileBytes : Kind::kFilePath;
    step.dtype = path->dtype;
  }
  return step;
}

DType dtype_of(const ArrowStep& last, std::string_view format) {
  if (last.kind == Kind::kNumbers || last.kind == Kind::kDecimals) return last.dtype;
  if (last.kind == Kind::kBools) return DType::kBool;
  return format == "u" || format == "U" || format == "vu" ? DType::kText : DType::kBytes;
}

void list_columns(const ArrowSchema& schema, Branch branch, std::vector<ArrowColumn>& out) {
  if (std::string_view(schema.format) == "+s") {
    for (std::int64_t i = 0; i < schema.n_children; ++i) {
      Branch inner = branch;
      inner.column.path.emplace_back(name_in(*schema.children[i]));
      inner.route.push_back(step_to_field(schema, i, branch.of_hugging_face));
      list_columns(*schema.children[i], std::move(inner), out);
    }
    return;
  }
  Column& column = branch.column;
  if (const std::optional<ArrowStep> step = step_of(schema)) {
    branch.route.emplace_back(*step).children = schema.n_children;
    if (step->kind == Kind::kDictionary)
      return list_columns(*schema.dictionary, std::move(branch), out);
    if (step->kind == Kind::kList || step->kind == Kind::kFixedList) {
      enter_list(schema, branch);
      return list_columns(*schema.children[0], std::move(branch), out);
    }
    column.shape = Shape(branch.sizes);
    if (step->kind != Kind::kNulls && column.problem.empty()) {
      column.dtype = dtype_of(*step, schema.format);
      column.inferred = false;
      column.format1_spec = {Shape(branch.flat_sizes), *column.dtype};
    }
  } else {
    column.problem = "has the Arrow type " + excerpt(schema.format) +
                     ", which no tensor can hold; cast it, or leave it out of columns";
  }
  out.push_back({std::move(column), std::move(branch.route)});
}

}  // namespace

std::vector<ArrowColumn> columns_in(const ArrowSchema& schema) {
  Branch root{};
  root.of_hugging_face = metadata_of(schema, "huggingface").has_value();
  std::vector<ArrowColumn> columns;
  list_columns(schema, std::move(root), columns);
  return columns;
}

}  // namespace headrace::internal
