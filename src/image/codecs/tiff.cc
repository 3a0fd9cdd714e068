#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "core/errors.h"
#include "image/codecs/raster.h"

namespace headrace::image {
namespace {

using internal::fail;

// Owns a libtiff reader of the first page, and turns its errors into exceptions.
class Libtiff {
 public:
  explicit Libtiff(std::string_view file) : file_(file) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), note<true>, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), note<false>, this);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), tmsize_t{1} << 30);
    tiff_.reset(TIFFClientOpenExt(
        "the file", "rm", this, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; },
        seek, [](thandle_t) { return 0; },
        [](thandle_t self) -> toff_t { return of(self).file_.size(); }, nullptr, nullptr,
        options.get()));
    // It reports bad tags that it can do without, too.
    if (tiff_ != nullptr) error_.clear();
    check(tiff_ != nullptr);
    ran_out_ = false;
  }

  TIFF* get() const { return tiff_.get(); }

  // Throws if a call has failed, or has reported an error.
  void check(bool succeeded) const {
    if (succeeded && error_.empty()) return;
    if (ran_out_) fail(Code::kDataLoss, "the TIFF file is truncated");
    fail(Code::kDataLoss, "cannot decode the TIFF: ", error_.empty() ? "it is damaged" : error_);
  }

  template <typename T = std::uint16_t>
  T field(std::uint32_t tag, T otherwise = 0) const {
    TIFFGetFieldDefaulted(get(), tag, &otherwise);
    return otherwise;
  }

 private:
  static Libtiff& of(void* self) { return *static_cast<Libtiff*>(self); }

  static tmsize_t read(thandle_t handle, void* out, tmsize_t size) {
    Libtiff& self = of(handle);
    const std::size_t count =
        self.file_.copy(static_cast<char*>(out), size, std::min(self.position_, self.file_.size()));
    self.position_ += count;
    self.ran_out_ |= std::cmp_less(count, size);
    return static_cast<tmsize_t>(count);
  }

  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    Libtiff& self = of(handle);
    self.position_ = offset + (whence == SEEK_CUR   ? self.position_
                               : whence == SEEK_END ? self.file_.size()
                                                    : 0);
    return self.position_;
  }

  // JPEG and fax data that ends too soon brings only a warning, and made-up pixels.
  template <bool kIsError>
  static int note(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                  va_list arguments) {
    std::array<char, 256> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    const bool counts = kIsError || absl::StrContains(text.data(), "remature") ||
                        absl::StrContains(text.data(), "Improper JPEG");
    if (counts && of(self).error_.empty()) of(self).error_ = text.data();
    return 1;
  }

  std::string_view file_;
  std::size_t position_ = 0;
  bool ran_out_ = false;
  std::string error_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

