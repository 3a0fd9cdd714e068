// Undoing the filters with which PNG predicts each byte from its neighbours.
#pragma once

#include <cstddef>
#include <cstdint>

namespace headrace::image {

// What the byte before each row says of it.
enum class PngFilter : std::uint8_t { kNone, kLeft, kAbove, kAverage, kPaeth };

// Restores the first `size` bytes of a row whose pixels have 1 to 4 bytes. `above` is the restored
// row before it, or zeros. All three rows need kRowSlack.
void unfilter(PngFilter filter, const std::uint8_t* in, const std::uint8_t* above, std::size_t size,
              std::size_t pixel_bytes, std::uint8_t* out);

}  // namespace headrace::image
