#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_split.h"
#include "core/tensors.h"
#include "io/columns/names.h"
#include "io/columns/nested_values.h"
#include "io/columns/values.h"
#include "io/json/json_parser.h"
#include "io/json/json_sample.h"
#include "io/records/lines.h"
#include "io/records/records.h"

namespace headrace {
namespace internal {
namespace {

namespace dom = simdjson::dom;

// What all the files must yield.
struct JsonTable {
  io::JsonlOptions options;
  SizeLimit limit;
  std::vector<Column> columns{};
  KeySet twins{};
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
    walk(parser_.parse(line), table_.spec.structure(), values_, 0, 0);
  }

  std::span<NestedValues> values() { return values_; }

 private:
  // `columns` are those of `structure`, `axis` counts the arrays around the value, and `depth` the
  // objects.
  void walk(dom::element value, const Structure& structure, std::span<NestedValues> columns,
            std::size_t axis, std::size_t depth) {
    const bool leaf = structure.kind() == Structure::Kind::kTensor;
    if (value.is_null()) {
      for (NestedValues& column : columns) column.add_missing(axis);
    } else if (leaf && axis == columns[0].column().shape.rank()) {
      store(value, columns[0]);
    } else if (value.is_array()) {
      const dom::array parts(value);
      const std::int64_t size = std::distance(parts.begin(), parts.end());  // size() saturates.
      for (NestedValues& column : columns) column.add_list(axis, size);
      for (const dom::element part : parts) walk(part, structure, columns, axis + 1, depth);
    } else if (!leaf && value.is_object()) {
      walk_object(value, structure, columns, axis, depth);
    } else {
      fail(Code::kInvalidArgument, "expected ", leaf ? "an array for" : "an object with",
           " column ", quoted_name(columns[0].column().name()), ", but got ",
           excerpt(json_text(value)));
    }
  }

  void walk_object(dom::object object, const Structure& structure, std::span<NestedValues> columns,
                   std::size_t axis, std::size_t depth) {
    const std::vector<Structure::Child>& children = structure.children();
    absl::InlinedVector<std::optional<dom::key_value_pair>, 16> parts(children.size());
    const auto leave_out = [&](std::string_view key) {
      if (depth < columns[0].column().wanted_depth) return;
      fail(Code::kInvalidArgument, "the first lines do not have the key ", quoted_name(key),
           "; give it a value in defaults, or say which keys to read with columns");
    };
    for (const dom::key_value_pair field : object) {
      auto child =
          std::ranges::lower_bound(children, field.key, std::less(), &Structure::Child::name);
      const bool exact = child != children.end() && child->name == field.key;
      if (!exact) child = children.begin() + find_respelled(structure, field.key);
      if (child == children.end() || (!exact && parts[child - children.begin()])) {
        leave_out(field.key);
        continue;
      }
      std::optional<dom::key_value_pair>& part = parts[child - children.begin()];
      if (part && part->key != field.key) leave_out(part->key);  // The exact spelling wins.
      part = field;
    }
    for (std::size_t i = 0; i < children.size(); ++i) {
      const auto within =
          columns.subspan(children[i].offset, children[i].structure->tensor_count());
      if (const std::optional<dom::key_value_pair>& part = parts[i]) {
        walk(part->value, *children[i].structure, within, axis, depth + 1);
      } else {
        for (NestedValues& column : within) column.add_missing(axis);
      }
    }
  }

  // The index of the child that `key` spells in another way, or else the number of children. The
  // answer is remembered, as keys that are not wanted come again on every line of a chunk.
  std::ptrdiff_t find_respelled(const Structure& structure, std::string_view key) {
    const auto [entry, is_new] =
        respelled_[&structure].try_emplace(absl::string_view(key.data(), key.size()));
    if (is_new) {
      const std::vector<Structure::Child>& children = structure.children();
      const auto is_called = [&](const auto& child) { return same_name(child.name, key); };
      entry->second = table_.twins.contains(key)
                          ? std::ssize(children)
                          : std::ranges::find_if(children, is_called) - children.begin();
    }
    return entry->second;
  }

  static void store(dom::element value, NestedValues& values) {
    const Column& column = values.column();
    const DType dtype = column.dtype.value_or(DType::kText);
    const bool is_text = value.is_string() && !odd_value(value);
    if (!is_string(dtype)) {
      if (store_as_number(value, dtype, column.inferred, values.add_numbers(1))) return;
    } else if (is_text) {
      return values.add_string(value);
    } else if (!column.inferred) {
      return values.add_string(json_text(value));
    }
    column.refuse(is_text ? "the string " + excerpt(value) : excerpt(json_text(value)));
  }

  // A value changes its kind, and an integer is rounded, only for a dtype that was asked for.
  static bool store_as_number(dom::element value, DType dtype, bool inferred, void* out) {
    if (const auto odd = odd_value(value))
      return parse_number(*odd, dtype, '.', out) && !(inferred && was_rounded(*odd, dtype, out));
    if (inferred && (dtype == DType::kBool ? !value.is_bool() : !value.is_number())) return false;
    if (value.is_string()) return parse_number(value, dtype, '.', out);
    if (value.is_bool()) return store_number(bool(value), dtype, out);
    const auto store_integer = [&](auto number) {
      return inferred ? store_exactly(number, dtype, out) : store_number(number, dtype, out);
    };
    if (value.is_int64()) return store_integer(std::int64_t(value));
    if (value.is_uint64()) return store_integer(std::uint64_t(value));
    return value.is_number() && store_number(double(value), dtype, out);
  }

  const JsonTable& table_;
  JsonParser parser_;
  std::vector<NestedValues> values_;
  absl::flat_hash_map<const Structure*, absl::flat_hash_map<std::string, std::ptrdiff_t>>
      respelled_;
};

class JsonCodec final : public LineCodec {
 public:
  JsonCodec(std::shared_ptr<const JsonTable> table, Input& input)
      : LineCodec(input, table->limit, /*keeps_blanks=*/false), table_(std::move(table)) {}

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

std::shared_ptr<const JsonTable> describe_table(const std::vector<std::string>& paths,
                                                const io::JsonlOptions& options) {
  const auto table =
      std::make_shared<JsonTable>(JsonTable{options, {options.read, SizeLimit::kForText}});
  auto [chosen, twins] = sample_json_columns(paths, options);
  table->columns = std::move(chosen);
  table->twins = std::move(twins);
  table->spec = spec_of(table->columns);
  table->flat = std::ranges::all_of(table->columns,
                                    [](const Column& column) { return column.shape.rank() == 0; });
  return table;
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset io::jsonl(const Files& files, const JsonlOptions& options) {
  check_max_depth(options.max_depth);
  return read_records("jsonl", files, options.read, [&](const std::vector<std::string>& paths) {
    const std::shared_ptr<const JsonTable> table = describe_table(paths, options);
    return Format{
        .identity = identity_of(table->columns),
        .format1 = format1_form_of(table->columns),
        .spec = table->spec,
        .unit = Origin::Unit::kLine,
        .columnar = table->flat,
        .costly = true,
        .codec = [table](Input& input) { return std::make_shared<JsonCodec>(table, input); }};
  });
}

}  // namespace headrace
