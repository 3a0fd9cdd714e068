#include "io/csv/csv_layout.h"

#include <map>

#include "io/columns/names.h"
#include "io/columns/values.h"
#include "io/records/records.h"
#include "io/records/unpacking/encoding.h"
#include "storage/patterns.h"

namespace headrace::internal {
namespace {

constexpr std::size_t kLayoutRows = 40;
constexpr std::size_t kNowhere = std::string_view::npos;

struct SampleRow {
  std::string_view text;
  Place place;
  Place next;
  std::size_t cells = 0;  // 0 if it is malformed.
  std::size_t width = 0;  // Without the empty cells at its end.
  bool spaced = true;     // Whether a space, or a quoted cell, follows each delimiter.
};
using Rows = std::span<const SampleRow>;

// The start of a file, with enough lines to judge it by.
struct Head {
  std::string_view text;
  bool whole;
  Place start;
};

char newline_of(std::string_view text) {
  const std::size_t after = text.find_first_not_of('\r', text.find_first_of("\r\n"));
  return after != kNowhere && text[after] != '\n' ? '\r' : '\n';
}

Head read_head(Input& input, std::int64_t skip_lines, SizeLimit limit) {
  const Place start = start_of_text(input);
  for (std::size_t size = 64 << 10;; size *= 4) {
    Head head{input.glance(size), false, start};
    head.whole = head.text.size() < size;
    const char newline = newline_of(head.text);
    const std::int64_t lines = std::ranges::count(head.text, newline) - skip_lines;
    if (!head.whole && lines < std::int64_t{kLayoutRows} && size <= limit.bytes()) continue;
    if (head.whole && lines <= 0) input.peek(size);  // Damage may be what has ended it.
    if (!head.whole && lines <= 0) limit.check(size, "the first row");
    for (; head.start.number <= skip_lines; ++head.start.number) {
      const std::size_t end = head.text.find(newline, head.start.offset);
      head.start.offset =
          end == kNowhere ? std::ssize(head.text) : static_cast<std::int64_t>(end) + 1;
      if (end == kNowhere) break;
    }
    return head;
  }
}

void count_cells(SampleRow& row, const Dialect& dialect) {
  try {
    for (Cells cells(row.text, dialect); !cells.done();) {
      row.spaced &= row.cells == 0 || cells.rest().empty() || cells.rest().starts_with(' ') ||
                    cells.rest().starts_with('"');
      ++row.cells;
      if (!trimmed(cells.next().text).empty()) row.width = row.cells;
    }
  } catch (const Error&) {
    row.cells = row.width = 0;
  }
}

std::vector<SampleRow> sample_rows(const Head& head, const Dialect& dialect) {
  std::vector<SampleRow> rows;
  for (Place at = head.start; at.offset < std::ssize(head.text) && rows.size() < kLayoutRows;) {
    const std::string_view rest = head.text.substr(at.offset);
    const Extent extent = dialect.measure(rest);
    if (extent.size == kNowhere && !head.whole && !rows.empty()) break;
    const std::string_view text = rest.substr(0, extent.size);
    const Place next{at.offset + std::ssize(text), at.number + extent.lines};
    SampleRow row{without_line_end(text), std::exchange(at, next), next};
    if (dialect.is_blank(row.text)) continue;
    count_cells(row, dialect);
    rows.push_back(row);
  }
  return rows;
}

// How well a delimiter divides the rows.
struct Fit {
  std::size_t titles = 0;    // The rows at the top that have only one cell.
  std::size_t agreeing = 0;  // Those of the rest that have the commonest number of cells, above 1.
  std::size_t cells = 0;     // That number.
};

// Nothing if the rows make no table of several columns.
std::optional<Fit> fit_of(Rows rows) {
  Fit fit;
  while (fit.titles < rows.size() && rows[fit.titles].width == 1) ++fit.titles;
  std::map<std::size_t, std::size_t> counts;
  for (const SampleRow& row : rows.subspan(fit.titles)) {
    if (row.cells > 1 && ++counts[row.cells] > fit.agreeing)
      fit = {fit.titles, counts[row.cells], row.cells};
  }
  const bool outweighs_titles =
      fit.titles == 0 || fit.agreeing >= std::max<std::size_t>(fit.titles, 2);
  const bool even = fit.agreeing > 0 && 2 * fit.agreeing >= rows.size() - fit.titles;
  return outweighs_titles && even ? std::optional(fit) : std::nullopt;
}

char find_delimiter(const Head& head, Dialect dialect, bool may_have_titles) {
  std::map<std::pair<std::int64_t, std::int64_t>, std::string> ranking;
  for (const char delimiter : {',', ';', '\t', '|'}) {
    if (head.text.find(delimiter) == kNowhere) continue;
    dialect.delimiter = delimiter;
    if (const std::optional<Fit> fit = fit_of(sample_rows(head, dialect));
        fit && (may_have_titles || fit->titles == 0)) {
      const auto titles = static_cast<std::int64_t>(fit->titles);
      ranking[{titles - static_cast<std::int64_t>(fit->agreeing), titles}] += delimiter;
    }
  }
  const std::string best = ranking.empty() ? "," : ranking.begin()->second;
  if (best.size() == 1) return best[0];
  fail(Code::kInvalidArgument, "both ", excerpt(best.substr(0, 1)), " and ",
       excerpt(best.substr(1, 1)), " divide the rows evenly; say which with delimiter");
}

// Whether the first of `rows` is the only one with no digit.
bool header_stands_out(Rows rows) {
  const auto has_digit = [](const SampleRow& row) {
    return row.text.find_first_of("0123456789") != kNowhere;
  };
  return !has_digit(rows.front()) && std::ranges::all_of(rows.subspan(1), has_digit);
}

// Throws if the first of `rows` is unlikely to be the header.
void check_header(Rows rows, const CsvHeader& found, const io::CsvOptions& options) {
  const std::vector<std::string>& names = found.names;
  const SampleRow& header = rows.front();
  const auto fits = [&](const SampleRow& row) {
    return row.width <= (options.columns.empty() ? header.width : header.cells) &&
           row.cells >= header.width;
  };
  if (rows.size() > 2 && !options.skip_lines && options.names.empty() &&
      std::ranges::none_of(rows.subspan(1), fits)) {
    fail(Code::kInvalidArgument, "line ", header.place.number, " has ", header.width,
         " names, but the next row has ", rows[1].cells,
         " cells; if that line is a title, set skip_lines, or else give delimiter or names");
  }
  const std::size_t numbers = count_numbers(names, options);
  const bool mostly_numbers = numbers > 0 && 2 * numbers >= names.size();
  // Given names would hide the loss of a row that was taken for the header. With a given delimiter,
  // there is no warning from doubt_of_title().
  const bool may_be_data = options.names.empty()
                               ? mostly_numbers || (numbers > 0 && options.delimiter)
                               : !has_same_names(names, options.names) && !header_stands_out(rows);
  if (!found.title.empty() && may_be_data) {
    const std::size_t other = found.title.find_first_of(";\t");
    fail(Code::kInvalidArgument, excerpt(found.title),
         " could be the header, or a title above line ", header.place.number,
         "; say which with skip_lines",
         other == kNowhere
             ? ""
             : ", or give " + excerpt(found.title.substr(other, 1)) + " as the delimiter");
  }
  if (!options.header && mostly_numbers) {
    fail(Code::kInvalidArgument, "line ", header.place.number,
         " has numbers where names are expected; set header to true if it is the header, or else "
         "to false");
  }
}

// For a row that may be data. A malformed one has no names.
std::vector<std::string> possible_names(const SampleRow& row, Dialect dialect) {
  if (row.cells == 0) return {};
  dialect.doubts_quotes = false;
  return names_in(row.text, dialect);
}

// Throws if `row`, which is about to be taken for data, has half of the given names in their
// places.
void check_first_row(const SampleRow& row, const Dialect& dialect, const io::CsvOptions& options) {
  if (options.header) return;
  const std::vector<std::string> cells = possible_names(row, dialect);
  std::size_t equal = 0;
  for (std::size_t i = 0; i < std::min(cells.size(), options.names.size()); ++i) {
    if (!cells[i].empty() && same_name(cells[i], options.names[i])) ++equal;
  }
  if (2 * equal < options.names.size() || count_numbers(cells, options) > 0) return;
  fail(Code::kInvalidArgument, "line ", row.place.number,
       " has some of the given names; set header to true if it is the header, or else to false");
}

void number_the_nameless(std::vector<std::string>& names) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = std::to_string(i);
  }
}

