#include <fast_float/fast_float.h>

#include <limits>

#include "absl/strings/str_join.h"
#include "core/tensors.h"
#include "core/warnings.h"
#include "io/columns/names.h"
#include "io/columns/values.h"
#include "io/csv/csv_header.h"
#include "io/csv/csv_layout.h"
#include "io/csv/csv_types.h"
#include "io/records/records.h"
#include "io/records/unpacking/encoding.h"

namespace headrace {
namespace internal {
namespace {

// Dtypes are inferred from this many rows, or fewer if they are wide.
constexpr std::size_t kSampleRows = 10'000;
constexpr std::size_t kSampleCells = 200'000;

constexpr char kHeaderAdvice[] =
    "if files were joined, read them separately; if a title is above the row, set skip_lines; if "
    "the row is data, set header to false";

// What all the files must yield.
struct CsvTable {
  io::CsvOptions options;
  SizeLimit limit;
  std::string encoding;
  MissingMarks missing{options};
  std::vector<std::string> names{};  // As in the first file,
  CsvHeader header{};                // and its header, if it has one.
  std::vector<Column> columns{};
  Spec spec{};
  bool doubts_blanks = false;  // Whether a row of only delimiters is an error.
};

// One column of a chunk, while it is being filled.
class ColumnWriter {
 public:
  ColumnWriter(const Column& column, const CsvTable& table, const Chunk& chunk, bool all_utf8,
               BlockPool& memory)
      : column_(column),
        missing_(table.missing),
        dtype_(*column.dtype),
        checks_text_(dtype_ == DType::kText && !all_utf8),
        floats_(fast_float::chars_format::general, table.options.decimal) {
    if (is_string(dtype_)) {
      strings_.resize(chunk.records.size());
      owners_ = {chunk.bytes};
      if (column.fallback) owners_.push_back(*column.fallback);
    } else {
      numbers_ = allocate(memory, {{std::ssize(chunk.records)}, dtype_});
    }
  }

  void read(Cells& cells, std::size_t row) {
    if (dtype_ == DType::kFloat64 && read_plain_float<double>(cells, row)) return;
    if (dtype_ == DType::kFloat32 && read_plain_float<float>(cells, row)) return;
    const Cell cell = cells.next();
    if (is_string(dtype_)) return write_string(cell, row);
    if (missing_.may_be_values() && missing_.contains(cell.text)) return write_default(row);
    const bool is_code = dtype_ == DType::kInt64 && column_.inferred && has_leading_zero(cell.text);
    if (!is_code && parse_number(cell.text, dtype_, floats_.decimal_point, number_at(row)) &&
        !(column_.inferred && is_float(dtype_) && was_rounded(cell.text, dtype_, number_at(row))))
      return;
    if (missing_.contains(cell.text)) return write_default(row);
    column_.refuse(excerpt(cell.text));
  }

  void write_default(std::size_t row) {
    const Tensor& value = column_.value_if_missing();
    if (is_string(dtype_)) {
      strings_[row] = value.item<std::string_view>();
    } else {
      std::memcpy(number_at(row), value.raw_data(), size_of(dtype_));
    }
  }

  Tensor finish() && {
    if (!is_string(dtype_)) return std::move(numbers_);
    const Shape shape{std::ssize(strings_)};
    return Tensors::share_strings({shape, dtype_}, std::move(strings_), std::move(owners_));
  }

 private:
  std::byte* number_at(std::size_t row) const {
    return Tensors::writable(numbers_) + row * size_of(dtype_);
  }

  // The commonest cell, whose end is found by parsing it.
  template <typename T>
  bool read_plain_float(Cells& cells, std::size_t row) const {
    constexpr auto kExactBelow = static_cast<T>(std::int64_t{1} << std::numeric_limits<T>::digits);
    const std::string_view rest = cells.rest();
    T& value = *reinterpret_cast<T*>(number_at(row));
    const auto [end, error] =
        fast_float::from_chars_advanced(rest.data(), rest.data() + rest.size(), value, floats_);
    return error == std::errc() && std::abs(value) < kExactBelow && !missing_.may_be(value) &&
           cells.pass(end - rest.data());
  }

