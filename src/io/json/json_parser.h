// Parsing lines of JSON as Python writes them.
#pragma once

#include <simdjson.h>

#include <optional>
#include <string_view>

namespace headrace::internal {

// Python writes values that simdjson refuses: NaN and Infinity, integers of any size, and strings
// with half of a surrogate pair. They must not spoil the rest of their line, so each is replaced
// with a marked string, which only odd_value() can read.
class JsonParser {
 public:
  explicit JsonParser(int max_depth);

  // The result lasts until the next call.
  simdjson::dom::element parse(std::string_view line);

 private:
  int max_depth_;
  simdjson::dom::parser parser_;
};

// Throws if a user's max_depth is out of range.
void check_max_depth(int max_depth);

// If `value` stands for an odd one: a number's text, or nothing for a string.
std::optional<std::string_view> odd_value(simdjson::dom::element value);

// The JSON text of `value`, with odd numbers as they were written. Throws if it has an odd string.
std::string json_text(simdjson::dom::element value);

}  // namespace headrace::internal
