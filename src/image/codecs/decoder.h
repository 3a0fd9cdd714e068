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

  // An EXIF orientation that is a part of the format, and so always applies, or 0.
  virtual int orientation() const { return 0; }

  // Whether opening has cost little, so that two regions may be quicker than what holds both.
  virtual bool seeks() const { return false; }
};

// Goes by the file's contents. Throws if it is not a whole image within the limits. `file` must
// outlive the result, and `index` may be null.
std::unique_ptr<Decoder> open_decoder(std::string_view file, const DecodeOptions& options,
                                      SeekIndex* index);

// For a decoder of which no pixel is wanted. Some find damage only once they are read from.
void check_for_damage(Decoder& decoder);

// The rest is for the formats.

std::unique_ptr<Decoder> open_jpeg(std::string_view file, const DecodeOptions& options,
                                   SeekIndex* index);
std::unique_ptr<Decoder> open_png(std::string_view file, const DecodeOptions& options);
std::unique_ptr<Decoder> open_webp(std::string_view file, const DecodeOptions& options);
std::unique_ptr<Decoder> open_gif(std::string_view file, const DecodeOptions& options);
std::unique_ptr<Decoder> open_tiff(std::string_view file, const DecodeOptions& options);
std::unique_ptr<Decoder> open_bmp(std::string_view file, const DecodeOptions& options);
std::unique_ptr<Decoder> open_netpbm(std::string_view file, const DecodeOptions& options);

// These two are the stock libraries alone, with which the quicker ways must agree.
std::unique_ptr<Decoder> open_with_libjpeg(std::string_view file, const DecodeOptions& options);
std::unique_ptr<Decoder> open_with_libpng(std::string_view file, const DecodeOptions& options);

// Null for a kind of PNG that it does not read, and for the least irregularity.
std::unique_ptr<Decoder> open_png_photo(std::string_view file, const DecodeOptions& options);

// `stored`, turned as its orientation or, if the options ask for that, its EXIF data says.
std::unique_ptr<Decoder> upright(std::unique_ptr<Decoder> stored, const DecodeOptions& options);

// Throws if an image of that size is empty, or is over the limit.
void check_pixels(Size size, const DecodeOptions& options);

}  // namespace headrace::image
