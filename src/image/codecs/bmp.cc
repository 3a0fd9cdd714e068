// BMP has no small library that reads its run-length forms and notices a truncated file.
#include <algorithm>
#include <array>
#include <bit>

#include "core/errors.h"
#include "image/codecs/raster.h"

namespace headrace::image {
namespace {

using internal::fail;

enum Compression : std::uint8_t { kNone, kRuns8, kRuns4, kMasks };

constexpr std::size_t kInfoStart = 14;
constexpr std::size_t kOs2InfoSize = 12;

class BmpFile {
 public:
  explicit BmpFile(std::string_view file) : file_(file), info_size_(number(kInfoStart, 4)) {}

  Raster read(const DecodeOptions& options) const {
    const bool is_os2 = info_size_ == kOs2InfoSize;
    if (!is_os2 && info_size_ < 40) fail(Code::kDataLoss, "the BMP file's header is damaged");
    const std::int64_t width =
        is_os2 ? number(18, 2) : std::int64_t{static_cast<std::int32_t>(number(18, 4))};
    const std::int64_t height =
        is_os2 ? number(20, 2) : std::int64_t{static_cast<std::int32_t>(number(22, 4))};
    const int bits = static_cast<int>(number(is_os2 ? 24 : 28, 2));
    const std::uint32_t compression = is_os2 ? std::uint32_t{kNone} : number(30, 4);
    const bool is_indexed = bits == 1 || bits == 2 || bits == 4 || bits == 8;
    const bool has_runs =
        (compression == kRuns8 && bits == 8) || (compression == kRuns4 && bits == 4);
    const bool is_plain =
        compression == kNone && (is_indexed || bits == 16 || bits == 24 || bits == 32);
    if (!has_runs && !is_plain && !(compression == kMasks && (bits == 16 || bits == 32))) {
      fail(Code::kInvalidArgument, "cannot decode a BMP of ", bits, " bits with compression ",
           compression);
    }

    // Rows run from the bottom up, unless the height is negative.
    const Size size(std::abs(height), width);
    check_pixels(size, options);
    const std::size_t start = number(10, 4);
    const std::size_t pitch = (width * bits + 31) / 32 * 4;
    if (!has_runs) bytes(start, (size.height - 1) * pitch + (width * bits + 7) / 8);
    Raster raster(size, is_indexed ? 1 : 4, false, options);
    const auto row = [&](std::int64_t y) { return raster.row(height < 0 ? y : height - 1 - y); };
    if (is_indexed) raster.palette = palette(bits);
    if (has_runs) {
      read_runs(start, bits, size, row);
      return raster;
    }
    const std::array<std::uint32_t, 4> channel_masks = masks(bits, compression == kMasks);
    for (std::int64_t y = 0; y < size.height; ++y) {
      const std::uint8_t* in = bytes(start + y * pitch, 0);
      if (is_indexed) {
        unpack_bits(in, bits, width, row(y));
      } else {
        split_pixels(in, bits / 8, channel_masks, width, row(y));
      }
    }
    return raster;
  }

 private:
  const std::uint8_t* bytes(std::size_t offset, std::size_t count) const {
    if (offset > file_.size() || count > file_.size() - offset)
      fail(Code::kDataLoss, "the BMP file is truncated");
    return reinterpret_cast<const std::uint8_t*>(file_.data()) + offset;
  }

  static std::uint32_t little_endian(const std::uint8_t* in, int size) {
    std::uint32_t value = 0;
    for (int i = 0; i < size; ++i) value |= std::uint32_t{in[i]} << 8 * i;
    return value;
  }

  std::uint32_t number(std::size_t offset, int size) const {
    return little_endian(bytes(offset, size), size);
  }

  Palette palette(int bits) const {
    const bool is_os2 = info_size_ == kOs2InfoSize;
    const std::uint32_t stated = is_os2 ? 0 : number(46, 4);
    const std::uint32_t count = stated == 0 ? 1U << bits : std::min(stated, 256U);
    Palette colours = grey_ramp(0);
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint8_t* bgr = bytes(kInfoStart + info_size_ + i * (is_os2 ? 3 : 4), 3);
      colours[i] = {bgr[2], bgr[1], bgr[0], 255};
    }
    return colours;
  }

  // The bits of a pixel that are its red, green, blue and alpha.
  std::array<std::uint32_t, 4> masks(int bits, bool are_given) const {
    if (are_given)
      return {number(54, 4), number(58, 4), number(62, 4), info_size_ >= 56 ? number(66, 4) : 0};
    if (bits == 16) return {0x7C00, 0x3E0, 0x1F, 0};
    return {0xFF0000, 0xFF00, 0xFF, 0};
  }

  static void split_pixels(const std::uint8_t* in, int pixel_bytes,
                           const std::array<std::uint32_t, 4>& masks, std::int64_t count,
                           std::uint8_t* out) {
    for (int c = 0; c < 4; ++c) {
      const int shift = std::countr_zero(masks[c]) % 32;
      const std::uint64_t most = masks[c] >> shift;
      for (std::int64_t x = 0; x < count; ++x) {
        const std::uint64_t level =
            little_endian(in + x * pixel_bytes, pixel_bytes) >> shift & most;
        out[4 * x + c] = most == 255 ? level : most != 0 ? level * 255 / most : c == 3 ? 255 : 0;
      }
    }
  }

  // Pairs of bytes: a count and a value to repeat, or else 0 and a command. Pixels that the
  // commands pass over have index 0.
  void read_runs(std::size_t at, int bits, Size size, const auto& row) const {
    enum Command : std::uint8_t { kEndOfRow, kEndOfImage, kMove };
    std::int64_t x = 0;
    for (std::int64_t y = 0; y < size.height && (y + 1 < size.height || x < size.width);) {
      const std::uint8_t* pair = bytes(at, 2);
      at += 2;
      std::array<std::uint8_t, 256> pixels{};
      int count = pair[0];
      if (count > 0) {
        unpack_bits(pair + 1, bits, 8 / bits, pixels.data());
        for (int i = 8 / bits; i < count; ++i) pixels[i] = pixels[i - 8 / bits];
      } else if (pair[1] == kEndOfImage) {
        return;
      } else if (pair[1] == kEndOfRow) {
        x = 0;
        ++y;
      } else if (pair[1] == kMove) {
        x += number(at, 1);
        y += number(at + 1, 1);
        at += 2;
      } else {
        count = pair[1];
        const std::size_t length = std::size_t{2} * ((count * bits + 15) / 16);
        unpack_bits(bytes(at, length), bits, count, pixels.data());
        at += length;
      }
      if (count > 0 && x < size.width)
        std::copy_n(pixels.begin(), std::min<std::int64_t>(count, size.width - x), row(y) + x);
      x += count;
    }
  }

  std::string_view file_;
  std::size_t info_size_;
};

}  // namespace

std::unique_ptr<Decoder> open_bmp(std::string_view file, const DecodeOptions& options) {
  return decoder_of(BmpFile(file).read(options), "BMP", options);
}

}  // namespace headrace::image
