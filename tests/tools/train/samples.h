// Small data sets that can be learned.
#pragma once

#include <string>

#include "tests/support/helpers.h"
#include "tests/support/photos.h"

namespace headrace::testing {

// Noise in which the class is the bright row.
inline void write_idx_split(const TempDir& dir, const std::string& split, std::int64_t count,
                            const std::string& suffix = "") {
  Rng rng(count);
  std::string images;
  std::string labels;
  for (std::int64_t i = 0; i < count; ++i) {
    labels += static_cast<char>(i % 3);
    for (int pixel = 0; pixel < 64; ++pixel)
      images += static_cast<char>(rng.integer(0, 99) + (pixel / 8 == i % 3 * 3 ? 150 : 0));
  }
  dir.write(split + "-images" + suffix + "-idx3-ubyte", idx_file(8, {count, 8, 8}, images));
  dir.write(split + "-labels" + suffix + "-idx1-ubyte", idx_file(8, {count}, labels));
}

inline void write_photos(const TempDir& dir, const std::string& folder, std::int64_t channels,
                         int count) {
  for (int i = 0; i < count; ++i) {
    dir.write(folder + "/" + std::to_string(i) + ".jpg",
              encode_jpeg(make_image(40 + i, 60, channels, i)));
  }
}

}  // namespace headrace::testing
