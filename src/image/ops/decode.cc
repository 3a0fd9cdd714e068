#include "absl/strings/str_format.h"
#include "core/errors.h"
#include "core/system/launcher.h"
#include "core/system/process.h"
#include "image/jpeg/seek_index.h"
#include "image/ops/chain.h"
#include "storage/cache_folder.h"

namespace headrace::image {
namespace {

// Eight processes on a host then take at most a quarter of its memory.
constexpr std::size_t kIndexShare = 32;

std::string name_of(const DecodeOptions& options) {
  std::string arguments;
  if (options.channels != 3) absl::StrAppend(&arguments, ", channels=", options.channels);
  if (options.apply_orientation) arguments += ", apply_orientation";
  if (options.min_size) absl::StrAppend(&arguments, ", min_size=", *options.min_size);
  if (options.palette_indices) arguments += ", palette_indices";
  if (options.dtype == DType::kUInt16) arguments += ", dtype=uint16";
  return arguments.empty() ? "decode" : "decode(" + arguments.substr(2) + ")";
}

}  // namespace

std::string Decoding::advice() const {
  const std::int64_t processes = internal::processes_in_job();
  if (index == nullptr || processes == 1 || internal::shared_content_store() != nullptr) return {};
  const auto [visits, surveys, survey_time] = index->totals();
  if (10 * surveys <= visits) return {};
  return absl::StrFormat(
      "Of %d JPEG files decoded, %d were new to this process, and surveying those took %.2f s. "
      "Set $HEADRACE_CACHE_DIR to a folder on a local disk, and the job's processes will share "
      "their "
      "surveys, with each other and with later runs: that saves about %.2f ms for each such file.",
      visits, surveys, survey_time, 1e3 * survey_time / static_cast<double>(surveys));
}

Op decode(const DecodeOptions& options) {
  using internal::require;
  const int channels = options.channels;
  require(channels == 1 || channels == 3 || channels == 4, "decode", "channels must be 1, 3 or 4");
  require(options.max_pixels >= 1, "decode", "max_pixels must be at least 1");
  require(options.min_size.value_or(1) >= 1, "decode", "min_size must be at least 1");
  require(!options.palette_indices || channels == 1, "decode", "palette_indices needs channels=1");

  require(!options.dtype || options.dtype == DType::kUInt8 || options.dtype == DType::kUInt16,
          "decode", "the dtype must be uint8 or uint16");
  auto chain = std::make_shared<Chain>();
  Decoding& decoding = chain->decoding.emplace(Decoding{name_of(options), options});
  const std::size_t limit =
      options.index_bytes.value_or(internal::allowance().memory / kIndexShare);
  if (limit > 0) decoding.index = std::make_shared<SeekIndex>(limit);
  return Op(std::move(chain));
}

}  // namespace headrace::image
