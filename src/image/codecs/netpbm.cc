// PBM, PGM and PPM: a few numbers as text, and then the samples as text or as bytes. Netpbm's own
// library reads only from a FILE, and handles errors for the whole process.
#include <charconv>
#include <cmath>
#include <cstring>

#include "absl/strings/ascii.h"
#include "core/errors.h"
#include "image/codecs/raster.h"

namespace headrace::image {
namespace {

using internal::fail;

class NetpbmText {
 public:
  explicit NetpbmText(std::string_view text) : unread_(text) {}

  // The digits of a bitmap need no spaces between them, so they have a `most_digits` of 1.
  std::uint32_t number(std::size_t most_digits = 32) {
    while (!unread_.empty() && (absl::ascii_isspace(unread_[0]) || unread_[0] == '#'))
      take(unread_[0] == '#' ? std::min(unread_.find_first_of("\r\n"), unread_.size()) : 1);
    require_left(1);
    const char* first = unread_.data();
    std::uint32_t value = 0;
    const auto [end, error] =
        std::from_chars(first, first + std::min(most_digits, unread_.size()), value);
    if (error != std::errc())
      fail(Code::kDataLoss, "the Netpbm file has other text in place of a number");
    take(end - first);
    return value;
  }

  void require_left(std::size_t count) const {
    if (count > unread_.size()) fail(Code::kDataLoss, "the Netpbm file is truncated");
  }

  const std::uint8_t* take(std::size_t count) {
    require_left(count);
    const char* first = unread_.data();
    unread_.remove_prefix(count);
    return reinterpret_cast<const std::uint8_t*>(first);
  }

 private:
  std::string_view unread_;
};

Raster read_bitmap(NetpbmText& text, Size size, bool is_text, const DecodeOptions& options) {
  const std::int64_t pitch = (size.width + 7) / 8;
  text.require_left(size.height * pitch);
  Raster raster(size, 1, false, options);
  raster.palette = grey_ramp(2, true);
  if (!is_text) text.take(1);
  for (std::int64_t y = 0; y < size.height; ++y) {
    if (!is_text) unpack_bits(text.take(pitch), 1, size.width, raster.row(y));
    for (std::int64_t x = 0; is_text && x < size.width; ++x) raster.row(y)[x] = text.number(1);
  }
  return raster;
}

// Scales the levels from the file's own maximum to that of the result.
Raster read_levels(NetpbmText& text, Size size, int channels, bool is_text,
                   const DecodeOptions& options) {
  const std::uint64_t most = text.number();
  if (most < 1 || most > 65535) fail(Code::kDataLoss, "the Netpbm file's greatest level is ", most);
  const bool has_16_bits = most > 255;
  check_levels("Netpbm image", channels, has_16_bits && channels == 1, options);
  const std::int64_t count = size.height * size.width * channels;
  text.require_left(count);
  Raster raster(size, channels, has_16_bits && dtype_of(options) == DType::kUInt16, options);
  const std::uint8_t* in = is_text ? nullptr : text.take(1 + count * (has_16_bits ? 2 : 1)) + 1;
  if (!is_text && most == 255) {
    std::memcpy(raster.row(0), in, count);
    return raster;
  }
  const std::uint64_t range = options.palette_indices ? most : raster.is_wide ? 65535 : 255;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::uint64_t stored = is_text       ? text.number()
                                 : has_16_bits ? in[2 * i] << 8 | in[2 * i + 1]
                                               : in[i];
    if (stored > most)
      fail(Code::kDataLoss, "the Netpbm file has a level above its greatest, ", most);
    // Halves go to the even level, as in Pillow.
    const auto level = static_cast<std::uint16_t>(std::nearbyint(
        static_cast<double>(stored) / static_cast<double>(most) * static_cast<double>(range)));
    if (raster.is_wide) {
      std::memcpy(&raster.pixels[2 * i], &level, sizeof(level));
    } else {
      raster.pixels[i] = level;
    }
  }
  return raster;
}

}  // namespace

// The digit after the "P" is 1, 2 or 3 for a bitmap, greys or colours as text, and 3 more as bytes.
std::unique_ptr<Decoder> open_netpbm(std::string_view file, const DecodeOptions& options) {
  const int kind = (file[1] - '1') % 3;
  const bool is_text = file[1] <= '3';
  NetpbmText text(file.substr(2));
  const std::int64_t width = text.number();
  const Size size(text.number(), width);
  check_pixels(size, options);
  return decoder_of(kind == 0 ? read_bitmap(text, size, is_text, options)
                              : read_levels(text, size, kind == 1 ? 1 : 3, is_text, options),
                    "Netpbm image", options);
}

}  // namespace headrace::image
