// Making the pixels of a View.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "image/render/rows.h"

namespace headrace::image {

struct PixelFormat {
  std::size_t bytes;
  bool is_wide = false;              // Whether its channels are uint16.
  std::vector<std::uint8_t> fill{};  // One pixel. It is needed only if there is padding.
};

// Sends the rows of `view` to `sink`, reading only the part of `source` that they need. If the view
// interpolates, pixels must be 1 to 4 channels of uint8 or uint16.
void render(const View& view, const PixelFormat& pixel, RowSource& source, RowSink& sink);

}  // namespace headrace::image
