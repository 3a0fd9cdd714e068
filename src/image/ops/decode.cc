#include "core/errors.h"
#include "core/system/process.h"
#include "image/jpeg/seek_index.h"
#include "image/jpeg/seeker.h"
#include "image/ops/chain.h"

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
  if (limit > 0 && seeking_works()) decoding.index = std::make_shared<SeekIndex>(limit);
  return Op(std::move(chain));
}

}  // namespace headrace::image
