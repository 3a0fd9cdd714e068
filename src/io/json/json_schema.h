// Finding the columns of JSON Lines.
#pragma once

#include <simdjson.h>

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "io/columns/columns.h"

namespace headrace::internal {

using KeySet = std::set<std::string, std::less<>>;

// Infers columns from a sample of JSON values. It has a child for each key of an object. Keys such
// as "id" and "ID" share one child, unless an object has both.
class JsonSchema {
 public:
  void add(simdjson::dom::element value) { add(value, 0); }
  // An object that has a string's dtype in `dtypes` is one column, of its JSON text.
  std::vector<Column> columns(const io::DTypes& dtypes) const;

  // Adds to `keys` those, at any depth, that differ only in spelling from a key beside them.
  void list_twins(KeySet& keys) const;

 private:
  JsonSchema& child_for(const std::string& key, simdjson::dom::object object);

  // `rank` counts the arrays around the value.
  void add(simdjson::dom::element value, std::size_t rank);
  void list(std::vector<std::string>& path, std::size_t outer_rank, const io::DTypes& dtypes,
            std::vector<Column>& out) const;

  std::map<std::string, JsonSchema> children_;
  std::map<std::string, std::string> spellings_;  // From a folded key to the first that was seen.
  Tally tally_;
  std::set<std::size_t> ranks_;  // Of all but arrays and null.
  std::size_t deepest_ = 0;      // Counting empty arrays too.
  bool objects_ = false;
};

}  // namespace headrace::internal
