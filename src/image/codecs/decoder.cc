#include "image/codecs/decoder.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/errors.h"
#include "image/render/colour.h"

namespace headrace::image {
namespace {

using internal::fail;

bool has_at(std::string_view file, std::size_t offset, std::string_view text) {
  return file.substr(std::min(offset, file.size())).starts_with(text);
}

// For a file that cannot be decoded.
const char* kind_of(std::string_view file) {
  using namespace std::string_view_literals;
  const std::string_view head = file.substr(0, 4096);
  if (file.starts_with("GIF8")) return "a GIF image";
  if (file.starts_with("II*\0"sv) || file.starts_with("MM\0*"sv)) return "a TIFF image";
  if (file.size() > 2 && file[0] == 'P' && file[1] >= '1' && file[1] <= '6' && file[2] == '\n')
    return "a Netpbm image";
  if (has_at(file, 4, "ftypavi")) return "an AVIF image";
  if (has_at(file, 4, "ftyphei") || has_at(file, 4, "ftypmif")) return "a HEIC image";
  if (file.starts_with("version https://git-lfs")) return "a Git LFS pointer; run git lfs pull";
  if (std::ranges::any_of(head, [](unsigned char c) { return c < '\t'; })) {
    return file.starts_with("BM") ? "a BMP image" : "not an image";
  }
  if (head.find('<') < head.find_first_not_of("< \t\r\n\xEF\xBB\xBF")) return "a web page";
  return "text; if it is a path, use read_file first";
}

// Gives an 8-bit image as uint16.
class WidenedDecoder final : public Decoder {
 public:
  WidenedDecoder(std::unique_ptr<Decoder> narrow, const DecodeOptions& options)
      : narrow_(std::move(narrow)),
        channels_(options.channels),
        factor_(options.palette_indices ? 1 : 257) {}

  Size size() const override { return narrow_->size(); }
  Size full_size() const override { return narrow_->full_size(); }
  std::string_view exif() const override { return narrow_->exif(); }

  std::size_t start(const Rect& region) override {
    row_.resize(narrow_->start(region));
    count_ = region.width * channels_;
    return count_ * sizeof(std::uint16_t);
  }

  const std::uint8_t* read(std::uint8_t* buffer) override {
    const std::uint8_t* in = narrow_->read(row_.data());
    for (std::size_t i = 0; i < count_; ++i) {
      const auto level = static_cast<std::uint16_t>(in[i] * factor_);
      std::memcpy(buffer + i * sizeof(level), &level, sizeof(level));
    }
    return buffer;
  }

 private:
  std::unique_ptr<Decoder> narrow_;
  int channels_;
  int factor_;
  std::vector<std::uint8_t> row_;
  std::size_t count_ = 0;
};

std::unique_ptr<Decoder> open_stored(std::string_view file, const DecodeOptions& options,
                                     SeekIndex* index) {
  if (file.starts_with("\xFF\xD8")) return open_jpeg(file, options, index);
  if (file.starts_with("\x89PNG")) return open_png(file, options);
  if (file.starts_with("RIFF") && has_at(file, 8, "WEBP")) return open_webp(file, options);
  if (file.empty()) fail(Code::kDataLoss, "the file is empty");
  fail(Code::kInvalidArgument, "expected the bytes of a JPEG, PNG or WebP file, but this is ",
       kind_of(file));
}

}  // namespace

std::unique_ptr<Decoder> open_decoder(std::string_view file, const DecodeOptions& options,
                                      SeekIndex* index) {
  std::unique_ptr<Decoder> stored = open_stored(file, options, index);
  const bool wide = dtype_of(options) == DType::kUInt16;
  if (wide && !stored->is_wide())
    stored = std::make_unique<WidenedDecoder>(std::move(stored), options);
  return options.apply_orientation ? upright(std::move(stored), options.channels * (wide ? 2 : 1))
                                   : std::move(stored);
}

void check_pixels(Size size, const DecodeOptions& options) {
  if (size.height * size.width > options.max_pixels) {
    fail(Code::kResourceExhausted, "the image is ", size.width, " by ", size.height,
         ", which is more than max_pixels, ", options.max_pixels);
  }
}

void WholeDecoder::hold(const std::uint8_t* pixels, Size size, int channels) {
  pixels_ = pixels;
  size_ = size;
  held_channels_ = channels;
}

std::size_t WholeDecoder::start(const Rect& region) {
  pixels_ += (region.top * size_.width + region.left) * held_channels_;
  width_ = region.width;
  return width_ * channels_;
}

const std::uint8_t* WholeDecoder::read(std::uint8_t* buffer) {
  const std::uint8_t* in = pixels_;
  pixels_ += size_.width * held_channels_;
  if (channels_ == held_channels_) {
    std::memcpy(buffer, in, width_ * channels_);
  } else if (channels_ == 1) {
    for (std::int64_t x = 0; x < width_; ++x) buffer[x] = grey_of(in + x * held_channels_);
  } else {
    for (std::int64_t x = 0; x < width_; ++x) std::memcpy(buffer + 3 * x, in + 4 * x, 3);
  }
  return buffer;
}

}  // namespace headrace::image
