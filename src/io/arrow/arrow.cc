#include "io/arrow/arrow.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <tuple>

#include "core/tensors.h"
#include "io/arrow/arrow_schema.h"
#include "io/columns/nested_values.h"
#include "io/columns/values.h"
#include "storage/file.h"

namespace headrace::internal {
namespace {

using Kind = ArrowStep::Kind;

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

bool is_null(const ArrowArray& array, std::int64_t index) {
  return array.null_count != 0 && array.buffers[0] != nullptr &&
         !bit_at(array.buffers[0], array.offset + index);
}

// The digits of a little-endian integer in two's complement.
std::string digits_of(std::string_view bytes) {
  const bool negative = (bytes.back() & 0x80) != 0;
  std::vector<std::uint8_t> rest(bytes.rbegin(), bytes.rend());
  if (negative) {
    for (std::uint8_t& byte : rest) byte = ~byte;
    for (auto byte = rest.rbegin(); byte != rest.rend() && ++*byte == 0;) ++byte;
  }
  std::string digits;
  do {
    int carry = 0;
    for (std::uint8_t& byte : rest) {
      carry = carry * 256 + byte;
      byte = carry / 10;
      carry %= 10;
    }
    digits += static_cast<char>('0' + carry);
  } while (std::ranges::count(rest, 0) < std::ssize(rest));
  if (negative) digits += '-';
  return {digits.rbegin(), digits.rend()};
}

// The nearest float64 or, with no places after the point, the int64.
void add_decimal(const ArrowStep& step, std::string_view bytes, NestedValues& out) {
  constexpr std::int64_t kExactPowers = 22;
  void* number = out.add_numbers(1);
  // Two doubles that are exact divide to the nearest one, and that covers nearly every decimal.
  const std::int64_t low =
      integer_at(bytes.data(), bytes.size() == 4 ? DType::kInt32 : DType::kInt64, 0);
  const bool is_small =
      bytes.find_first_not_of(low < 0 ? '\xFF' : '\0', 6) == std::string_view::npos;
  if (is_small && step.scale >= 0 && step.scale <= kExactPowers) {
    store_number(static_cast<double>(low) / std::pow(10.0, step.scale), step.dtype, number);
    return;
  }
  const std::string digits = digits_of(bytes);
  const std::string text = step.scale == 0 ? digits : absl::StrCat(digits, "e", -step.scale);
  std::string whole;  // The digits before the point, if there are none after it.
  if (step.scale < 0) whole = digits + std::string(-step.scale, '0');
  if (step.scale > 0 && digits.ends_with(std::string(step.scale, '0')))
    whole = digits.substr(0, digits.size() - step.scale);
  if (parse_number(text, step.dtype, '.', number) &&
      (whole.empty() || !was_rounded(whole, step.dtype, number)))
    return;
  fail(Code::kInvalidArgument, "column ", quoted_name(out.column().name()), " has ", text,
       ", which ", name_of(step.dtype), " cannot hold exactly; cast it to a string or a float");
}

// Hugging Face keeps a file's bytes, or its path, or both. Returns whether this field of row
// `index` was null, and has been filled in.
bool add_missing_part_of_file(const ArrowStep& step, const ArrowArray& file, std::int64_t index,
                              NestedValues& out) {
  const ArrowArray& paths = *file.children[1];
  if (!is_null(*file.children[step.number], index) || out.column().fallback) return false;
  if (step.kind == Kind::kFilePath) {
    out.add_string("");
    return true;
  }
  if (paths.n_buffers != 3 || is_null(paths, index)) return false;
  const auto place = [&](std::int64_t i) {
    return static_cast<const char*>(paths.buffers[2]) +
           integer_at(paths.buffers[1], step.dtype, paths.offset + i);
  };
  const std::string path(place(index), place(index + 1));
  in_file({}, path, [&] {
    const File source(path);
    std::string bytes(source.size(), 0);
    source.read(0, std::as_writable_bytes(std::span(bytes)));
    out.add_string(bytes);
  });
  return true;
}

bool is_laid_out(const ArrowStep* step, const ArrowArray& array) {
  if (step->kind == Kind::kNulls) return true;
  if (array.n_children != step->children ||
      (array.dictionary != nullptr) != (step->kind == Kind::kDictionary))
    return false;
  const std::int64_t rows = array.offset + array.length;
  const auto child_has = [&](std::int64_t child, std::int64_t count) {
    return array.children[child]->length >= count && is_laid_out(step + 1, *array.children[child]);
  };
  switch (step->kind) {
    case Kind::kStruct:
    case Kind::kFileBytes:
    case Kind::kFilePath:
      return array.n_buffers == 1 && child_has(step->number, rows);
    case Kind::kFixedList:
      return array.n_buffers == 1 && child_has(0, rows * step->number);
    case Kind::kList:
      return array.n_buffers == 2 && child_has(0, 0);
    case Kind::kDictionary:
      return array.n_buffers == 2 && is_laid_out(step + 1, *array.dictionary);
    case Kind::kStrings:
      return array.n_buffers == 3;
    case Kind::kViews:
      return array.n_buffers >= 3;
    default:
      return array.n_buffers == 2;
  }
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
  const auto add_fixed_list = [&](std::int64_t index) {
    for (std::size_t i = 0; i < step->axes.rank(); ++i) out.add_list(axis + i, step->axes[i]);
    if (step->number > 0)
      collect(step + 1, *array.children[0], index * step->number, step->number,
              axis + step->axes.rank(), out);
  };
  const auto fixed_bytes = [&](std::int64_t index) {
    return std::string_view(bytes(1, index * step->number), step->number);
  };
  first += array.offset;
  if (step->kind == Kind::kNumbers && validity == nullptr) return add_numbers(first, count);
  if (step->kind == Kind::kStruct && validity == nullptr)
    return collect(step + 1, *array.children[step->number], first, count, axis, out);
  for (std::int64_t i = first; i < first + count; ++i) {
    // clang-format off
    switch (validity == nullptr || bit_at(validity, i) ? step->kind : Kind::kNulls) {
      case Kind::kFileBytes:
      case Kind::kFilePath: if (add_missing_part_of_file(*step, array, i, out)) break; [[fallthrough]];
      case Kind::kStruct: collect(step + 1, *array.children[step->number], i, 1, axis, out); break;
      case Kind::kList: add_list(integer(i), integer(i + 1) - integer(i)); break;
      case Kind::kFixedList: add_fixed_list(i); break;
      case Kind::kDictionary: collect(step + 1, *array.dictionary, integer(i), 1, axis, out); break;
      case Kind::kNumbers: add_numbers(i, 1); break;
      case Kind::kBools: *static_cast<bool*>(out.add_numbers(1)) = bit_at(bytes(1, 0), i); break;
      case Kind::kStrings: out.add_string({bytes(2, integer(i)), bytes(2, integer(i + 1))}); break;
      case Kind::kViews: out.add_string(viewed_string(array, i)); break;
      case Kind::kFixedStrings:
        out.add_string(fixed_bytes(i)); break;
      case Kind::kDecimals: add_decimal(*step, fixed_bytes(i), out); break;
      case Kind::kNulls: out.add_missing(axis); break;
    }
    // clang-format on
  }
}

// The values of a column of plain numbers with no nulls, from row 0 on. Null for any other.
const std::byte* plain_numbers(std::span<const ArrowStep> route, const ArrowArray& batch) {
  const ArrowArray* array = &batch;
  std::int64_t first = 0;
  for (const ArrowStep& step : route) {
    if (step.kind != Kind::kStruct && step.kind != Kind::kNumbers) break;
    if (array->null_count != 0 && array->buffers[0] != nullptr) break;
    first += array->offset;
    if (step.kind == Kind::kNumbers)
      return static_cast<const std::byte*>(array->buffers[1]) + first * size_of(step.dtype);
    array = array->children[step.number];
  }
  return nullptr;
}

// Memory is far quicker to read in order, which pays if most of its lines will be wanted.
// Prefetch instructions would not do, as most of so many are dropped.
void bring_into_cache(const std::byte* start, std::size_t bytes) {
  constexpr std::size_t kLine = 64;
  const volatile std::byte* values = start;
  for (std::size_t offset = 0; offset < bytes; offset += kLine)
    std::ignore = std::byte{values[offset]};
}

Tensor gather_numbers(DType dtype, std::span<const std::byte* const> starts,
                      std::span<const ArrowColumns::Pick> picks, BlockPool& memory) {
  const Tensor column = allocate(memory, {{std::ssize(picks)}, dtype});
  visit_number(dtype, [&]<typename T>(T /*type*/) {
    auto* out = reinterpret_cast<T*>(Tensors::writable(column));
    for (const ArrowColumns::Pick pick : picks) *out++ = load<T>(starts[pick.batch], pick.row);
  });
  return column;
}

}  // namespace

ArrowColumns::ArrowColumns(const ArrowSchema& schema, const std::vector<std::string>& wanted,
                           const io::Defaults& defaults) {
  std::vector<ArrowColumn> branches = columns_in(schema);
  if (branches.empty()) fail(Code::kInvalidArgument, "the table has no columns");
  std::vector<Column> found;
  for (ArrowColumn& branch : branches) {
    found.push_back(std::move(branch.column));
    routes_.push_back(std::move(branch.route));
  }
  columns_ = choose_columns(std::move(found), wanted, {}, defaults);
  spec_ = spec_of(columns_);
}

void ArrowColumns::check(const ArrowArray& batch) const {
  for (const Column& column : columns_) {
    if (!is_laid_out(routes_[column.source].data(), batch))
      fail(Code::kInvalidArgument,
           "a batch does not fit the stream's schema, on the way to column ",
           quoted_name(column.name()));
  }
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

void ArrowColumns::read(std::span<const Stretch> stretches, BlockPool& memory, Element& out) const {
  NestedValues values;
  const std::span<Tensor> tensors = Tensors::reset(out, spec_.structure());
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    values.start(columns_[i]);
    std::int64_t rows = 0;
    for (const auto& [batch, first, count] : stretches) {
      collect(routes_[columns_[i].source].data(), *batch, first, count, 0, values);
      rows += count;
    }
    tensors[i] = values.stack(rows, memory);
  }
}

void ArrowColumns::gather(std::span<const ArrowArray* const> batches, std::span<const Pick> picks,
                          BlockPool& memory, Element& out) const {
  NestedValues values;
  std::vector<const std::byte*> starts(batches.size());
  std::int64_t rows = 0;
  for (const ArrowArray* batch : batches) rows += batch->length;
  const bool is_dense = rows <= 8 * std::ssize(picks);
  const auto column_of = [&](const Column& column) {
    const std::vector<ArrowStep>& route = routes_[column.source];
    std::ranges::transform(batches, starts.begin(),
                           [&](const ArrowArray* batch) { return plain_numbers(route, *batch); });
    if (std::ranges::count(starts, nullptr) == 0) {
      const DType dtype = route.back().dtype;
      for (std::size_t i = 0; is_dense && i < batches.size(); ++i)
        bring_into_cache(starts[i], batches[i]->length * size_of(dtype));
      return gather_numbers(dtype, starts, picks, memory);
    }
    values.start(column);
    for (const Pick pick : picks)
      collect(route.data(), *batches[pick.batch], pick.row, 1, 0, values);
    return values.stack(std::ssize(picks), memory);
  };
  std::ranges::transform(columns_, Tensors::reset(out, spec_.structure()).begin(), column_of);
}

std::vector<std::int64_t> ArrowColumns::drop_unused_fields() {
  std::vector<std::int64_t> used;
  for (const Column& column : columns_) used.push_back(routes_[column.source].front().number);
  std::ranges::sort(used);
  used.erase(std::unique(used.begin(), used.end()), used.end());
  for (const Column& column : columns_) {
    ArrowStep& step = routes_[column.source].front();
    step.number = std::ranges::lower_bound(used, step.number) - used.begin();
    step.children = std::ssize(used);
  }
  return used;
}

}  // namespace headrace::internal
