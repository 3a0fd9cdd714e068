#include "io/csv/csv_header.h"

#include <utf8proc.h>

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "io/columns/columns.h"
#include "io/columns/values.h"

namespace headrace::internal {
namespace {

// Removes the first character of `text`. A byte that starts no character of UTF-8 gives 0.
std::uint32_t take_lower_case(std::string_view& text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  if (bytes[0] < 0x80) {
    text.remove_prefix(1);
    return static_cast<std::uint32_t>(absl::ascii_tolower(bytes[0]));
  }
  utf8proc_int32_t letter = 0;
  const utf8proc_ssize_t size = utf8proc_iterate(bytes, std::ssize(text), &letter);
  text.remove_prefix(size > 0 ? size : 1);
  return size > 0 ? utf8proc_tolower(letter) : 0;
}

}  // namespace

std::vector<std::string> names_in(std::string_view row, const Dialect& dialect) {
  std::vector<std::string> names;
  for (Cells cells(row, dialect); !cells.done();)
    names.emplace_back(trimmed(cells.next().unescaped()));
  while (!names.empty() && names.back().empty()) names.pop_back();
  return names;
}

bool has_same_names(std::vector<std::string> some, std::vector<std::string> others) {
  for (std::vector<std::string>* names : {&some, &others}) {
    for (std::string& name : *names) name = folded(name);
    std::ranges::sort(*names);
  }
  return some == others;
}

std::size_t count_numbers(const std::vector<std::string>& names, const io::CsvOptions& options) {
  return std::ranges::count_if(names, [&](const std::string& name) {
    double number = 0;
    return parse_number(name, DType::kFloat64, options.decimal, &number);
  });
}

void check_positions(const std::vector<std::string>& own, const std::vector<std::string>& given) {
  if (given.empty()) return;
  const NameIndex index(own);
  for (std::size_t i = 0; i < std::min(own.size(), given.size()); ++i) {
    if (given[i].empty() || same_name(own[i], given[i]) || !index.find(given[i])) continue;
    fail(Code::kInvalidArgument, "the header has its names in another order, with ",
         excerpt(own[i]), " in place of ", excerpt(given[i]),
         "; give no names, to find each column by its own");
  }
}

void check_against_first(const CsvHeader& header, const CsvHeader& first,
                         const io::CsvOptions& options) {
  check_positions(header.names, first.names);
  const std::size_t numbers = count_numbers(header.names, options);
  if (first.names.empty() || 2 * numbers < header.names.size() ||
      numbers <= count_numbers(first.names, options)) {
    return;
  }
  fail(Code::kInvalidArgument, "the first row, ", excerpt(header.text),
       ", has numbers where the first file has names; give every file its header");
}

void HeaderFinder::add(const std::vector<std::string>& names, const io::CsvOptions& options) {
  const std::size_t nameless = std::ranges::count(names, "");
  if (names.size() < 2 || nameless + count_numbers(names, options) == names.size()) return;
  std::uint64_t weight = 0;
  for (const std::string& name : names) {
    weight += weigh(name, std::numeric_limits<std::uint64_t>::max());
    initials_.set(initial_of(name));
  }
  sought_.push_back({names, weight});
}

HeaderFinder::Match HeaderFinder::match(std::string_view row) const {
  if (row.starts_with("\xEF\xBB\xBF")) row.remove_prefix(3);
  if (!initials_[initial_of(row)]) return Match::kNone;
  for (const Sought& sought : sought_) {
    if (weigh(row, sought.weight) != sought.weight) continue;
    std::vector<std::string> cells;
    try {
      cells = names_in(row, dialect_);
    } catch (const Error&) {
      return Match::kNone;  // Decoding the row reports the error.
    }
    if (std::ranges::equal(cells, sought.names, same_name)) return Match::kSameOrder;
    if (has_same_names(std::move(cells), sought.names)) return Match::kOtherOrder;
  }
  return Match::kNone;
}

bool HeaderFinder::is_letter(char byte) const {
  return byte != dialect_.delimiter && byte != '"' && byte != ' ' && byte != '\t';
}

std::uint8_t HeaderFinder::initial_of(std::string_view text) const {
  while (!text.empty() && !is_letter(text.front())) text.remove_prefix(1);
  return text.empty() ? 0 : static_cast<std::uint8_t>(take_lower_case(text));
}

std::uint64_t HeaderFinder::weigh(std::string_view text, std::uint64_t limit) const {
  std::uint64_t weight = 0;
  while (!text.empty() && weight <= limit) {
    const bool counts = is_letter(text.front());
    const std::uint64_t letter = take_lower_case(text);
    if (counts) weight += letter * letter;
  }
  return weight;
}

}  // namespace headrace::internal
