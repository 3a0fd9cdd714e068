// Decoding a region of a common JPEG with no help from libjpeg, and to the same pixels.
#pragma once

#include <memory>

#include "image/jpeg/scan.h"
#include "image/render/rows.h"

namespace headrace::image {

// Whether the header in `info` is of a grey image, or a YCbCr one with the usual sampling, which is
// to be decoded at its full size.
bool is_common(const jpeg_decompress_struct& info);

// The rows of such a file, with 1, 3 or 4 channels. `info` must outlive them.
std::unique_ptr<RowSource> baseline_rows(const jpeg_decompress_struct& info,
                                         std::unique_ptr<Scan> scan, int channels);

}  // namespace headrace::image
