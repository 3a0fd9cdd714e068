// Images flow through a pass a row at a time, so that they stay in the first-level cache.
#pragma once

#include <cstddef>
#include <cstdint>

#include "image/view.h"

namespace headrace::image {

// Bytes past the end of a row that SIMD code may read or write.
inline constexpr std::size_t kRowSlack = 64;

class RowSource {
 public:
  virtual ~RowSource() = default;

  // Prepares to read `region`, once. Returns the size of the buffer that read() needs.
  virtual std::size_t start(const Rect& region) = 0;

  // Puts the region's next row somewhere in `buffer`, and returns where.
  virtual const std::uint8_t* read(std::uint8_t* buffer) = 0;
};

class RowSink {
 public:
  virtual ~RowSink() = default;

  // Takes row `y` of the result.
  virtual void write(std::int64_t y, const std::uint8_t* row) = 0;
};

}  // namespace headrace::image