  void write_string(const Cell& cell, std::size_t row) {
    if (cell.text.empty() && column_.fallback) return write_default(row);
    if (checks_text_) check_text(cell.text);
    strings_[row] =
        cell.escaped
            ? owners_.emplace_back(Tensor::scalar(cell.unescaped())).item<std::string_view>()
            : cell.text;
  }

  const Column& column_;
  const MissingMarks& missing_;
  DType dtype_;
  bool checks_text_;
  fast_float::parse_options floats_;
  Tensor numbers_;
  std::vector<std::string_view> strings_;
  std::vector<Tensor> owners_;
};

// The rules for a TextScanner.
struct RowRules : Dialect {
  static constexpr char kRecordName[] = "the row";

  std::exception_ptr error_of(std::string_view row) const {
    const HeaderFinder::Match match = headers.match(row);
    if (match == HeaderFinder::Match::kNone) return nullptr;
    if (match == HeaderFinder::Match::kSameOrder) {
      return std::make_exception_ptr(Error(
          Code::kInvalidArgument, absl::StrCat("the row repeats the header; ", kHeaderAdvice)));
    }
    fail(Code::kDataLoss,
         "the row is a header with the columns in another order, so the rest of the file is not "
         "read; ",
         kHeaderAdvice);
  }

  const HeaderFinder& headers;
};

class CsvCodec final : public Codec {
 public:
  CsvCodec(std::shared_ptr<const CsvTable> table, CsvLayout layout)
      : table_(std::move(table)),
        layout_(std::move(layout)),
        headers_(layout_.dialect),
        targets_(layout_.names.size(), kUnwanted) {
    const bool keeps = table_->options.blank_rows == io::BlankRows::kKeep;
    layout_.dialect.keeps_blanks = keeps || table_->doubts_blanks;
    layout_.dialect.one_column = keeps && layout_.names.size() == 1;
    headers_.add(layout_.header.names);
    if (!table_->options.names.empty()) {
      check_against_first(layout_.header, table_->header, table_->options);
      if (table_->options.header != false) {
        headers_.add(table_->options.names);
        headers_.add(table_->header.names);
      }
    }
    const bool as_in_first = layout_.names == table_->names;
    const NameIndex cells(as_in_first ? std::span<const std::string>() : layout_.names);
    const auto is_here = [&](const std::string& name) { return cells.find(name).has_value(); };
    if (!as_in_first && !layout_.names.empty() && std::ranges::none_of(table_->names, is_here)) {
      fail(Code::kInvalidArgument, "the header starts with ", excerpt(layout_.names.front()),
           ", and has none of the first file's columns; give every file its header");
    }
    for (std::size_t i = 0; i < table_->columns.size() && !layout_.names.empty(); ++i) {
      const Column& column = table_->columns[i];
      const std::string& name = table_->names[column.source];
      const auto cell = as_in_first ? column.source : find_cell(cells, name);
      if (cell && targets_[*cell] == kUnwanted) {
        targets_[*cell] = i;
      } else if (column.fallback) {
        absent_.push_back(i);
      } else {
        fail(Code::kNotFound, "there is no column ", quoted_name(name),
             ", which the first file has; give it a value in defaults, or leave it out of columns");
      }
    }
    if (!as_in_first && table_->options.columns.empty()) refuse_new_columns();
  }

  Place start() const override { return layout_.start; }

  std::unique_ptr<Scanner> scanner(Input& input, std::int64_t number) const override {
    return std::make_unique<TextScanner<RowRules>>(input, number, table_->limit,
                                                   RowRules{layout_.dialect, headers_});
  }

  void decode(Chunk& chunk, BlockPool& memory) const override {
    const bool has_text = std::ranges::count(table_->columns, DType::kText, &Column::dtype) > 0;
    const bool all_utf8 = has_text && is_bulk_utf8(text_of(chunk.bytes));
    std::vector<ColumnWriter> writers;
    writers.reserve(table_->columns.size());
    for (const Column& column : table_->columns)
      writers.emplace_back(column, *table_, chunk, all_utf8, memory);
    for (std::size_t row = 0; row < chunk.records.size(); ++row) {
      Record& record = chunk.records[row];
      try {
        if (!record.error) decode_row(chunk.text(record), row, writers);
      } catch (const Error&) {
        record.error = std::current_exception();
      }
    }
    const std::span<Tensor> columns = Tensors::reset(chunk.columns, table_->spec.structure());
    for (std::size_t i = 0; i < columns.size(); ++i) columns[i] = std::move(writers[i]).finish();
  }

