// Decoding an image file a row at a time, whatever its format.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "headrace/image.h"
#include "image/render/rows.h"

namespace headrace::image {

class SeekIndex;

inline DType dtype_of(const DecodeOptions& options) {
  return options.dtype.value_or(DType::kUInt8);
}

// Decodes a region of one file. Its pixels are exactly those of a decode of the whole image, and
// whether a file is refused does not depend on the region.
class Decoder : public RowSource {
 public:
  virtual Size size() const = 0;

  // What the size would be without min_size.
  virtual Size full_size() const { return size(); }

  // Whether its rows are of uint16.
  virtual bool is_wide() const { return false; }

  // The file's EXIF data, if it has any and the options ask for the orientation.
  virtual std::string_view exif() const { return {}; }
};

// Goes by the file's contents. Throws if it is not a whole image within the limits. `file` must
// outlive the result, and `index` may be null.
std::unique_ptr<Decoder> open_decoder(std::string_view file, const DecodeOptions& options,
                                      SeekIndex* index);

// The rest is for the formats.

std::unique_ptr<Decoder> open_jpeg(std::string_view file, const DecodeOptions& options,
                                   SeekIndex* index);
std::unique_ptr<Decoder> open_png(std::string_view file, const DecodeOptions& options);
std::unique_ptr<Decoder> open_webp(std::string_view file, const DecodeOptions& options);

// `stored`, turned as its EXIF data says.
std::unique_ptr<Decoder> upright(std::unique_ptr<Decoder> stored, int pixel_bytes);

// Throws if an image of that size is over the limit.
void check_pixels(Size size, const DecodeOptions& options);

// A decoder that has the whole image in memory.
class WholeDecoder : public Decoder {
 public:
  Size size() const final { return size_; }
  std::size_t start(const Rect& region) final;
  const std::uint8_t* read(std::uint8_t* buffer) final;

 protected:
  explicit WholeDecoder(int channels) : channels_(channels) {}

  // `pixels` are just as the result's.
  void hold_exactly(const std::uint8_t* pixels, Size size, int pixel_bytes) {
    hold(pixels, size, channels_ = pixel_bytes);
  }

  // `pixels` have the result's channels, or are RGB or RGBA with more.
  void hold(const std::uint8_t* pixels, Size size, int channels);

 private:
  int channels_;
  const std::uint8_t* pixels_ = nullptr;
  Size size_ = 0;
  int held_channels_ = 0;
  std::int64_t width_ = 0;  // Of the region.
};

}  // namespace headrace::image
