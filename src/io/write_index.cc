#include "io/detect.h"
#include "io/records/record_index.h"
#include "storage/patterns.h"

namespace headrace::io {
namespace {

using namespace internal;

constexpr char kWriteIndex[] = "write_index";

Dataset reader_for(const Files& files) {
  const std::string first =
      expand(files.patterns().empty() ? files : files.patterns().front()).front();
  const std::string format = in_file({}, first, [&] { return detect_format(first); });
  if (format == "tfrecord") return tfrecord(files);
  if (format == "webdataset") return webdataset(files);
  if (format == "csv") return csv(files);
  if (format == "jsonl") return jsonl(files);
  if (format == "text_lines") return text_lines(files);
  fail(Code::kInvalidArgument, first,
       format.empty() ? " is not TFRecord, WebDataset, CSV, JSON Lines or text"
                      : " has random access with no index");
}

}  // namespace

void write_index(const Files& files) {
  write_index(in_stage(kWriteIndex, [&] { return reader_for(files); }));
}

void write_index(const Dataset& reader) {
  const RecordFiles* files = record_files_of(reader);
  require(files != nullptr, kWriteIndex, "give a reader of records, with no stage after it");
  write_indexes(*files);
}

}  // namespace headrace::io
