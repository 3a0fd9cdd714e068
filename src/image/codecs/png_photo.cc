// The PNG files that photos are saved as: 8 bits for each sample, no palette and no interlacing.
// libdeflate inflates them in half of zlib's time, and only what a crop depends on is unfiltered.
// All the data is inflated, so that whether a file is refused does not depend on the crop.
#include <libdeflate.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "image/codecs/png_filters.h"
#include "image/codecs/raster.h"
#include "image/render/scratch.h"

namespace headrace::image {
namespace {

constexpr std::string_view kSignature = "\x89PNG\r\n\x1A\n";
constexpr std::int64_t kMostExpansion = 1032;  // That deflate can give.

std::uint32_t big_endian(std::string_view bytes) {
  std::uint32_t value = 0;
  for (const char byte : bytes.substr(0, 4)) value = value << 8 | static_cast<std::uint8_t>(byte);
  return value;
}

struct Chunk {
  std::string_view type;
  std::string_view data;
};

// Its type is empty if it is cut short or damaged.
Chunk take_chunk(std::string_view& unread) {
  const std::size_t size = big_endian(unread);
  if (unread.size() < 12 + size) return {};
  const std::string_view checked = unread.substr(4, 4 + size);
  const std::uint32_t checksum = big_endian(unread.substr(8 + size));
  unread.remove_prefix(12 + size);
  if (libdeflate_crc32(0, checked.data(), checked.size()) != checksum ||
      !std::ranges::all_of(checked.substr(0, 4), absl::ascii_isalpha))
    return {};
  return {checked.substr(0, 4), checked.substr(4)};
}

// Joins the compressed data in `out`, and returns its size. Returns nothing if a chunk is
// irregular, or would affect the result.
std::optional<std::size_t> join_data(std::string_view unread, const DecodeOptions& options,
                                     unsigned char* out) {
  std::size_t size = 0;
  bool data_has_ended = false;
  for (Chunk chunk = take_chunk(unread); chunk.type != "IEND"; chunk = take_chunk(unread)) {
    if (chunk.type == "IDAT" && !data_has_ended) {
      size += chunk.data.copy(reinterpret_cast<char*>(out + size), chunk.data.size());
      continue;
    }
    data_has_ended = size > 0;
    if (chunk.type.empty() || absl::ascii_isupper(chunk.type[0]) ||
        (chunk.type == "tRNS" && options.channels == 4) ||
        (chunk.type == "eXIf" && options.apply_orientation))
      return std::nullopt;
  }
  return size;
}

class PngPhoto final : public Decoder {
 public:
  PngPhoto(Size size, int stored_channels, int channels)
      : size_(size),
        stored_channels_(stored_channels),
        channels_(channels),
        pitch_(1 + size.width * stored_channels) {}

  // Returns whether the chunks that follow the header are regular.
  bool inflate(std::string_view chunks, const DecodeOptions& options) {
    thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
        inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    const Scratch compressed(chunks.size() + 1);
    const std::optional<std::size_t> size = join_data(chunks, options, compressed.data());
    const std::size_t filtered_size = size_.height * pitch_;
    if (!size || inflater == nullptr || filtered_size > kMostExpansion * *size) return false;
    filtered_ = Scratch(filtered_size + kRowSlack);
    std::size_t used = 0;
    if (libdeflate_zlib_decompress_ex(inflater.get(), compressed.data(), *size, filtered_.data(),
                                      filtered_size, &used, nullptr) != LIBDEFLATE_SUCCESS ||
        used != *size)
      return false;
    for (std::int64_t y = 0; y < size_.height; ++y) {
      if (filter_of(y) > PngFilter::kPaeth) return false;
    }
    return true;
  }

  Size size() const override { return size_; }

  std::size_t start(const Rect& region) override {
    region_ = region;
    const std::size_t row_room = region.right() * stored_channels_ + kRowSlack;
    rows_ = Scratch(2 * row_room);
    std::memset(rows_.data(), 0, 2 * row_room);
    row_ = rows_.data();
    above_ = row_ + row_room;
    // The first two filters need nothing from above.
    for (y_ = region.top; y_ > 0 && filter_of(y_) > PngFilter::kLeft;) --y_;
    while (y_ < region.top) restore_next_row();
    return region.width * channels_;
  }

  const std::uint8_t* read(std::uint8_t* buffer) override {
    restore_next_row();
    convert_channels(row_ + region_.left * stored_channels_, stored_channels_, region_.width, false,
                     channels_, buffer);
    return buffer;
  }

 private:
  PngFilter filter_of(std::int64_t y) const { return PngFilter{filtered_.data()[y * pitch_]}; }

  void restore_next_row() {
    std::swap(row_, above_);
    unfilter(filter_of(y_), filtered_.data() + y_ * pitch_ + 1, above_,
             region_.right() * stored_channels_, stored_channels_, row_);
    ++y_;
  }

  Size size_;
  int stored_channels_;
  int channels_;
  std::size_t pitch_;
  Scratch filtered_;

  Rect region_;
  Scratch rows_;
  std::uint8_t* row_ = nullptr;
  std::uint8_t* above_ = nullptr;
  std::int64_t y_ = 0;  // The next row to restore.
};

}  // namespace

std::unique_ptr<Decoder> open_png_photo(std::string_view file, const DecodeOptions& options) {
  using namespace std::string_view_literals;
  if (!file.starts_with(kSignature)) return nullptr;
  file.remove_prefix(kSignature.size());
  const Chunk header = take_chunk(file);
  if (header.type != "IHDR" || header.data.size() != 13 || header.data[8] != 8 ||
      !header.data.ends_with("\0\0\0"sv))
    return nullptr;
  // The colour types for 1, 2, 3 and 4 channels.
  const auto channels = static_cast<int>("\0\4\2\6"sv.find(header.data[9]) + 1);
  const Size size(big_endian(header.data.substr(4)), big_endian(header.data));
  if (channels == 0 || (options.palette_indices && channels > 1) ||
      std::min(size.height, size.width) < 1 || std::max(size.height, size.width) > kMaxSide)
    return nullptr;
  check_pixels(size, options);
  auto photo = std::make_unique<PngPhoto>(size, channels, options.channels);
  return photo->inflate(file, options) ? std::move(photo) : nullptr;
}

}  // namespace headrace::image