// Copies the samples of every strip or tile into `raster`.
void read_samples(const Libtiff& tiff, int bits, const Raster& raster,
                  const DecodeOptions& options) {
  const bool is_tiled = TIFFIsTiled(tiff.get()) != 0;
  const auto length = [&](std::uint32_t tag) -> std::int64_t {
    return tiff.field<std::uint32_t>(tag);
  };
  const Size piece = is_tiled ? Size(length(TIFFTAG_TILELENGTH), length(TIFFTAG_TILEWIDTH))
                              : Size(std::min(length(TIFFTAG_ROWSPERSTRIP), raster.size.height),
                                     raster.size.width);
  check_pixels(piece, options);
  const int planes =
      tiff.field(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? raster.channels : 1;
  const std::size_t stored_bytes =
      raster.pixel_bytes() / planes;  // Of a pixel, once it is unpacked.
  const std::int64_t pitch = (piece.width * raster.channels / planes * bits + 7) / 8;
  const auto buffer = std::make_unique<std::uint8_t[]>(piece.height * pitch);

  const auto read_piece = [&](int plane, const Rect& part) {
    const tmsize_t size = part.height * pitch;
    const tmsize_t got =
        is_tiled ? TIFFReadEncodedTile(tiff.get(),
                                       TIFFComputeTile(tiff.get(), part.left, part.top, 0, plane),
                                       buffer.get(), piece.height * pitch)
                 : TIFFReadEncodedStrip(tiff.get(), TIFFComputeStrip(tiff.get(), part.top, plane),
                                        buffer.get(), size);
    tiff.check(got >= size);
    for (std::int64_t y = 0; y < part.height; ++y) {
      const std::uint8_t* in = &buffer[y * pitch];
      std::uint8_t* out = raster.row(part.top + y) + part.left * raster.pixel_bytes();
      if (bits < 8) {
        unpack_bits(in, bits, part.width, out);
      } else if (planes == 1) {
        std::memcpy(out, in, part.width * stored_bytes);
      } else {
        for (std::int64_t x = 0; x < part.width; ++x)
          std::memcpy(out + (x * planes + plane) * stored_bytes, in + x * stored_bytes,
                      stored_bytes);
      }
    }
  };
  for (int plane = 0; plane < planes; ++plane) {
    for (std::int64_t top = 0; top < raster.size.height; top += piece.height) {
      for (std::int64_t left = 0; left < raster.size.width; left += piece.width)
        read_piece(plane, Rect::of(raster.size).overlap({top, left, piece.height, piece.width}));
    }
  }
}

Palette colour_map(const Libtiff& tiff, int bits) {
  std::array<std::uint16_t*, 3> levels{};
  tiff.check(TIFFGetField(tiff.get(), TIFFTAG_COLORMAP, &levels[0], &levels[1], &levels[2]) != 0);
  Palette palette = grey_ramp(0);
  for (int i = 0; i < 1 << bits; ++i) {
    for (int c = 0; c < 3; ++c) palette[i][c] = levels[c][i] >> 8;
  }
  return palette;
}

// Makes 0 black, and any extra sample plain alpha. TIFF also has a kind of alpha by which the
// colours have been multiplied already, and a kind of extra sample that means nothing.
template <typename Sample>
void make_levels_plain(const Libtiff& tiff, bool starts_white, const Raster& raster) {
  constexpr std::uint32_t kMost = std::numeric_limits<Sample>::max();
  std::uint16_t count = 0;
  std::uint16_t* kinds = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
  const int colours = raster.channels < 3 ? 1 : 3;
  const int extra = count > 0 && raster.channels > colours ? kinds[0] : EXTRASAMPLE_UNASSALPHA;
  if (!starts_white && extra == EXTRASAMPLE_UNASSALPHA) return;
  const std::size_t size = raster.pixel_bytes();
  for (std::uint8_t* at = raster.row(0); at != raster.row(raster.size.height); at += size) {
    std::array<Sample, 4> pixel{};
    std::memcpy(pixel.data(), at, size);
    Sample& alpha = pixel[colours];
    const auto make_plain = [&](Sample& level) {
      if (extra == EXTRASAMPLE_ASSOCALPHA)
        level = alpha == 0 ? 0 : std::min(level * kMost / alpha, kMost);
      if (starts_white) level = kMost - level;
    };
    make_plain(pixel[0]);
    if (colours == 3) std::ranges::for_each(std::span(pixel).template subspan<1, 2>(), make_plain);
    if (extra == EXTRASAMPLE_UNSPECIFIED) alpha = kMost;
    std::memcpy(at, pixel.data(), size);
  }
}

// For CMYK, YCbCr and the like, which libtiff converts to 8 bits of RGBA.
Raster read_converted(const Libtiff& tiff, Size size, const DecodeOptions& options) {
  Raster raster(size, 4, false, options);
  std::vector<std::uint32_t> pixels(size.height * size.width);
  tiff.check(TIFFReadRGBAImageOriented(tiff.get(), size.width, size.height, pixels.data(),
                                       tiff.field(TIFFTAG_ORIENTATION), 1) != 0);
  for (std::size_t i = 0; i < 4 * pixels.size(); ++i) raster.pixels[i] = pixels[i / 4] >> i % 4 * 8;
  return raster;
}

Raster read_page(const Libtiff& tiff, const DecodeOptions& options) {
  const Size size(tiff.field<std::uint32_t>(TIFFTAG_IMAGELENGTH),
                  tiff.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH));
  const int bits = tiff.field(TIFFTAG_BITSPERSAMPLE);
  const int channels = tiff.field(TIFFTAG_SAMPLESPERPIXEL);
  const int model = tiff.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  const bool is_indexed =
      channels == 1 && bits <= 8 && model <= PHOTOMETRIC_PALETTE && model != PHOTOMETRIC_RGB;
  if (tiff.field(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT || bits == 0 || 16 % bits != 0) {
    fail(Code::kInvalidArgument, "this TIFF has signed, float or ", bits,
         "-bit samples, and only unsigned ones of 1, 2, 4, 8 or 16 bits can be decoded");
  }
  if (channels > (model <= PHOTOMETRIC_MINISBLACK ? 2 : 4)) {
    fail(Code::kInvalidArgument, "this TIFF has ", channels,
         " bands, and is not grey or colour; read it with a function of your own");
  }
  const bool is_plain =
      model <= PHOTOMETRIC_MINISBLACK || (model == PHOTOMETRIC_RGB && channels >= 3);
  if (!is_indexed && !(is_plain && bits >= 8)) return read_converted(tiff, size, options);

  Raster raster(size, channels, bits == 16, options);
  read_samples(tiff, bits, raster, options);
  const bool starts_white = model == PHOTOMETRIC_MINISWHITE;
  if (model == PHOTOMETRIC_PALETTE) {
    raster.palette = colour_map(tiff, bits);
  } else if (bits < 8 || (is_indexed && starts_white)) {
    raster.palette = grey_ramp(1 << bits, starts_white);
  } else if (raster.is_wide) {
    make_levels_plain<std::uint16_t>(tiff, starts_white, raster);
  } else {
    make_levels_plain<std::uint8_t>(tiff, starts_white, raster);
  }
  return raster;
}

}  // namespace

std::unique_ptr<Decoder> open_tiff(std::string_view file, const DecodeOptions& options) {
  const Libtiff tiff(file);
  Raster raster = read_page(tiff, options);
  raster.orientation = tiff.field(TIFFTAG_ORIENTATION);
  return decoder_of(std::move(raster), "TIFF", options);
}

}  // namespace headrace::image
