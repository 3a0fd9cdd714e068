#include "io/detect.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "core/errors.h"
#include "io/arrays/npy_array.h"
#include "io/records/input.h"
#include "io/records/unpacking/archive.h"
#include "io/tfrecord/tfrecord.h"

namespace headrace::internal {
namespace {

using namespace std::string_view_literals;

// Before any ending for compression.
std::string extension_of(const std::string& path) {
  std::filesystem::path name =
      absl::AsciiStrToLower(std::filesystem::path(path).filename().string());
  if (std::ranges::count(std::array{".gz", ".zst", ".xz", ".bz2"}, name.extension()) > 0)
    name = name.stem();
  return name.extension();
}

}  // namespace

std::string detect_format(const std::string& path) {
  Input input(path, {.compression = tfrecord_compression});
  const std::string_view head = input.glance(512);
  const std::string extension = extension_of(path);
  if (starts_tfrecord(head) || extension.starts_with(".tfrec")) return "tfrecord";
  if (starts_tar(head) || extension == ".tar" || extension == ".tgz") return "webdataset";
  if (starts_npy(head) || extension == ".npy" ||
      (starts_npz(head) && head.find(".npy") != std::string_view::npos))
    return "npy";
  if (starts_npz(head)) return "text_lines";  // Which says what it is.
  if (extension == ".csv" || extension == ".tsv") return "csv";
  if (extension.starts_with(".json") || extension == ".ndjson" || head.starts_with("{\""))
    return "jsonl";
  if (head.starts_with("PAR1") || head.starts_with("ARROW1")) {
    fail(Code::kInvalidArgument,
         "Parquet and Arrow files are read in Python, through io.parquet or Dataset.from_arrow");
  }
  if (head.size() > 4 && head.starts_with("\0\0"sv) && head[2] >= 8 && head[2] <= 14 && head[3] > 0)
    return "idx";
  if (head.find('\0') == std::string_view::npos || head.starts_with("\xFF\xFE"))
    return "text_lines";
  return "";
}

}  // namespace headrace::internal