 private:
  static constexpr std::size_t kUnwanted = -1;

  // If the first file has both "t" and "T", neither stands for the other.
  std::optional<std::size_t> find_cell(const NameIndex& cells, const std::string& name) const {
    const std::optional<std::size_t> cell = cells.find(name);
    if (!cell || layout_.names[*cell] == name) return cell;
    return std::ranges::count(table_->names, layout_.names[*cell]) > 0 ? std::nullopt : cell;
  }

  // Such a column's values would be lost. If it was renamed, a default would stand in for them.
  void refuse_new_columns() {
    const auto unwanted = std::ranges::find(targets_, kUnwanted);
    if (unwanted == targets_.end() || !layout_.has_rows) return;
    if (layout_.header_cells == 0) {
      // Further cells may be empty ones after the last column. check_width() refuses any others.
      targets_.erase(unwanted, targets_.end());
      return;
    }
    fail(Code::kInvalidArgument, "column ", excerpt(layout_.names[unwanted - targets_.begin()]),
         " is one more than the first file has; list this file first, or choose the columns to "
         "read with columns");
  }

  void decode_row(std::string_view text, std::size_t row, std::span<ColumnWriter> writers) const {
    if (table_->doubts_blanks && Dialect{layout_.dialect.delimiter}.is_blank(text)) {
      fail(Code::kInvalidArgument,
           "the row has no values, and every column has a default; set blank_rows to \"keep\" if "
           "it is a row, or else to \"skip\"");
    }
    Cells cells(text, layout_.dialect);
    try {
      for (const std::size_t target : targets_) {
        if (cells.done()) return check_width(text);
        if (target == kUnwanted) {
          cells.next();
        } else {
          writers[target].read(cells, row);
        }
      }
    } catch (const Error&) {
      check_width(text);  // That is the cause, if values have slid into other columns.
      throw;
    }
    if (!cells.done()) check_width(text);
    for (const std::size_t target : absent_) writers[target].write_default(row);
  }

  // Spreadsheets leave empty cells after the last column. What stands under an empty name at the
  // end of the header may be left out, but only by naming the columns.
  void check_width(std::string_view text) const {
    const std::size_t most =
        std::max(targets_.size(), table_->options.columns.empty() ? 0 : layout_.header_cells);
    std::size_t count = 0;
    bool overflows = false;
    for (Cells cells(text, layout_.dialect); !cells.done(); ++count) {
      overflows |= !trimmed(cells.next().text).empty() && count >= most;
    }
    if (count >= targets_.size() && !overflows) return;
    fail(Code::kInvalidArgument, "the row has ", count, count == 1 ? " cell" : " cells",
         ", but the table has ", targets_.size(), targets_.size() == 1 ? " column" : " columns");
  }

