#include <ranges>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_split.h"
#include "core/tensors.h"
#include "io/json_schema.h"
#include "io/lines.h"
#include "io/nested_values.h"
#include "io/records.h"
#include "io/values.h"

namespace headrace {
namespace internal {
namespace {

namespace dom = simdjson::dom;

constexpr std::size_t kSampleLines = 1000;

class JsonParser {
 public:
  explicit JsonParser(int max_depth) : max_depth_(max_depth) {
    if (parser_.allocate(0, max_depth + 1) != simdjson::SUCCESS) throw std::bad_alloc();
  }

  // The result lasts until the next call.
  dom::element parse(std::string_view line) {
    dom::element value;
    const simdjson::error_code error = parser_.parse(line.data(), line.size()).get(value);
    if (error == simdjson::SUCCESS) return value;
    if (error == simdjson::MEMALLOC) throw std::bad_alloc();
    if (error == simdjson::DEPTH_ERROR) {
      fail(Code::kResourceExhausted, "the line is nested more than ", max_depth_,
           " deep; if the file is sound, raise max_depth");
    }
    const bool not_finite = line.find("NaN") != line.npos || line.find("Infinity") != line.npos;
    fail(Code::kInvalidArgument, excerpt(line), " is not valid JSON",
         not_finite ? ", which has no NaN or Infinity (write null instead): " : ": ",
         simdjson::error_message(error));
  }

 private:
  int max_depth_;
  dom::parser parser_;
};

// What all the files must yield.
struct JsonTable {
  io::JsonlOptions options;
  SizeLimit limit;
  std::vector<Column> columns{};
  Spec spec{};
  bool flat = false;  // Whether every column is of scalars.
};

// Sorts the values of a line into their columns.
class LineReader {
 public:
  explicit LineReader(const JsonTable& table)
      : table_(table), parser_(table.options.max_depth), values_(table.columns.size()) {
    start();
  }

  void start() {
    for (std::size_t i = 0; i < values_.size(); ++i) values_[i].start(table_.columns[i]);
  }

  void read(std::string_view line) {
    walk(parser_.parse(line), table_.spec.structure(), values_, 0);
  }

  std::span<NestedValues> values() { return values_; }

 private:
  // `columns` are those of `structure`, and `axis` counts the arrays around the value.
  void walk(dom::element value, const Structure& structure, std::span<NestedValues> columns,
            std::size_t axis) const {
    const bool leaf = structure.kind() == Structure::Kind::kTensor;
    if (value.is_null()) {
      for (NestedValues& column : columns) column.add_missing(axis);
    } else if (leaf && axis == columns[0].column().shape.rank()) {
      store(value, columns[0]);
    } else if (value.is_array()) {
      const dom::array parts(value);
      const std::int64_t size = std::distance(parts.begin(), parts.end());  // size() saturates.
      for (NestedValues& column : columns) column.add_list(axis, size);
      for (const dom::element part : parts) walk(part, structure, columns, axis + 1);
    } else if (!leaf && value.is_object()) {
      walk_object(value, structure, columns, axis);
    } else {
      fail(Code::kInvalidArgument, "expected ", leaf ? "an array for" : "an object with",
           " column ", excerpt(columns[0].column().name()), ", but got ",
           excerpt(simdjson::minify(value)));
    }
  }

  void walk_object(dom::object object, const Structure& structure, std::span<NestedValues> columns,
                   std::size_t axis) const {
    const std::vector<Structure::Child>& children = structure.children();
    absl::InlinedVector<std::optional<dom::element>, 16> parts(children.size());
    for (const dom::key_value_pair field : object) {
      auto child =
          std::ranges::lower_bound(children, field.key, std::less(), &Structure::Child::name);
      const bool exact = child != children.end() && child->name == field.key;
      if (!exact) {
        child = std::ranges::find_if(
            children, [&](const auto& one) { return equal_but_for_case(one.name, field.key); });
      }
      if (child != children.end() && (exact || !parts[child - children.begin()])) {
        parts[child - children.begin()] = field.value;
      } else if (table_.options.columns.empty()) {
        fail(Code::kInvalidArgument, "the first lines do not have the key ", excerpt(field.key),
             "; give it a value in defaults, or say which keys to read with columns");
      }
    }
    for (std::size_t i = 0; i < children.size(); ++i) {
      const auto within =
          columns.subspan(children[i].offset, children[i].structure->tensor_count());
      if (const std::optional<dom::element>& part = parts[i]) {
        walk(*part, *children[i].structure, within, axis);
      } else {
        for (NestedValues& column : within) column.add_missing(axis);
      }
    }
  }

  static void store(dom::element value, NestedValues& values) {
    const Column& column = values.column();
    const DType dtype = column.dtype.value_or(DType::kBytes);
    if (dtype != DType::kBytes) {
      void* out = values.add_numbers(1);
      if (store_as_number(value, dtype, column.inferred, out) && !column.would_round(out)) return;
    } else if (value.is_string()) {
      return values.add_string(value);
    } else if (!column.inferred) {
      return values.add_string(simdjson::minify(value));
    }
    fail(Code::kInvalidArgument, "column ", excerpt(column.name()), " is ", name_of(dtype),
         ", which cannot hold ",
         value.is_string() ? "the string " + excerpt(value) : excerpt(simdjson::minify(value)),
         "; if that is no mistake, give the column a type in dtypes");
  }

