// Reading a data file without being told what it is.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headrace/io.h"

namespace headrace::inspect {

struct Settings {
  std::string type{};  // The name of a reader. Default: by the contents, or else the file's name.
  io::CsvOptions table{};  // Its columns, dtypes and limit serve other readers too.
  std::optional<DType> token_dtype{};
  std::int64_t header_bytes = 0;
};

// Something to report on. A file has one, except that an npz file has one for each array.
struct Part {
  std::string type;
  Dataset records;
};

std::vector<Part> open(const std::string& path, const Settings& settings);

}  // namespace headrace::inspect
