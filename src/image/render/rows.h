// Images flow through a pass a row at a time, so that they stay in the first-level cache.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "image/render/view.h"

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

// An image that lies whole in memory.
class MemorySource final : public RowSource {
 public:
  MemorySource(const void* pixels, std::int64_t width, std::size_t pixel_bytes)
      : pixels_(static_cast<const std::uint8_t*>(pixels)),
        pixel_bytes_(pixel_bytes),
        pitch_(width * pixel_bytes) {}

  std::size_t start(const Rect& region) override {
    offset_ = region.top * pitch_ + region.left * pixel_bytes_;
    return size_ = region.width * pixel_bytes_;
  }

  // The copy gives the row the slack that a user's tensor lacks.
  const std::uint8_t* read(std::uint8_t* buffer) override {
    std::memcpy(buffer, pixels_ + offset_, size_);
    offset_ += pitch_;
    return buffer;
  }

 private:
  const std::uint8_t* pixels_;
  std::size_t pixel_bytes_;
  std::size_t pitch_;
  std::size_t offset_ = 0;
  std::size_t size_ = 0;
};

class MemorySink final : public RowSink {
 public:
  MemorySink(std::byte* out, std::size_t pitch) : out_(out), pitch_(pitch) {}

  void write(std::int64_t y, const std::uint8_t* row) override {
    std::memcpy(out_ + y * pitch_, row, pitch_);
  }

 private:
  std::byte* out_;
  std::size_t pitch_;
};

// Copies `count` pixels to `out`, of which pixel `x` is at `place(x)`.
void copy_pixels(const auto& place, std::int64_t count, std::size_t pixel_bytes,
                 std::uint8_t* out) {
  // A constant size inlines the copy.
  const auto copy = [&](auto size) {
    for (std::int64_t x = 0; x < count; ++x) std::memcpy(out + x * size, place(x), size);
  };
  if (pixel_bytes == 1) return copy(std::integral_constant<std::size_t, 1>());
  if (pixel_bytes == 3) return copy(std::integral_constant<std::size_t, 3>());
  copy(pixel_bytes);
}

// The same, where pixel `x` is `offset(x)` bytes from `in`.
void gather_pixels(const std::uint8_t* in, const auto& offset, std::int64_t count,
                   std::size_t pixel_bytes, std::uint8_t* out) {
  copy_pixels([&](std::int64_t x) { return in + offset(x); }, count, pixel_bytes, out);
}

}  // namespace headrace::image