  // A value changes its kind only for a dtype that was asked for.
  static bool store_as_number(dom::element value, DType dtype, bool inferred, void* out) {
    if (inferred && (dtype == DType::kBool ? !value.is_bool() : !value.is_number())) return false;
    if (value.is_string()) return parse_number(value, dtype, '.', out);
    if (value.is_bool()) return store_number(bool(value), dtype, out);
    if (value.is_int64()) return store_number(std::int64_t(value), dtype, out);
    if (value.is_uint64()) return store_number(std::uint64_t(value), dtype, out);
    return value.is_number() && store_number(double(value), dtype, out);
  }

  const JsonTable& table_;
  JsonParser parser_;
  std::vector<NestedValues> values_;
};

class JsonSyntax final : public LineSyntax {
 public:
  JsonSyntax(std::shared_ptr<const JsonTable> table, Input& input)
      : LineSyntax(start_of_text(input), table->limit, /*keeps_blanks=*/false),
        table_(std::move(table)) {}

  void decode(Chunk& chunk, BlockPool& memory) const override {
    LineReader reader(*table_);
    const auto finish = [&](Element& out, auto form) {
      std::ranges::transform(reader.values(), Tensors::reset(out, table_->spec.structure()).begin(),
                             [&](const NestedValues& values) { return (values.*form)(memory); });
    };
    if (!table_->flat) chunk.elements.resize(chunk.records.size());
    for (std::size_t row = 0; row < chunk.records.size(); ++row) {
      Record& record = chunk.records[row];
      try {
        if (!record.error) reader.read(chunk.text(record));
      } catch (const Error&) {
        record.error = std::current_exception();
      }
      if (table_->flat) {
        for (NestedValues& values : reader.values()) values.resize(row + 1);
      } else {
        if (!record.error) finish(chunk.elements[row], &NestedValues::tensor);
        reader.start();
      }
    }
    if (table_->flat) finish(chunk.columns, &NestedValues::vector);
  }

 private:
  std::shared_ptr<const JsonTable> table_;
};

// Nothing if the file has no lines.
std::optional<JsonSchema> sample_schema(const Syntax& syntax, Input& input, int max_depth) {
  JsonParser parser(max_depth);
  JsonSchema schema;
  std::size_t lines = 0;
  std::size_t valid = 0;
  std::exception_ptr first_error;
  bool one_document = false;
  sample_records(syntax, input, [&](std::string_view line) {
    try {
      const dom::element value = parser.parse(line);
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

// A rare key may be missing from the sample, and is known by its default.
void add_unseen(const io::Defaults& defaults, std::vector<Column>& found) {
  for (const std::string& name : std::views::keys(defaults)) {
    const auto known = [&](const Column& column) {
      return column.path.empty() || equal_but_for_case(column.name(), name) ||
             column.name().starts_with(name + ".");
    };
    if (std::ranges::none_of(found, known)) found.push_back({absl::StrSplit(name, '.')});
  }
}

// Takes the names and dtypes from the first file that has lines.
std::shared_ptr<const JsonTable> describe_table(const std::vector<std::string>& paths,
                                                const io::JsonlOptions& options) {
  const auto table =
      std::make_shared<JsonTable>(JsonTable{options, {options.read, SizeLimit::kForText}});
  look_into(paths, [&](Input& input) {
    const std::optional<JsonSchema> schema =
        sample_schema(JsonSyntax(table, input), input, options.max_depth);
    if (!schema) return false;
    std::vector<Column> found = schema->columns();
    add_unseen(options.defaults, found);
    table->columns =
        choose_columns(std::move(found), options.columns, options.dtypes, options.defaults);
    table->spec = spec_of(table->columns);
    return true;
  });
  if (table->columns.empty())
    throw Error(Code::kInvalidArgument, "the file is empty, and so has no columns", {},
                {paths.back()});
  table->flat = std::ranges::all_of(table->columns,
                                    [](const Column& column) { return column.shape.rank() == 0; });
  return table;
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset io::jsonl(const Files& files, const JsonlOptions& options) {
  require(options.max_depth >= 1 && options.max_depth <= 1000, "jsonl",
          "max_depth must be from 1 to 1000");
  return read_records("jsonl", files, options.read, [&](const std::vector<std::string>& paths) {
    const std::shared_ptr<const JsonTable> table = describe_table(paths, options);
    return Format{
        .identity = identity_of(table->columns),
        .spec = table->spec,
        .unit = Origin::Unit::kLine,
        .columnar = table->flat,
        .costly = true,
        .syntax = [table](Input& input) { return std::make_shared<JsonSyntax>(table, input); }};
  });
}

}  // namespace headrace
