#include "image/render/render.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/arithmetic.h"
#include "image/render/kernels.h"

namespace headrace::image {
namespace {

using Row = std::vector<std::uint8_t>;

// Puts the rows of a view's visible part among zeros.
class PaddingSink final : public RowSink {
 public:
  PaddingSink(const View& view, std::size_t pixel_bytes, RowSink& sink)
      : sink_(sink), row_(view.window.width * pixel_bytes) {
    const Rect& window = view.window;
    const Rect& visible = view.visible;
    for (std::int64_t y = 0; y < window.height; ++y) {
      if (!visible.contains(window.top + y, visible.left)) sink.write(y, row_.data());
    }
    top_ = visible.top - window.top;
    offset_ = (view.flipped ? window.right() - visible.right() : visible.left - window.left) *
              pixel_bytes;
    size_ = visible.width * pixel_bytes;
  }

  void write(std::int64_t y, const std::uint8_t* row) override {
    std::memcpy(&row_[offset_], row, size_);
    sink_.write(top_ + y, row_.data());
  }

 private:
  RowSink& sink_;
  Row row_;
  std::int64_t top_;
  std::size_t offset_;
  std::size_t size_;
};

void copy(const View& view, std::size_t pixel_bytes, RowSource& source, RowSink& sink) {
  const std::int64_t width = view.visible.width;
  const auto from_the_right = [=](std::int64_t x) { return (width - 1 - x) * pixel_bytes; };
  Row buffer(source.start(view.visible));
  Row mirrored(view.flipped ? width * pixel_bytes : 0);
  for (std::int64_t y = 0; y < view.visible.height; ++y) {
    const std::uint8_t* row = source.read(buffer.data());
    if (view.flipped) gather_pixels(row, from_the_right, width, pixel_bytes, mirrored.data());
    sink.write(y, view.flipped ? mirrored.data() : row);
  }
}

// Each pixel of the result is the one under its centre.
void pick(const View& view, std::size_t pixel_bytes, RowSource& source, RowSink& sink) {
  const Rect& from = view.resizing->source;
  const Size to = view.resizing->scaled;
  const Rect& window = view.visible;
  const auto row_at = [&](std::int64_t y) { return (2 * y + 1) * from.height / (2 * to.height); };
  const auto column_at = [&](std::int64_t x) { return (2 * x + 1) * from.width / (2 * to.width); };
  const std::int64_t top = row_at(window.top);
  const std::int64_t left = column_at(window.left);

  std::vector<std::size_t> offsets(window.width);
  for (std::int64_t x = 0; x < window.width; ++x)
    offsets[x] = (column_at(window.left + x) - left) * pixel_bytes;
  if (view.flipped) std::ranges::reverse(offsets);
  const auto offset = [&](std::int64_t x) { return offsets[x]; };

  Row in(source.start({from.top + top, from.left + left, row_at(window.bottom() - 1) + 1 - top,
                       column_at(window.right() - 1) + 1 - left}));
  Row out(window.width * pixel_bytes);
  for (std::int64_t y = 0, next = top; y < window.height; ++y) {
    const std::uint8_t* row = nullptr;
    for (; next <= row_at(window.top + y); ++next) row = source.read(in.data());
    if (row != nullptr) gather_pixels(row, offset, window.width, pixel_bytes, out.data());
    sink.write(y, out.data());
  }
}

// Resamples each input row across as it arrives, into a ring that holds just the rows that one
// output row needs, and then resamples down. Both steps round to uint8, as Pillow's do.
void resample(const View& view, int channels, RowSource& source, RowSink& sink) {
  const auto& [from, to, method] = *view.resizing;
  const Rect& window = view.visible;
  const Taps across(method, from.width, to.width, window.left, window.width, view.flipped);
  const Taps down(method, from.height, to.height, window.top, window.height, false);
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

void render_visible(const View& view, std::size_t pixel_bytes, RowSource& source, RowSink& sink) {
  if (!view.resizing) return copy(view, pixel_bytes, source, sink);
  if (view.resizing->method == ResizeMethod::kNearest) return pick(view, pixel_bytes, source, sink);
  resample(view, static_cast<int>(pixel_bytes), source, sink);
}

}  // namespace

void render(const View& view, std::size_t pixel_bytes, RowSource& source, RowSink& sink) {
  if (view.visible == view.window) return render_visible(view, pixel_bytes, source, sink);
  PaddingSink padding(view, pixel_bytes, sink);
  if (!view.visible.empty()) render_visible(view, pixel_bytes, source, padding);
}

}  // namespace headrace::image
