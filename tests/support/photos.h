// Made-up photos, and libjpeg used directly.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "headrace/rng.h"
#include "headrace/tensor.h"

namespace headrace::testing {

// A uint8 image with gradients, edges and noise.
Tensor make_image(std::int64_t height, std::int64_t width, std::int64_t channels,
                  std::uint64_t seed = 0);

struct JpegStyle {
  int horizontal_sampling = 2;
  int vertical_sampling = 2;
  bool progressive = false;
  int restart_interval = 0;
  int quality = 90;
  bool own_tables = false;  // Huffman tables made for the image.
  bool arithmetic = false;
};

// `image` has 1 channel, 3, or 4 for CMYK.
std::string encode_jpeg(const Tensor& image, const JpegStyle& style = {});

// `file` with a few bytes changed, put in or taken out.
std::string damaged(std::string file, Rng& rng);

// How many files a test should damage: 200, or $HEADRACE_FUZZ_ROUNDS.
int fuzz_rounds();

// Whether a JPEG has a block whose transform could overflow 16 bits, which no encoder writes.
// What libjpeg makes of one depends on the processor.
bool may_overflow(std::string_view jpeg);

struct Region {
  std::int64_t top;
  std::int64_t left;
  std::int64_t height;
  std::int64_t width;
};

// Decodes the whole image as RGB.
Tensor decode_jpeg(std::string_view bytes);

// Decodes `region` as RGB, in the least work that libjpeg-turbo's API allows, and discards it.
void decode_region(std::string_view bytes, const Region& region);

}  // namespace headrace::testing
