#include <iostream>

#include "absl/strings/numbers.h"
#include "core/numbers.h"
#include "storage/file.h"
#include "storage/patterns.h"
#include "tools/cli/commands.h"
#include "tools/inspect/audio_report.h"
#include "tools/inspect/report.h"

ABSL_FLAG(std::int64_t, records, 3, "How many records to show.");
ABSL_FLAG(std::string, type, "",
          "audio, csv, idx, jsonl, npy, text_lines, tfrecord, tokens or webdataset. By default the "
          "file's contents or name decide.");
ABSL_FLAG(std::string, dtype, "", "That of raw tokens, such as uint16.");
ABSL_FLAG(std::vector<std::string>, columns, {}, "The columns to read. By default, all.");
ABSL_FLAG(std::vector<std::string>, dtypes, {}, "Types for columns, as in zip:string,age:float32.");
ABSL_FLAG(std::string, header, "", "true or false: whether a CSV file's first row has the names.");
ABSL_FLAG(std::string, delimiter, "", "One character, or tab. By default, each file's own.");
ABSL_FLAG(std::int64_t, skip_lines, -1, "The lines above a CSV table. By default, any title.");
ABSL_FLAG(std::string, decimal, ".", "The decimal mark of a CSV file.");
ABSL_FLAG(std::vector<std::string>, names, {}, "Names for the columns of a CSV file, in order.");
ABSL_FLAG(std::vector<std::string>, defaults, {},
          "Values for what is missing, as in age:0,city:none.");
ABSL_FLAG(std::vector<std::string>, missing, {},
          "What stands for a missing number in a CSV file. By default, NA and the like.");
ABSL_FLAG(std::string, blank_rows, "", "skip or keep, for rows of only delimiters.");
ABSL_FLAG(std::string, encoding, "utf-8", "That of a CSV file, or of lines of text.");
ABSL_FLAG(std::string, floats, "float64", "The dtype of a CSV file's inferred floats.");
ABSL_FLAG(std::int64_t, header_bytes, 0, "To pass over before raw tokens.");
ABSL_FLAG(std::int64_t, max_record_bytes, 0,
          "The limit on a record or a line. 0 is the usual one.");

namespace headrace::cli {
namespace {

using namespace internal;

char character(const char* flag, const std::string& value) {
  if (value == "tab" || value == "\\t") return '\t';
  if (value.size() != 1) fail(Code::kInvalidArgument, "--", flag, " must be one character");
  return value[0];
}

std::map<std::string, std::string> pairs(const absl::Flag<std::vector<std::string>>& flag,
                                         const char* usage) {
  std::map<std::string, std::string> found;
  for (const std::string& entry : absl::GetFlag(flag)) {
    const std::size_t colon = entry.rfind(':');
    if (colon == std::string::npos) fail(Code::kInvalidArgument, usage);
    found[entry.substr(0, colon)] = entry.substr(colon + 1);
  }
  return found;
}

Tensor value_in(const std::string& text) {
  if (std::int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return Tensor::scalar(integer);
  if (double number = 0; absl::SimpleAtod(text, &number)) return Tensor::scalar(number);
  return Tensor::scalar(text);
}

std::optional<io::BlankRows> chosen_blank_rows() {
  const std::string choice = absl::GetFlag(FLAGS_blank_rows);
  if (choice.empty()) return std::nullopt;
  if (choice != "skip" && choice != "keep")
    fail(Code::kInvalidArgument, "--blank_rows must be skip or keep");
  return choice == "keep" ? io::BlankRows::kKeep : io::BlankRows::kSkip;
}

inspect::Settings read_settings() {
  inspect::Settings settings{absl::GetFlag(FLAGS_type)};
  if (const std::string dtype = absl::GetFlag(FLAGS_dtype); !dtype.empty())
    settings.token_dtype = dtype_named(dtype);
  io::CsvOptions& table = settings.table;
  table.columns = absl::GetFlag(FLAGS_columns);
  for (const auto& [column, name] : pairs(FLAGS_dtypes, "--dtypes takes pairs such as age:float32"))
    table.dtypes[column] = name == "string" ? DType::kText : dtype_named(name);
  for (const auto& [column, text] : pairs(FLAGS_defaults, "--defaults takes pairs such as age:0"))
    table.defaults[column] = value_in(text);
  table.header = true_or_false(FLAGS_header, "header");
  if (const std::string delimiter = absl::GetFlag(FLAGS_delimiter); !delimiter.empty())
    table.delimiter = character("delimiter", delimiter);
  if (const std::int64_t lines = absl::GetFlag(FLAGS_skip_lines); lines != -1)
    table.skip_lines = lines;
  if (const std::int64_t limit = absl::GetFlag(FLAGS_max_record_bytes); limit != 0)
    table.read.max_record_bytes = limit;
  table.decimal = character("decimal", absl::GetFlag(FLAGS_decimal));
  table.quotes = chosen_quotes();
  table.names = absl::GetFlag(FLAGS_names);
  if (!absl::GetFlag(FLAGS_missing).empty()) table.missing = absl::GetFlag(FLAGS_missing);
  table.blank_rows = chosen_blank_rows();
  table.encoding = absl::GetFlag(FLAGS_encoding);
  table.floats = dtype_named(absl::GetFlag(FLAGS_floats));
  settings.header_bytes = absl::GetFlag(FLAGS_header_bytes);
  return settings;
}

}  // namespace

void inspect(const Operands& files) {
  if (files.empty()) fail(Code::kInvalidArgument, "give a file, as in headrace inspect train.csv");
  const inspect::Settings settings = read_settings();
  const std::int64_t shown = flag_within<std::int64_t>(FLAGS_records, "records", 0, 100'000);
  std::int64_t bad = 0;
  const char* gap = "";
  for (const std::string& path : expand(files)) {
    if (inspect::is_audio(path, settings)) {
      std::cout << std::exchange(gap, "\n") << inspect::audio_report(path);
      continue;
    }
    for (const inspect::Part& part : inspect::open(path, settings)) {
      std::cout << std::exchange(gap, "\n");
      bad += inspect::report(path, part, shown, std::cout);
    }
  }
  if (bad > 0) fail(Code::kDataLoss, bad, bad == 1 ? " record is bad" : " records are bad");
}

}  // namespace headrace::cli
