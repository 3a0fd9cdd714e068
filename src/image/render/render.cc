#include "image/render/render.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/arithmetic.h"
#include "image/render/kernels.h"

namespace headrace::image {
namespace {

using Row = std::vector<std::uint8_t>;

// Puts the rows of a view's visible part among the padding.
class PaddingSink final : public RowSink {
 public:
  PaddingSink(const View& view, const PixelFormat& pixel, RowSink& sink)
      : sink_(sink), row_(view.window.width * pixel.bytes) {
    const std::size_t pixel_bytes = pixel.bytes;
    copy_pixels([&](std::int64_t /*x*/) { return pixel.fill.data(); }, view.window.width,
                pixel_bytes, row_.data());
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

class UpsideDownSink final : public RowSink {
 public:
  UpsideDownSink(std::int64_t height, RowSink& sink) : last_(height - 1), sink_(sink) {}

  void write(std::int64_t y, const std::uint8_t* row) override { sink_.write(last_ - y, row); }

 private:
  std::int64_t last_;
  RowSink& sink_;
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

// The same for uint16, whose levels need finer weights. Only the result is rounded.
void resample_wide(const View& view, std::int64_t channels, RowSource& source, RowSink& sink) {
  const auto& [from, to, method] = *view.resizing;
  const Rect& window = view.visible;
  const Taps across(method, from.width, to.width, window.left, window.width, view.flipped, true);
  const Taps down(method, from.height, to.height, window.top, window.height, false, true);
  const std::int64_t in_width = across.end - across.begin;
  Row in(source.start(
      {from.top + down.begin, from.left + across.begin, down.end - down.begin, in_width}));
  std::vector<std::uint16_t> levels(in_width * channels);
  const std::size_t row_size = window.width * channels;
  std::vector<float> ring(down.stride * row_size);
  const auto ring_row = [&](std::int64_t y) { return &ring[y % down.stride * row_size]; };
  const auto read_across = [&](float* out) {
    std::memcpy(levels.data(), source.read(in.data()), levels.size() * sizeof(levels[0]));
    for (std::int64_t x = 0; x < window.width; ++x) {
      for (std::int64_t c = 0; c < channels; ++c, ++out) {
        *out = 0;
        for (int tap = 0; tap < across.lengths[x]; ++tap)
          *out += across.shares[x * across.stride + tap] *
                  static_cast<float>(levels[(across.starts[x] + tap) * channels + c]);
      }
    }
  };

  std::vector<float> sums(row_size);
  std::vector<std::uint16_t> out(row_size);
  for (std::int64_t y = 0, read = 0; y < window.height; ++y) {
    for (; read < down.starts[y] + down.lengths[y]; ++read) read_across(ring_row(read));
    std::ranges::fill(sums, 0.5F);
    for (int tap = 0; tap < down.lengths[y]; ++tap) {
      const float share = down.shares[y * down.stride + tap];
      const float* row = ring_row(down.starts[y] + tap);
      for (std::size_t i = 0; i < row_size; ++i) sums[i] += share * row[i];
    }
    for (std::size_t i = 0; i < row_size; ++i)
      out[i] = static_cast<std::uint16_t>(std::clamp(sums[i], 0.0F, 65535.0F));
    sink.write(y, reinterpret_cast<const std::uint8_t*>(out.data()));
  }
}

void render_visible(const View& view, const PixelFormat& pixel, RowSource& source, RowSink& sink) {
  if (!view.resizing) return copy(view, pixel.bytes, source, sink);
  if (view.resizing->method == ResizeMethod::kNearest) return pick(view, pixel.bytes, source, sink);
  if (pixel.is_wide)
    return resample_wide(view, static_cast<std::int64_t>(pixel.bytes / 2), source, sink);
  resample(view, static_cast<int>(pixel.bytes), source, sink);
}

}  // namespace

void render(const View& view, const PixelFormat& pixel, RowSource& source, RowSink& sink) {
  UpsideDownSink upside_down(view.window.height, sink);
  RowSink& turned = view.upside_down ? upside_down : sink;
  if (view.visible == view.window) return render_visible(view, pixel, source, turned);
  PaddingSink padding(view, pixel, turned);
  if (!view.visible.empty()) render_visible(view, pixel, source, padding);
}

}  // namespace headrace::image
