#include "io/csv/csv_header.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "io/columns/columns.h"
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

void HeaderFinder::add(const std::vector<std::string>& names, const io::CsvOptions& options) {
  const std::size_t nameless = std::ranges::count(names, "");
  if (names.size() < 2 || nameless + count_numbers(names, options) == names.size()) return;
  std::size_t letters = 0;
  for (const std::string& name : names) {
    letters += count_letters(name, name.size());
    const auto initial = std::ranges::find_if(name, [&](char byte) { return is_letter(byte); });
    if (initial == name.end()) continue;
    if (absl::ascii_isascii(*initial)) {
      initials_.set(absl::ascii_tolower(*initial));
      initials_.set(absl::ascii_toupper(*initial));
    } else {
      initials_ |= ~std::bitset<256>() << 128;  // Another case may start with another byte.
    }
  }
  sought_.push_back({names, letters});
}

HeaderFinder::Match HeaderFinder::match(std::string_view row) const {
  if (row.starts_with("\xEF\xBB\xBF")) row.remove_prefix(3);
  const auto initial = std::ranges::find_if(row, [&](char byte) { return is_letter(byte); });
  if (initial == row.end() || !initials_[static_cast<unsigned char>(*initial)]) return Match::kNone;
  for (const Sought& sought : sought_) {
    if (count_letters(row, sought.letters + 1) != sought.letters) continue;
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

std::size_t HeaderFinder::count_letters(std::string_view text, std::size_t limit) const {
  std::size_t count = 0;
  for (std::size_t i = 0; i < text.size() && count < limit; ++i)
    count += is_letter(text[i]) ? 1 : 0;
  return count;
}

}  // namespace headrace::internal
