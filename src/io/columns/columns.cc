#include "io/columns/columns.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/encoding/wire.h"
#include "core/warnings.h"
#include "io/columns/names.h"
#include "io/columns/values.h"
#include "runtime/identity/format1.h"

namespace headrace::internal {
namespace {

std::string listing(std::span<const std::string> names) {
  const auto shown = names.first(std::min<std::size_t>(names.size(), 20));
  const auto quote = [](std::string* out, const std::string& name) { *out += quoted_name(name); };
  return absl::StrJoin(shown, ", ", quote) + (shown.size() < names.size() ? " and more" : "");
}

// The indices of the columns that `name` stands for.
std::vector<std::size_t> named(std::span<const std::string> names, const NameIndex& index,
                               const std::string& name) {
  if (std::vector<std::size_t> found = index.equal_or_within(name); !found.empty()) return found;
  if (const auto alike = index.find(name)) return {*alike};
  fail(Code::kNotFound, "there is no column ", quoted_name(name), ", only ", listing(names));
}

// A default is one more value to infer from.
void infer_from_default(Column& column, const Tensor& value) {
  if (is_float(value.dtype()) && column.inferred &&
      column.dtype.value_or(DType::kInt64) == DType::kInt64) {
    column.dtype = DType::kFloat64;
    column.format1_spec = {column.shape, DType::kFloat32};
  }
  if (!column.dtype)
    column.dtype = is_integer(value.dtype())  ? DType::kInt64
                   : is_string(value.dtype()) ? DType::kText
                                              : value.dtype();
}

// How many names of `path` it takes to spell `name`.
std::size_t depth_of(const std::string& name, const std::vector<std::string>& path) {
  std::size_t depth = 0;
  for (std::size_t spelled = 0; spelled < name.size() && depth < path.size(); ++depth)
    spelled += path[depth].size() + 1;
  return depth;
}

void settle(Column& column, DType floats) {
  check_name(column.name());
  if (column.inferred && !column.problem.empty()) {
    fail(Code::kInvalidArgument, "column ", quoted_name(column.name()), " ", column.problem);
  }
  if (column.inferred && !column.doubt.empty())
    warn(absl::StrCat("column ", quoted_name(column.name()), " ", column.doubt));
  if (column.fallback) infer_from_default(column, *column.fallback);
  column.dtype = column.dtype.value_or(DType::kText);
  if (column.inferred && column.dtype == DType::kFloat64) column.dtype = floats;
  if (!column.fallback) return;
  const std::string what = "the default of column " + quoted_name(column.name());
  if (column.fallback->shape().rank() > 0) fail(Code::kInvalidArgument, what, " must be a scalar");
  column.fallback = fitted(*column.fallback, *column.dtype, what);
}

// `columns` agree in the first `depth` names of their paths.
Spec nest(std::span<const Column> columns, std::size_t depth) {
  if (columns.size() == 1 && columns[0].path.size() == depth) {
    return TensorSpec{columns[0].shape, *columns[0].dtype};
  }
  std::vector<std::pair<std::string, Spec>> children;
  while (!columns.empty()) {
    if (columns[0].path.size() == depth) {
      fail(Code::kInvalidArgument, "more than one column is called ",
           quoted_name(columns[0].name()));
    }
    const std::string& name = columns[0].path[depth];
    const std::size_t count =
        std::ranges::find_if(columns,
                             [&](const Column& other) { return other.path[depth] != name; }) -
        columns.begin();
    children.emplace_back(name, nest(columns.first(count), depth + 1));
    columns = columns.subspan(count);
  }
  return Spec::dict(std::move(children));
}

}  // namespace

std::string Column::name() const { return absl::StrJoin(path, "."); }

void Column::refuse(const std::string& shown) const {
  fail(Code::kInvalidArgument, "column ", quoted_name(name()), " is ", name_of(dtype.value()),
       ", which cannot hold ", shown, "; if that is no mistake, give the column a type in dtypes");
}

const Tensor& Column::value_if_missing() const {
  if (fallback) return *fallback;
  fail(Code::kInvalidArgument, "column ", quoted_name(name()),
       " has no value; give it one in defaults, or leave it out of columns");
}

std::vector<std::string> columns_named_in(const io::Defaults& defaults) {
  std::vector<std::string> names;
  for (const auto& [name, value] : defaults) {
    if (name != kEveryColumn) names.push_back(name);
  }
  return names;
}

std::vector<Column> choose_columns(std::vector<Column> found,
                                   const std::vector<std::string>& wanted, const io::DTypes& dtypes,
                                   const io::Defaults& defaults, DType floats) {
  if (!is_float(floats))
    fail(Code::kInvalidArgument, "floats must be a dtype of floats, not ", name_of(floats));
  std::vector<std::string> names;
  for (Column& column : found) {
    column.source = names.size();
    names.push_back(column.name());
  }
  const NameIndex index(names);
  for (const auto& [name, dtype] : dtypes) {
    for (const std::size_t i : named(names, index, name)) {
      found[i].dtype = dtype;
      found[i].inferred = false;
      found[i].format1_spec.reset();
    }
  }
  if (const auto shared = defaults.find(kEveryColumn); shared != defaults.end()) {
    const bool is_text = is_string(shared->second.dtype());
    for (Column& column : found) {
      if (!column.dtype || is_string(*column.dtype) == is_text) column.fallback = shared->second;
    }
  }
  for (const std::string& name : columns_named_in(defaults)) {
    for (const std::size_t i : named(names, index, name)) found[i].fallback = defaults.at(name);
  }
  std::vector<bool> kept(found.size(), wanted.empty());
  for (const std::string& name : wanted) {
    for (const std::size_t i : named(names, index, name)) {
      const std::size_t depth = depth_of(name, found[i].path);
      found[i].wanted_depth = kept[i] ? std::min(found[i].wanted_depth, depth) : depth;
      kept[i] = true;
      if (found[i].path.size() == 1 && names[i].size() == name.size()) found[i].path = {name};
    }
  }
  std::erase_if(found, [&](const Column& column) { return !kept[column.source]; });
  for (Column& column : found) settle(column, floats);
  std::ranges::sort(found, {},
                    [](const Column& column) { return std::tie(column.path, column.source); });
  return found;
}

Spec spec_of(std::span<const Column> columns) { return nest(columns, 0); }

std::string identity_of(std::span<const Column> columns) {
  WireWriter defaults;
  for (const Column& column : columns)
    defaults.setting(column.fallback ? Element(*column.fallback) : Element());
  return identity_of(spec_of(columns)) + defaults.bytes();
}

Format1Form format1_form_of(std::vector<Column> columns) {
  std::string identity = identity_of(columns);
  for (Column& column : columns) {
    if (!column.format1_spec) continue;
    column.shape = column.format1_spec->shape;
    column.dtype = column.format1_spec->dtype;
    if (column.fallback) column.fallback = format1::with_floats(*column.fallback, *column.dtype);
  }
  return {std::move(identity), identity_of(columns)};
}

void Tally::add_number(double value, bool is_integer) {
  ++numbers_;
  fractions_ |= !is_integer;
  large_ |= std::isfinite(value) && std::abs(value) >= 0x1p24 - 1;
}

void Tally::describe(Column& column) const {
  if (total() == 0) return;
  const DType number = fractions_ ? DType::kFloat64 : DType::kInt64;
  column.dtype = prevails(bools_) ? DType::kBool : prevails(numbers_) ? number : DType::kText;
  if (column.dtype == DType::kFloat64)
    column.format1_spec = {column.shape, large_ ? DType::kFloat64 : DType::kFloat32};
}

}  // namespace headrace::internal
