// Making the pixels of a View.
#pragma once

#include <cstddef>

#include "image/render/rows.h"

namespace headrace::image {

// Sends the rows of `view` to `sink`, reading only the part of `source` that they need. If the view
// interpolates, pixels must be 1 to 4 uint8 channels.
void render(const View& view, std::size_t pixel_bytes, RowSource& source, RowSink& sink);

}  // namespace headrace::image
