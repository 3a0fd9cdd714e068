// Comparing two decoders on one file.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "headrace/error.h"
#include "image/codecs/decoder.h"

namespace headrace::testing {

// The pixels of a random region of what `open` gives, which `rng` picks, or else the error.
inline std::string random_region(const std::function<std::unique_ptr<image::Decoder>()>& open,
                                 int channels, Rng rng) {
  try {
    const auto decoder = open();
    const auto [height, width] = decoder->size();
    image::Rect region{rng.integer(0, height), rng.integer(0, width)};
    region.height = rng.integer(0, height - region.top) + 1;
    region.width = rng.integer(0, width - region.left) + 1;
    if (rng.bernoulli(0.2)) region = image::Rect::of(decoder->size());
    std::vector<std::uint8_t> buffer(decoder->start(region));
    std::string pixels;
    for (std::int64_t y = 0; y < region.height; ++y)
      pixels.append(reinterpret_cast<const char*>(decoder->read(buffer.data())),
                    region.width * channels);
    return pixels;
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace headrace::testing
