#include "io/json/json_parser.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string>

#include "absl/strings/ascii.h"
#include "core/errors.h"
#include "io/columns/values.h"

namespace headrace::internal {
namespace {

// Two of the code points that Unicode keeps for a program's own use.
constexpr std::string_view kOddMark = "\uFDD0\uFDEF";

struct Token {
  std::size_t size;
  bool odd;
};

// `text` starts with a quotation mark.
Token string_token(std::string_view text) {
  bool odd = false;
  bool after_first_half = false;
  std::size_t at = 1;
  for (; at < text.size() && text[at] != '"'; ++at) {
    std::uint32_t code = 0;
    if (text[at] == '\\' && text.substr(++at).starts_with('u')) {
      const std::string_view digits = text.substr(at + 1, 4);
      at = std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr -
           text.data() - 1;
    }
    odd |= after_first_half != (code >> 10 == 0xDC00 >> 10);
    after_first_half = code >> 10 == 0xD800 >> 10;
  }
  return {std::min(at + 1, text.size()), at < text.size() && (odd || after_first_half)};
}

Token other_token(std::string_view text) {
  const std::string_view word =
      text.substr(0, std::max<std::size_t>(text.find_first_of("\"[]{},: \t"), 1));
  const std::string_view bare = word.substr(word.starts_with('-') ? 1 : 0);
  std::uint64_t number = 0;
  const bool is_huge = bare.size() > 18 && std::ranges::all_of(bare, absl::ascii_isdigit) &&
                       !parse_number(word, DType::kInt64, '.', &number) &&
                       !parse_number(word, DType::kUInt64, '.', &number);
  return {word.size(), is_huge || word == "NaN" || bare == "Infinity"};
}

std::string with_odd_values_marked(std::string_view line) {
  std::string marked;
  while (!line.empty()) {
    const bool is_text = line.starts_with('"');
    const auto [size, odd] = is_text ? string_token(line) : other_token(line);
    if (odd) marked.append("\"").append(kOddMark);
    if (!odd || !is_text) marked += line.substr(0, size);
    if (odd) marked += '"';
    line.remove_prefix(size);
  }
  return marked;
}

}  // namespace

void check_max_depth(int max_depth) {
  require(max_depth >= 1 && max_depth <= 1000, "jsonl", "max_depth must be from 1 to 1000");
}

JsonParser::JsonParser(int max_depth) : max_depth_(max_depth) {
  if (parser_.allocate(0, max_depth + 1) != simdjson::SUCCESS) throw std::bad_alloc();
}

simdjson::dom::element JsonParser::parse(std::string_view line) {
  simdjson::dom::element value;
  simdjson::error_code error = parser_.parse(line.data(), line.size()).get(value);
  if (error == simdjson::SUCCESS) return value;
  if (const std::string marked = with_odd_values_marked(line); marked != line)
    error = parser_.parse(marked.data(), marked.size()).get(value);
  if (error == simdjson::SUCCESS) return value;
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (error == simdjson::DEPTH_ERROR) {
    fail(Code::kResourceExhausted, "the line is nested more than ", max_depth_,
         " deep; if the file is sound, raise max_depth");
  }
  fail(Code::kInvalidArgument, excerpt(line),
       " is not valid JSON: ", simdjson::error_message(error));
}

std::optional<std::string_view> odd_value(simdjson::dom::element value) {
  std::string_view text;
  if (value.get(text) != simdjson::SUCCESS || !text.starts_with(kOddMark)) return std::nullopt;
  return text.substr(kOddMark.size());
}

std::string json_text(simdjson::dom::element value) {
  std::string text = simdjson::minify(value);
  const std::string opening = '"' + std::string(kOddMark);
  for (std::size_t at = 0; (at = text.find(opening, at)) != std::string::npos;) {
    text.erase(at, opening.size());
    if (text[at] == '"')
      fail(Code::kInvalidArgument,
           "a string has half of a surrogate pair, which UTF-8 cannot hold; mend it, or leave it "
           "out of columns");
    text.erase(text.find('"', at), 1);
  }
  return text;
}

}  // namespace headrace::internal
