// Small image files in the formats other than JPEG, written by hand.
#pragma once

#include <string>
#include <vector>

#include "headrace/rng.h"
#include "headrace/tensor.h"

namespace headrace::testing {

// A PNG of that shape, with 1 to 4 channels, whose rows have random filters and random bytes.
std::string random_png(const Shape& shape, Rng& rng);

// `png`, with the checksum of each whole chunk made right.
std::string with_checksums_mended(std::string png);

// One image, 2 by 2, whose pixels are red, green, blue and white: as a GIF, a TIFF, a plain and a
// run-length BMP, and a PPM of bytes and of text.
std::vector<std::string> four_colour_files();

}  // namespace headrace::testing
