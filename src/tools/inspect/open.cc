#include "tools/inspect/open.h"

#include "io/arrays/npy_array.h"
#include "io/columns/values.h"
#include "io/detect.h"
#include "io/records/records.h"
#include "storage/mapping.h"
#include "tools/inspect/example_fields.h"

namespace headrace::inspect {
namespace {

using namespace internal;

std::string detect(const std::string& path, const Settings& settings) {
  std::string type = settings.token_dtype ? "tokens" : detect_format(path);
  if (!type.empty()) return type;
  fail(Code::kInvalidArgument,
       "the format is not known; name it with --type or, for raw tokens, give --dtype");
}

// The arrays of an npz file need not have as many rows as each other.
std::vector<Part> open_arrays(const std::string& path, const std::vector<std::string>& columns) {
  const Mapping mapping(path, version_of(path));
  const Mapping::Reading reading(mapping);
  const Tensor& whole = mapping.bytes();
  if (!starts_npz(text_of(whole)) || !columns.empty()) return {{"npy", io::npy(path, {columns})}};
  std::vector<Part> parts;
  for (const std::string& name : arrays_in_npz(whole))
    parts.push_back({"npy", io::npy(path, {{name}})});
  return parts;
}

std::vector<Part> open_as(const std::string& type, const std::string& path,
                          const Settings& settings) {
  const io::CsvOptions& table = settings.table;
  if (type == "csv") return {{type, io::csv(path, table)}};
  if (type == "idx") return {{type, io::idx(path)}};
  if (type == "jsonl")
    return {{type, io::jsonl(path, {.columns = table.columns,
                                    .dtypes = table.dtypes,
                                    .defaults = table.defaults,
                                    .read = table.read})}};
  if (type == "npy") return open_arrays(path, table.columns);
  if (type == "text_lines") return {{type, io::text_lines(path, table.read, table.encoding)}};
  if (type == "tfrecord") return {with_examples_parsed({type, io::tfrecord(path, table.read)})};
  if (type == "webdataset")
    return {{type, io::webdataset(path, {.columns = table.columns,
                                         .dtypes = table.dtypes,
                                         .defaults = table.defaults,
                                         .read = table.read})}};
  if (type != "tokens") {
    fail(
        Code::kInvalidArgument, "unknown type ", excerpt(type),
        "; the types are audio, csv, idx, jsonl, npy, text_lines, tfrecord, tokens and webdataset");
  }
  if (!settings.token_dtype) fail(Code::kInvalidArgument, "give the tokens' type with --dtype");
  return {
      {type, io::tokens(path, *settings.token_dtype, 1, {.header_bytes = settings.header_bytes})}};
}

}  // namespace

std::vector<Part> open(const std::string& path, const Settings& settings) {
  return in_file({}, path, [&] {
    return open_as(settings.type.empty() ? detect(path, settings) : settings.type, path, settings);
  });
}

}  // namespace headrace::inspect
