#include <cstring>
#include <utility>
#include <vector>

#include "image/codecs/decoder.h"

namespace headrace::image {
namespace {

constexpr std::uint32_t kOrientationTag = 0x0112;

// The orientation in EXIF data, which is a TIFF header and a table of 12-byte entries. It is 0 if
// there is none or the data is damaged, and viewers then show the image as it is stored.
std::uint32_t orientation_in(std::string_view exif) {
  if (exif.starts_with("Exif") && exif.size() >= 6) exif.remove_prefix(6);
  const bool big_endian = exif.starts_with("MM");
  const auto number = [&](std::size_t offset, std::size_t size) {
    std::uint32_t value = 0;
    for (std::size_t i = 0; i < size && offset + size <= exif.size(); ++i) {
      value =
          value << 8 | static_cast<std::uint8_t>(exif[offset + (big_endian ? i : size - 1 - i)]);
    }
    return value;
  };
  const std::size_t table = number(4, 4);
  for (std::size_t i = 0; i < number(table, 2); ++i) {
    const std::size_t entry = table + 2 + 12 * i;
    if (number(entry, 2) == kOrientationTag) return number(entry + 8, 2);
  }
  return 0;
}

// The stored image is mirrored in either direction, and then perhaps transposed.
class TurnedDecoder final : public Decoder {
 public:
  TurnedDecoder(std::unique_ptr<Decoder> stored, std::uint32_t orientation, int pixel_bytes)
      : stored_(std::move(stored)),
        pixel_bytes_(pixel_bytes),
        mirror_x_(orientation == 2 || orientation == 3 || orientation >= 7),
        mirror_y_(orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7),
        transpose_(orientation >= 5) {}

  Size size() const override { return turned(stored_->size()); }
  Size full_size() const override { return turned(stored_->full_size()); }

  std::size_t start(const Rect& region) override {
    Rect part = transpose_ ? Rect{region.left, region.top, region.width, region.height} : region;
    if (mirror_y_) part.top = stored_->size().height - part.bottom();
    if (mirror_x_) part.left = stored_->size().width - part.right();

    const std::int64_t pitch = part.width * pixel_bytes_;
    pixels_ = std::make_unique_for_overwrite<std::uint8_t[]>(part.height * pitch);
    std::vector<std::uint8_t> row(stored_->start(part));
    for (std::int64_t y = 0; y < part.height; ++y)
      std::memcpy(&pixels_[y * pitch], stored_->read(row.data()), pitch);

    row_start_ =
        (mirror_y_ ? (part.height - 1) * pitch : 0) + (mirror_x_ ? pitch - pixel_bytes_ : 0);
    row_step_ = mirror_y_ ? -pitch : pitch;
    pixel_step_ = mirror_x_ ? -pixel_bytes_ : pixel_bytes_;
    if (transpose_) std::swap(row_step_, pixel_step_);
    width_ = region.width;
    return width_ * pixel_bytes_;
  }

  const std::uint8_t* read(std::uint8_t* buffer) override {
    const std::uint8_t* first = &pixels_[row_start_];
    row_start_ += row_step_;
    gather_pixels(
        first, [step = pixel_step_](std::int64_t x) { return x * step; }, width_, pixel_bytes_,
        buffer);
    return buffer;
  }

 private:
  Size turned(Size size) const { return transpose_ ? Size(size.width, size.height) : size; }

  std::unique_ptr<Decoder> stored_;
  int pixel_bytes_;
  bool mirror_x_;
  bool mirror_y_;
  bool transpose_;

  std::unique_ptr<std::uint8_t[]> pixels_;  // The region, as it is stored.
  std::int64_t width_ = 0;

  // In bytes of pixels_, for the rows and pixels of the result.
  std::int64_t row_start_ = 0;
  std::int64_t row_step_ = 0;
  std::int64_t pixel_step_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> upright(std::unique_ptr<Decoder> stored, const DecodeOptions& options) {
  std::uint32_t orientation = stored->orientation();
  if (orientation == 0 && options.apply_orientation) orientation = orientation_in(stored->exif());
  if (orientation < 2 || orientation > 8) return stored;
  const auto pixel_bytes = static_cast<int>(options.channels * size_of(dtype_of(options)));
  return std::make_unique<TurnedDecoder>(std::move(stored), orientation, pixel_bytes);
}

}  // namespace headrace::image
