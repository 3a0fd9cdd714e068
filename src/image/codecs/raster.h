// Whole images in memory, as their files store them, and turning those into what was asked for.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "image/codecs/decoder.h"

namespace headrace::image {

using Palette = std::array<std::array<std::uint8_t, 4>, 256>;  // RGBA.

// `count` opaque greys, from black to white or the other way, and then black.
Palette grey_ramp(int count, bool starts_white = false);

struct Raster {
  // The pixels are zeros. Throws if there would be none, or too many for `options`.
  Raster(Size pixel_count, int channel_count, bool has_16_bits, const DecodeOptions& options);

  std::size_t pixel_bytes() const { return std::size_t{1} * channels * (is_wide ? 2 : 1); }
  std::uint8_t* row(std::int64_t y) const { return &pixels[y * size.width * pixel_bytes()]; }

  Size size;
  int channels;  // Grey or RGB, and perhaps alpha.
  bool is_wide;  // Whether samples are uint16.
  std::unique_ptr<std::uint8_t[]> pixels;
  std::optional<Palette> palette{};  // If there is one, pixels are indices of one byte.
  int orientation = 0;               // As in EXIF. It applies whatever the options say.
};

// `format` is for messages. Throws as check_levels() does.
std::unique_ptr<Decoder> decoder_of(Raster raster, std::string_view format,
                                    const DecodeOptions& options);

// Throws if `options` would misread a file that stores such pixels.
void check_levels(std::string_view format, int channels, bool is_grey_of_16_bits,
                  const DecodeOptions& options);

// Spreads `count` numbers of 1, 2, 4 or 8 bits over a byte each. A byte's highest bits come first.
void unpack_bits(const std::uint8_t* in, int bits, std::int64_t count, std::uint8_t* out);

// Copies `count` pixels of 1 to 4 channels as pixels of 1, 3 or 4. Samples are uint16 if `is_wide`.
void convert_channels(const std::uint8_t* in, int from, std::int64_t count, bool is_wide, int to,
                      std::uint8_t* out);

// A decoder that has the whole image in memory.
class WholeDecoder : public Decoder {
 public:
  Size size() const final { return size_; }
  bool is_wide() const final { return is_wide_; }
  std::size_t start(const Rect& region) final;
  const std::uint8_t* read(std::uint8_t* buffer) final;

 protected:
  explicit WholeDecoder(int channels) : channels_(channels) {}

  void hold(const std::uint8_t* pixels, Size size, int channels, bool is_wide = false);

 private:
  int channels_;
  const std::uint8_t* pixels_ = nullptr;
  Size size_ = 0;
  int held_channels_ = 0;
  bool is_wide_ = false;
  std::int64_t width_ = 0;  // Of the region.
};

}  // namespace headrace::image
