#pragma once

#include <memory>
#include <string_view>

#include "image/rows.h"

namespace headrace::image {

// Decodes a region of one JPEG file. Its pixels are exactly those of a decode of the whole image,
// and whether a file is refused does not depend on the region.
class JpegDecoder final : public RowSource {
 public:
  // Throws if `bytes`, which must outlive it, is not a whole JPEG file within the limits.
  JpegDecoder(std::string_view bytes, const DecodeOptions& options);
  ~JpegDecoder() override;

  Size size() const;
  std::size_t start(const Rect& region) override;
  const std::uint8_t* read(std::uint8_t* buffer) override;

 private:
  struct Library;

  std::unique_ptr<Library> library_;
  int channels_;
  std::int64_t margin_ = 0;  // Decoded pixels to the left of the region.
};

}  // namespace headrace::image
