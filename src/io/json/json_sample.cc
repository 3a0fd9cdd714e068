#include "io/json/json_sample.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_split.h"
#include "io/columns/names.h"
#include "io/columns/values.h"
#include "io/json/json_parser.h"
#include "io/records/lines.h"
#include "io/records/records.h"

namespace headrace::internal {
namespace {

constexpr std::size_t kSampleLines = 1000;
constexpr std::int64_t kFurthestBytes = 64 << 20;

LineCodec lines_of(Input& input, const io::JsonlOptions& options) {
  return {input, {options.read, SizeLimit::kForText}, /*keeps_blanks=*/false};
}

// Nothing if the file has no lines.
std::optional<JsonSchema> sample_schema(const Codec& codec, Input& input, int max_depth) {
  JsonParser parser(max_depth);
  JsonSchema schema;
  std::size_t lines = 0;
  std::size_t valid = 0;
  std::exception_ptr first_error;
  bool one_document = false;
  sample_records(codec, input, [&](std::string_view line) {
    try {
      const simdjson::dom::element value = parser.parse(line);
      one_document =
          lines == 0 ? value.is_array() && value.at(0).is_object() : one_document && first_error;
      schema.add(value);
      ++valid;
    } catch (const Error&) {
      if (lines == 0) one_document = trimmed(line) == "{" || trimmed(line).starts_with('[');
      if (!first_error) first_error = std::current_exception();
    }
    return ++lines < kSampleLines;
  });
  if (one_document && (lines == 1 ? valid == 1 : 2 * valid <= lines)) {
    fail(Code::kInvalidArgument,
         "this is one JSON document; JSON Lines has a whole record on each line");
  }
  if (valid == 0 && first_error) std::rethrow_exception(first_error);
  return valid > 0 ? std::optional(schema) : std::nullopt;
}

// Whether the column called `inner` is the one called `outer`, or lies in it.
bool is_within(const std::string& inner, const std::string& outer) {
  return same_name(inner, outer) || inner.starts_with(outer + ".");
}

bool is_decided(const Column& column) { return column.dtype || !column.problem.empty(); }

bool has_decided(const std::vector<Column>& columns, const std::string& name) {
  return std::ranges::any_of(columns, [&](const Column& column) {
    return is_decided(column) && (column.path.empty() || is_within(column.name(), name));
  });
}

// The names of what is wanted, and has shown no value.
std::vector<std::string> undecided_names(const std::vector<Column>& found,
                                         const io::JsonlOptions& options) {
  std::vector<std::string> names;
  for (const Column& column : found) {
    const auto asks_for_it = [&](const std::string& name) {
      return is_within(column.name(), name) || is_within(name, column.name());
    };
    if (options.columns.empty() || std::ranges::any_of(options.columns, asks_for_it))
      names.push_back(column.name());
  }
  std::ranges::copy(columns_named_in(options.defaults), std::back_inserter(names));
  std::erase_if(names,
                [&](const std::string& name) { return name.empty() || has_decided(found, name); });
  return names;
}

// The columns of the lines up to where each of `names` has shown a value.
std::vector<Column> look_further(const std::vector<std::string>& paths,
                                 const std::vector<std::string>& names,
                                 const io::JsonlOptions& options) {
  JsonParser parser(options.max_depth);
  JsonSchema schema;
  std::size_t lines = 0;
  std::int64_t bytes_left = kFurthestBytes;
  bool done = false;
  const auto add = [&](std::string_view line) {
    try {
      schema.add(parser.parse(line));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch) It will be met again, at its place.
    }
    if (++lines % kSampleLines != 0) return true;
    const std::vector<Column> columns = schema.columns(options.dtypes);
    done = std::ranges::all_of(names,
                               [&](const std::string& name) { return has_decided(columns, name); });
    return !done;
  };
  try {
    look_into(paths, {}, [&](const std::string& /*path*/, Input& input) {
      sample_records(lines_of(input, options), input, add, bytes_left);
      bytes_left -= input.offset();
      return done || bytes_left <= 0;
    });
  } catch (const Error& error) {
    // The stream reports damage. A passing fault must not change the columns.
    if (error.code() != Code::kDataLoss && error.code() != Code::kInvalidArgument) throw;
  }
  return schema.columns(options.dtypes);
}

// Adds `column` unless it is known, in place of any that had no value and that it lies in.
void add_late(Column column, std::vector<Column>& found) {
  if (has_decided(found, column.name())) return;
  std::erase_if(found, [&](const Column& other) {
    return !is_decided(other) && is_within(column.name(), other.name());
  });
  found.push_back(std::move(column));
}

void add_late_columns(const std::vector<std::string>& paths, const io::JsonlOptions& options,
                      std::vector<Column>& found) {
  const std::vector<std::string> names = undecided_names(found, options);
  if (names.empty()) return;
  for (Column& column : look_further(paths, names, options)) {
    if (std::ranges::any_of(
            names, [&](const std::string& name) { return is_within(column.name(), name); }))
      add_late(std::move(column), found);
  }
  // A key that is rarer still is known by its default.
  for (const std::string& name : columns_named_in(options.defaults)) {
    if (std::ranges::none_of(found,
                             [&](const Column& column) { return is_within(column.name(), name); }))
      add_late({absl::StrSplit(name, '.')}, found);
  }
}

}  // namespace

JsonColumns sample_json_columns(const std::vector<std::string>& paths,
                                const io::JsonlOptions& options) {
  JsonColumns columns;
  look_into(paths, {}, [&](const std::string& /*path*/, Input& input) {
    const std::optional<JsonSchema> schema =
        sample_schema(lines_of(input, options), input, options.max_depth);
    if (!schema) return false;
    std::vector<Column> found = schema->columns(options.dtypes);
    add_late_columns(paths, options, found);
    schema->list_twins(columns.twins);
    columns.chosen = choose_columns(std::move(found), options.columns, options.dtypes,
                                    options.defaults, options.floats);
    return true;
  });
  if (columns.chosen.empty())
    throw Error(Code::kInvalidArgument, "the file is empty, and so has no columns", {},
                {paths.back()});
  return columns;
}

}  // namespace headrace::internal
