#include "image/render.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/arithmetic.h"
#include "image/kernels.h"

namespace headrace::image {
namespace {

using Row = std::vector<std::uint8_t>;

// `pixel_bytes` is a std::integral_constant in the common cases, which inlines the copy.
void mirror(const std::uint8_t* in, std::size_t width, auto pixel_bytes, std::uint8_t* out) {
  for (std::size_t x = 0; x < width; ++x) {
    std::memcpy(out + x * pixel_bytes, in + (width - 1 - x) * pixel_bytes, pixel_bytes);
  }
}

void copy(const View& view, std::size_t pixel_bytes, RowSource& source, RowSink& sink) {
  const std::size_t width = view.window.width;
  Row buffer(source.start(view.window));
  Row mirrored(view.flipped ? width * pixel_bytes : 0);
  for (std::int64_t y = 0; y < view.window.height; ++y) {
    const std::uint8_t* row = source.read(buffer.data());
    if (view.flipped && pixel_bytes == 1) {
      std::reverse_copy(row, row + width, mirrored.data());
    } else if (view.flipped && pixel_bytes == 3) {
      mirror(row, width, std::integral_constant<std::size_t, 3>(), mirrored.data());
    } else if (view.flipped) {
      mirror(row, width, pixel_bytes, mirrored.data());
    }
    sink.write(y, view.flipped ? mirrored.data() : row);
  }
}

// Resamples each input row across as it arrives, into a ring that holds just the rows that one
// output row needs, and then resamples down. Both steps round to uint8, as Pillow's do.
void resize(const View& view, const View::Resizing& resizing, int channels, RowSource& source,
            RowSink& sink) {
  const auto& [from, to] = resizing;
  const Rect& window = view.window;
  const Taps across(from.width, to.width, window.left, window.width, view.flipped);
  const Taps down(from.height, to.height, window.top, window.height, false);
  const Rect region{from.top + down.begin, from.left + across.begin, down.end - down.begin,
                    across.end - across.begin};

  const std::size_t in_size = source.start(region) + std::size_t{4} * across.stride + kRowSlack;
  const std::size_t row_size = window.width * channels;
  const std::size_t pitch = internal::round_up(row_size + kRowSlack, kRowSlack);
  const std::int64_t ring_rows = down.stride + 2;
  Row in(2 * in_size);
  Row ring(ring_rows * pitch);
  Row out(pitch);
  const auto ring_row = [&](std::int64_t y) { return &ring[y % ring_rows * pitch]; };

  std::vector<const std::uint8_t*> rows(down.stride);
  std::int64_t read = 0;
  for (std::int64_t y = 0; y < window.height; ++y) {
    for (; read < down.starts[y] + down.lengths[y]; read += 2) {
      const std::uint8_t* first = source.read(in.data());
      const std::uint8_t* second = read + 1 < region.height ? source.read(&in[in_size]) : first;
      resample_across(across, channels, {first, second}, {ring_row(read), ring_row(read + 1)});
    }
    const int count = internal::round_up(down.lengths[y], 2);
    for (int tap = 0; tap < count; ++tap) rows[tap] = ring_row(down.starts[y] + tap);
    resample_down(std::span(rows).first(count), &down.weights[y * down.stride], row_size,
                  out.data());
    sink.write(y, out.data());
  }
}

}  // namespace

void render(const View& view, std::size_t pixel_bytes, RowSource& source, RowSink& sink) {
  if (view.resizing) {
    resize(view, *view.resizing, static_cast<int>(pixel_bytes), source, sink);
  } else {
    copy(view, pixel_bytes, source, sink);
  }
}

}  // namespace headrace::image
