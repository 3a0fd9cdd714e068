#include "image/codecs/decoder.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/strings/ascii.h"
#include "core/arithmetic.h"
#include "core/errors.h"

namespace headrace::image {
namespace {

using internal::fail;

bool has_at(std::string_view file, std::size_t offset, std::string_view text) {
  return file.substr(std::min(offset, file.size())).starts_with(text);
}

// In either byte order, and perhaps with 64-bit offsets.
bool is_tiff(std::string_view file) {
  using namespace std::string_view_literals;
  const std::string_view mark = file.substr(0, 4);
  return mark == "II*\0"sv || mark == "MM\0*"sv || mark == "II+\0"sv || mark == "MM\0+"sv;
}

// A path may start with those two letters too, but has no zero byte.
bool is_bmp(std::string_view file) {
  return file.starts_with("BM") && file.substr(0, 18).find('\0') != std::string_view::npos;
}

bool is_netpbm(std::string_view file) {
  return file.size() > 2 && file[0] == 'P' && file[1] >= '1' && file[1] <= '6' &&
         absl::ascii_isspace(file[2]);
}

// For a file that cannot be decoded.
const char* kind_of(std::string_view file) {
  if (has_at(file, 4, "ftypavi")) return "an AVIF image";
  if (has_at(file, 4, "ftyphei") || has_at(file, 4, "ftypmif")) return "a HEIC image";
  if (file.starts_with("version https://git-lfs")) return "a Git LFS pointer; run git lfs pull";
  const std::string_view head = file.substr(0, 4096);
  if (std::ranges::any_of(head, [](unsigned char c) { return c < '\t'; })) return "not an image";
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
  int orientation() const override { return narrow_->orientation(); }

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
  if (file.starts_with("GIF8")) return open_gif(file, options);
  if (is_tiff(file)) return open_tiff(file, options);
  if (is_bmp(file)) return open_bmp(file, options);
  if (is_netpbm(file)) return open_netpbm(file, options);
  if (file.empty()) fail(Code::kDataLoss, "the file is empty");
  fail(Code::kInvalidArgument,
       "expected the bytes of a JPEG, PNG, WebP, GIF, TIFF, BMP or PPM file, but this is ",
       kind_of(file));
}

}  // namespace

std::unique_ptr<Decoder> open_decoder(std::string_view file, const DecodeOptions& options,
                                      SeekIndex* index) {
  std::unique_ptr<Decoder> stored = open_stored(file, options, index);
  if (dtype_of(options) == DType::kUInt16 && !stored->is_wide())
    stored = std::make_unique<WidenedDecoder>(std::move(stored), options);
  return upright(std::move(stored), options);
}

void check_for_damage(Decoder& decoder) {
  std::vector<std::uint8_t> pixel(decoder.start({0, 0, 1, 1}) + kRowSlack);
  decoder.read(pixel.data());
}

void check_pixels(Size size, const DecodeOptions& options) {
  if (size.height < 1 || size.width < 1)
    fail(Code::kDataLoss, "the image is ", size.width, " by ", size.height,
         ", so it has no pixels");
  // No memory holds more, and below this no count of bytes overflows.
  const std::int64_t most = std::min(options.max_pixels, std::int64_t{1} << 48);
  if (internal::saturating_multiply(size.height, size.width) > most) {
    fail(Code::kResourceExhausted, "the image is ", size.width, " by ", size.height,
         ", which is more than max_pixels, ", most);
  }
}

}  // namespace headrace::image