  std::shared_ptr<const CsvTable> table_;
  CsvLayout layout_;
  HeaderFinder headers_;
  std::vector<std::size_t> targets_;  // The column for each cell.
  std::vector<std::size_t> absent_;   // The columns that this file lacks.
};

// Returns whether the file has any rows.
bool tally_cells(const CsvCodec& codec, const CsvLayout& layout, const CsvTable& table,
                 Input& input, std::span<CellTally> tallies) {
  std::size_t rows = 0;
  std::vector<std::string_view> row;
  sample_records(codec, input, [&](std::string_view text) {
    row.clear();
    try {
      for (Cells cells(text, layout.dialect); !cells.done();) row.push_back(cells.next().text);
    } catch (const Error&) {
      row.clear();  // It will be met again, at its place in the stream.
    }
    while (row.size() > tallies.size() &&
           (row.size() <= layout.header_cells || trimmed(row.back()).empty()))
      row.pop_back();
    for (std::size_t i = 0; i < row.size() && row.size() == tallies.size(); ++i) {
      if (!table.missing.contains(row[i])) tallies[i].add(row[i], table.options.decimal);
    }
    return ++rows < kSampleRows && rows * tallies.size() < kSampleCells;
  });
  return rows > 0;
}

// Takes the names and dtypes from the first file that has rows.
std::shared_ptr<const CsvTable> describe_table(const std::vector<std::string>& paths,
                                               const io::CsvOptions& options) {
  const auto table = std::make_shared<CsvTable>(
      CsvTable{options, {options.read, SizeLimit::kForText}, iconv_name(options.encoding)});
  std::vector<CellTally> tallies;
  std::string sampled;
  look_into(paths, table->encoding, [&](const std::string& path, Input& input) {
    sampled = path;
    const CsvLayout layout = find_layout(input, options, table->limit);
    if (layout.names.empty()) return false;
    if (!layout.doubt.empty()) warn(absl::StrCat("csv: in ", path, ", ", layout.doubt));
    table->names = layout.names;
    table->header = layout.header;
    tallies.assign(layout.names.size(), {});
    return tally_cells(CsvCodec(table, layout), layout, *table, input, tallies);
  });
  in_file({}, sampled, [&] {
    if (tallies.empty()) fail(Code::kInvalidArgument, "the file is empty, and so has no columns");
    std::vector<Column> found;
    for (std::size_t i = 0; i < tallies.size(); ++i)
      tallies[i].describe(found.emplace_back(Column{{table->names[i]}}));
    table->columns = choose_columns(std::move(found), options.columns, options.dtypes,
                                    options.defaults, options.floats);
    const auto twin = std::ranges::adjacent_find(table->columns, {}, &Column::path);
    if (twin != table->columns.end()) {
      fail(Code::kInvalidArgument, "more than one column is called ", quoted_name(twin->name()),
           "; name them all with names and header = true, or leave it out of columns");
    }
  });
  table->spec = spec_of(table->columns);
  table->doubts_blanks =
      !options.blank_rows && std::ranges::all_of(table->columns, [](const Column& column) {
        return column.fallback.has_value();
      });
  return table;
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset io::csv(const Files& files, const CsvOptions& options) {
  const char delimiter = options.delimiter.value_or(';');
  require(delimiter != '"' && delimiter != '\n' && delimiter != '\r', "csv",
          "the delimiter cannot be a quotation mark or a line ending");
  require(options.decimal == '.' || options.decimal == ',', "csv",
          "decimal must be \".\" or \",\"");
  require(options.skip_lines.value_or(0) >= 0, "csv", "skip_lines must be at least 0");
  return read_records("csv", files, options.read, [&](const std::vector<std::string>& paths) {
    const std::shared_ptr<const CsvTable> table = describe_table(paths, options);
    std::string identity = absl::StrCat(
        identity_of(table->columns), options.header.value_or(options.names.empty()) ? "header" : "",
        options.skip_lines.value_or(0), options.quotes.value_or(true) ? "" : "unquoted",
        table->encoding, options.blank_rows == BlankRows::kKeep ? "blanks" : "");
    identity += {options.decimal, options.delimiter.value_or('?')};
    if (options.missing)
      absl::StrAppend(&identity, "missing ", absl::StrJoin(*options.missing, "\n"));
    const bool keeps_blanks = options.blank_rows == BlankRows::kKeep || table->doubts_blanks;
    std::string scanning = absl::StrCat(
        options.header.value_or(options.names.empty()) ? "one header " : "",
        options.skip_lines.value_or(-1), options.quotes.value_or(true) ? "" : " unquoted",
        keeps_blanks ? " blanks " : " ", std::string(1, options.delimiter.value_or('?')));
    // A row with these names in another order ends a file, as does one with the file's own names.
    if (!options.names.empty() && options.header != false) {
      absl::StrAppend(&scanning, " ", absl::StrJoin(options.names, "\n"), "\n\n",
                      absl::StrJoin(table->header.names, "\n"));
    }
    return Format{.identity = std::move(identity),
                  .scanning = std::move(scanning),
                  .format1 = format1_form_of(table->columns),
                  .spec = table->spec,
                  .unit = Origin::Unit::kLine,
                  .columnar = true,
                  .costly = true,
                  .encoding = table->encoding,
                  .codec = [table](Input& input) {
                    return std::make_shared<CsvCodec>(
                        table, find_layout(input, table->options, table->limit));
                  }};
  });
}

}  // namespace headrace
