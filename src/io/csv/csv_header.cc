#include "io/csv/csv_header.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "io/columns/names.h"
#include "io/columns/values.h"

namespace headrace::internal {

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

void HeaderFinder::add(const std::vector<std::string>& names) {
  if (names.size() < 2) return;
  Sought sought{names, 0, true};
  for (const std::string& name : names) {
    sought.weight += weight_of_letters(name);
    initials_.set(initial_of(name));
    std::size_t number = 0;
    sought.numbered &= name.empty() || (absl::SimpleAtoi(name, &number) && number <= names.size());
  }
  sought_.push_back(std::move(sought));
}

HeaderFinder::Match HeaderFinder::match(std::string_view row) const {
  if (!initials_[initial_of(row)]) return Match::kNone;
  if (row.starts_with("\xEF\xBB\xBF")) row.remove_prefix(3);
  for (const Sought& sought : sought_) {
    if (weight_of_letters(row, sought.weight) != sought.weight) continue;
    std::vector<std::string> cells;
    try {
      cells = names_in(row, dialect_);
    } catch (const Error&) {
      return Match::kNone;  // Decoding the row reports the error.
    }
    if (std::ranges::equal(cells, sought.names, same_name)) return Match::kSameOrder;
    if (!sought.numbered && has_same_names(std::move(cells), sought.names))
      return Match::kOtherOrder;
  }
  return Match::kNone;
}

std::size_t HeaderFinder::initial_of(std::string_view text) {
  return weight_of_letters(text, 0) % kInitials;
}

}  // namespace headrace::internal
