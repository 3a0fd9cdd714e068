#include "io/json/json_schema.h"

#include "absl/strings/str_join.h"
#include "io/columns/names.h"
#include "io/json/json_parser.h"

namespace headrace::internal {

void JsonSchema::add(simdjson::dom::element value, std::size_t rank) {
  if (value.is_null()) return;
  deepest_ = std::max(deepest_, value.is_array() ? rank + 1 : rank);
  if (value.is_array()) {
    for (const simdjson::dom::element part : simdjson::dom::array(value)) add(part, rank + 1);
    return;
  }
  ranks_.insert(rank);
  if (value.is_object()) {
    objects_ = true;
    for (const auto [key, part] : simdjson::dom::object(value))
      child_for(std::string(key), value).add(part, rank);
  } else if (value.is_bool()) {
    tally_.add_bool();
  } else if (const auto odd = odd_value(value); odd && !odd->empty()) {
    tally_.add_number(0, /*is_integer=*/false);
  } else if (value.is_string()) {
    tally_.add_text();
  } else {
    tally_.add_number(double(value), value.type() != simdjson::dom::element_type::DOUBLE);
  }
}

JsonSchema& JsonSchema::child_for(const std::string& key, simdjson::dom::object object) {
  if (const auto child = children_.find(key); child != children_.end()) return child->second;
  const std::string& first = spellings_.try_emplace(folded(key), key).first->second;
  const bool has_both = object.at_key(first).error() == simdjson::SUCCESS;
  return children_[has_both ? key : first];
}

void JsonSchema::list_twins(KeySet& keys) const {
  for (const auto& [key, child] : children_) {
    if (const std::string& first = spellings_.at(folded(key)); first != key)
      keys.insert({first, key});
    child.list_twins(keys);
  }
}

std::vector<Column> JsonSchema::columns(const io::DTypes& dtypes) const {
  std::vector<std::string> path;
  std::vector<Column> columns;
  list(path, 0, dtypes, columns);
  return columns;
}

void JsonSchema::list(std::vector<std::string>& path, std::size_t outer_rank,
                      const io::DTypes& dtypes, std::vector<Column>& out) const {
  // A stray line that is no object is an error of its own.
  const bool is_table = path.empty() && ranks_.contains(0) && objects_;
  const std::size_t rank = is_table ? 0 : std::max(outer_rank, deepest_);
  const bool even = ranks_.empty() || *ranks_.begin() == rank;
  const bool as_text =
      objects_ && std::ranges::any_of(dtypes, [&](const auto& given) {
        return is_string(given.second) && same_name(given.first, absl::StrJoin(path, "."));
      });
  const bool regular = is_table || (even && !as_text && rank <= Shape::kMaxRank &&
                                    !(objects_ && tally_.total() > 0));
  if (regular && !children_.empty()) {
    for (const auto& [key, child] : children_) {
      path.push_back(key);
      child.list(path, rank, dtypes, out);
      path.pop_back();
    }
    return;
  }
  Column& column =
      out.emplace_back(Column{path, Shape(std::vector(regular ? rank : outer_rank, kUnknown))});
  if (regular && !objects_) {
    tally_.describe(column);
    if (column.dtype == DType::kText && !tally_.prevails(tally_.texts()))
      column.problem = "has values of several kinds; give it a type in dtypes";
  } else if (regular) {
    column.dtype = DType::kText;  // The text of empty objects.
    column.inferred = false;
  } else {
    column.problem =
        "is not nested alike in every line; leave it out of columns, or make it a string in dtypes "
        "to get its JSON text";
  }
}

}  // namespace headrace::internal
