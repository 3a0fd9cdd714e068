#include <iostream>

#include "absl/strings/numbers.h"
#include "cli/commands.h"
#include "core/file.h"
#include "core/numbers.h"
#include "inspect/report.h"

ABSL_FLAG(std::int64_t, records, 3, "How many records to show.");
ABSL_FLAG(std::string, type, "",
          "csv, idx, jsonl, npy, text_lines, tfrecord, tokens or webdataset. By default the file's "
          "contents or name decide.");
ABSL_FLAG(std::string, dtype, "", "That of raw tokens, such as uint16.");
ABSL_FLAG(std::vector<std::string>, columns, {}, "The columns to read. By default, all.");
ABSL_FLAG(std::vector<std::string>, dtypes, {}, "Types for columns, as in zip:string,age:float32.");
ABSL_FLAG(std::string, header, "", "true or false: whether a CSV file's first row has the names.");
ABSL_FLAG(std::string, delimiter, "", "One character, or tab. By default, each file's own.");
ABSL_FLAG(std::int64_t, skip_lines, -1, "The lines above a CSV table. By default, any title.");
ABSL_FLAG(std::string, decimal, ".", "The decimal mark of a CSV file.");
ABSL_FLAG(bool, quotes, true, "Whether quotation marks quote the cells of a CSV file.");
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

inspect::Settings read_settings() {
  inspect::Settings settings{absl::GetFlag(FLAGS_type)};
  if (const std::string dtype = absl::GetFlag(FLAGS_dtype); !dtype.empty())
    settings.token_dtype = dtype_named(dtype);
  io::CsvOptions& table = settings.table;
  table.columns = absl::GetFlag(FLAGS_columns);
  for (const std::string& entry : absl::GetFlag(FLAGS_dtypes)) {
    const std::size_t colon = entry.rfind(':');
    if (colon == std::string::npos)
      fail(Code::kInvalidArgument, "--dtypes takes pairs such as age:float32");
    const std::string name = entry.substr(colon + 1);
    table.dtypes[entry.substr(0, colon)] = name == "string" ? DType::kBytes : dtype_named(name);
  }
  if (const std::string header = absl::GetFlag(FLAGS_header); !header.empty()) {
    if (!absl::SimpleAtob(header, &table.header.emplace()))
      fail(Code::kInvalidArgument, "--header must be true or false");
  }
  if (const std::string delimiter = absl::GetFlag(FLAGS_delimiter); !delimiter.empty())
    table.delimiter = character("delimiter", delimiter);
  if (const std::int64_t lines = absl::GetFlag(FLAGS_skip_lines); lines != -1)
    table.skip_lines = lines;
  if (const std::int64_t limit = absl::GetFlag(FLAGS_max_record_bytes); limit != 0)
    table.read.max_record_bytes = limit;
  table.decimal = character("decimal", absl::GetFlag(FLAGS_decimal));
  table.quotes = absl::GetFlag(FLAGS_quotes);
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
    for (const inspect::Part& part : inspect::open(path, settings)) {
      std::cout << std::exchange(gap, "\n");
      bad += inspect::report(path, part, shown, std::cout);
    }
  }
  if (bad > 0) fail(Code::kDataLoss, bad, bad == 1 ? " record is bad" : " records are bad");
}

}  // namespace headrace::cli