// One column of text may divide evenly by chance, and its first rows then look like a title.
std::string doubt_of_title(Rows rows, std::size_t titles) {
  const SampleRow& header = rows[titles];
  const bool set_apart = rows[0].cells > 1 || rows[titles - 1].next.number < header.place.number;
  if (set_apart || header_stands_out(rows.subspan(titles))) return "";
  return absl::StrCat(excerpt(rows[0].text), " is taken for a title, and ", excerpt(header.text),
                      " for the header; say which is meant with skip_lines");
}

}  // namespace

CsvLayout find_layout(Input& input, const io::CsvOptions& options, SizeLimit limit) {
  const Head head = read_head(input, options.skip_lines.value_or(0), limit);
  CsvLayout layout{{.newline = newline_of(head.text), .quotes = options.quotes.value_or(true)},
                   head.start,
                   options.names};
  layout.dialect.delimiter = options.delimiter
                                 ? *options.delimiter
                                 : find_delimiter(head, layout.dialect, !options.skip_lines);
  const std::vector<SampleRow> sample = sample_rows(head, layout.dialect);
  Rows rows = sample;
  if (rows.empty()) return layout;

  const std::optional<Fit> fit = fit_of(rows);
  layout.dialect.doubts_quotes = layout.dialect.delimiter == '\t' && !options.quotes;
  if (options.header.value_or(
          options.names.empty() ||
          has_same_names(possible_names(rows.front(), layout.dialect), options.names))) {
    if (fit && fit->titles > 0 && !options.skip_lines) {
      if (!options.delimiter) layout.doubt = doubt_of_title(rows, fit->titles);
      layout.header.title = rows.front().text;
      rows = rows.subspan(fit->titles);
    }
    layout.header.names = names_in(rows.front().text, layout.dialect);
    check_positions(layout.header.names, options.names);
    check_header(rows, layout.header, options);
    if (options.names.empty()) layout.names = layout.header.names;
    layout.header.text = rows.front().text;
    layout.start = rows.front().next;
    layout.header_cells = rows.front().cells;
  } else if (options.names.empty()) {
    if (fit && !options.delimiter && layout.dialect.delimiter == options.decimal &&
        head.text.find('"') == kNowhere) {
      fail(Code::kInvalidArgument,
           "the commas could mark decimals or divide cells; say which with delimiter");
    }
    layout.names.resize(fit ? fit->cells : std::max<std::size_t>(rows.front().cells, 1));
  } else {
    check_first_row(rows.front(), layout.dialect, options);
  }
  layout.has_rows = rows.size() > (layout.header_cells > 0 ? 1 : 0);
  number_the_nameless(layout.names);
  if (options.columns.empty()) std::ranges::for_each(layout.names, check_text);
  layout.dialect.padded = fit && std::ranges::all_of(rows, &SampleRow::spaced);
  return layout;
}

std::vector<std::pair<std::string, CsvHeader>> csv_headers(const Files& files,
                                                           const io::CsvOptions& options) {
  return in_stage("csv", [&] {
    std::vector<std::pair<std::string, CsvHeader>> headers;
    const Look add_header = [&](const std::string& path, Input& input) {
      CsvLayout layout = find_layout(input, options, {options.read, SizeLimit::kForText});
      number_the_nameless(layout.header.names);
      if (layout.header_cells > 0) headers.emplace_back(path, std::move(layout.header));
      return false;
    };
    std::exception_ptr damage;  // The stream reports it, in its place.
    const FoundFiles found = find_files(files);
    for (const std::string& path : found.paths()) {
      try {
        look_into_file(path, iconv_name(options.encoding), add_header);
      } catch (const Error& error) {
        if (error.code() != Code::kDataLoss) throw;
        damage = std::current_exception();
      }
    }
    if (damage && headers.empty()) std::rethrow_exception(damage);
    return headers;
  });
}

}  // namespace headrace::internal
