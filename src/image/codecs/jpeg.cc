#include <algorithm>
#include <string>
#include <vector>

#include "core/errors.h"
#include "image/codecs/decoder.h"
#include "image/codecs/libjpeg.h"
#include "image/jpeg/baseline.h"
#include "image/jpeg/seeker.h"
#include "image/render/colour.h"

namespace headrace::image {
namespace {

using internal::fail;

// Subsampled chroma is interpolated from neighbours, so a region needs this many pixels around it.
constexpr std::int64_t kMargin = 4;

constexpr std::string_view kEndMarker = "\xFF\xD9";

// `bytes` starts within the first scan.
int count_scans(std::string_view bytes) {
  const auto at = [&](std::size_t i) { return static_cast<unsigned char>(bytes[i]); };
  int scans = 1;
  for (std::size_t i = 0; (i = bytes.find('\xFF', i)) < bytes.size() && i + 3 < bytes.size(); ++i) {
    const int marker = at(i + 1);
    if (marker == JPEG_EOI) break;
    const bool has_length = marker >= 0xC0 && marker != 0xFF && (marker & ~7) != JPEG_RST0;
    if (marker == 0xDA) ++scans;
    if (has_length) i += 1 + (at(i + 2) << 8 | at(i + 3));
  }
  return scans;
}

// Rewrites `count` CMYK pixels as grey, RGB or RGBA. Adobe's programs store the inks inverted.
void convert_cmyk(std::uint8_t* row, std::size_t count, bool inverted, int channels) {
  std::uint8_t* out = row;
  const int flip = inverted ? 0 : 255;
  for (const std::uint8_t* in = row; in != row + 4 * count; in += 4) {
    std::uint8_t pixel[4] = {0, 0, 0, 255};
    for (int c = 0; c < 3; ++c) pixel[c] = ((in[c] ^ flip) * (in[3] ^ flip) + 127) / 255;
    if (channels == 1) pixel[0] = grey_of(pixel);
    out = std::copy_n(pixel, channels, out);
  }
}

class JpegDecoder final : public Decoder {
 public:
  JpegDecoder(std::string_view file, const DecodeOptions& options, SeekIndex* index, bool is_stock)
      : file_(file), channels_(options.channels), index_(index) {
    jpeg_.call([&] {
      jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
      if (options.apply_orientation) jpeg_save_markers(&info_, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&info_, TRUE);
    });
    // The end marker cannot occur within compressed data, and is nearly always the last two bytes.
    const std::string_view scans = file.substr(file.size() - info_.src->bytes_in_buffer);
    if (scans.rfind(kEndMarker) == std::string_view::npos) add_end_marker(scans);
    check_pixels(full_size(), options);
    if (jpeg_has_multiple_scans(&info_) != FALSE && count_scans(scans) > kMaxScans)
      fail_for_scans();

    const bool inks = info_.jpeg_color_space == JCS_CMYK || info_.jpeg_color_space == JCS_YCCK;
    const J_COLOR_SPACE colours = channels_ == 3 ? JCS_RGB : JCS_EXT_RGBA;
    info_.out_color_space = inks ? JCS_CMYK : channels_ == 1 ? JCS_GRAYSCALE : colours;
    const std::int64_t shorter_side = std::min(info_.image_height, info_.image_width);
    while (options.min_size && info_.scale_denom < 8 &&
           shorter_side / (std::int64_t{2} * info_.scale_denom) >= *options.min_size) {
      info_.scale_denom *= 2;
    }
    if (!is_stock && is_common(info_)) {
      if (std::unique_ptr<Scan> scan = Scan::open(jpeg_, file, index)) {
        baseline_ = baseline_rows(info_, std::move(scan), channels_);
        size_ = {info_.image_height, info_.image_width};
        return;
      }
      index_ = nullptr;
    }
    jpeg_.call([&] { jpeg_start_decompress(&info_); });
    if (!mended_.empty() && !has_every_scan()) fail(Code::kDataLoss, "the JPEG file is truncated");
    size_ = {info_.output_height, info_.output_width};
  }

  Size size() const override { return size_; }
  Size full_size() const override { return {info_.image_height, info_.image_width}; }
  bool seeks() const override { return baseline_ != nullptr && index_ != nullptr; }

  std::string_view exif() const override {
    for (const auto* marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with("Exif")) return data;
    }
    return {};
  }

  std::size_t start(const Rect& region) override {
    if (baseline_ != nullptr) return baseline_->start(region);
    const Rect needed = can_crop() ? with_margin(region) : Rect::of(size_);
    if (index_ != nullptr && needed != Rect::of(size_) && seeking_works()) {
      if (std::unique_ptr<Scan> scan = Scan::open(jpeg_, file_, index_))
        seeker_ = std::make_unique<Seeker>(jpeg_, std::move(scan), needed);
    }
    JDIMENSION left = needed.left;
    JDIMENSION width = needed.width;
    jpeg_.call([&] {
      jpeg_crop_scanline(&info_, &left, &width);  // It may widen the crop to the left.
      if (region.top > 0) jpeg_skip_scanlines(&info_, region.top);
    });
    surplus_ = region.left - left;
    bottom_ = region.bottom();
    return std::size_t{info_.output_width} * info_.output_components;
  }

  const std::uint8_t* read(std::uint8_t* buffer) override {
    if (baseline_ != nullptr) return baseline_->read(buffer);
    jpeg_.call([&] { jpeg_read_scanlines(&info_, &buffer, 1); });
    if (info_.out_color_space == JCS_CMYK)
      convert_cmyk(buffer, info_.output_width, info_.saw_Adobe_marker != FALSE, channels_);
    if (info_.output_scanline == bottom_) check_rest();
    return buffer + surplus_ * channels_;
  }

 private:
  // Some cameras leave it out. Zeros would pass for data, so no more are kept than a scan may end
  // in.
  void add_end_marker(std::string_view scans) {
    constexpr std::size_t kMostZeros = 2;
    mended_ = scans.substr(0, scans.find_last_not_of('\0') + 1 + kMostZeros);
    mended_ += kEndMarker;
    info_.src->next_input_byte = reinterpret_cast<const unsigned char*>(mended_.data());
    info_.src->bytes_in_buffer = mended_.size();
  }

  bool has_every_scan() {
    if (info_.progressive_mode == FALSE)
      return info_.arith_code == FALSE && jpeg_has_multiple_scans(&info_) == FALSE;
    return info_.arith_code == FALSE &&
           std::all_of(info_.coef_bits, info_.coef_bits + info_.num_components,
                       [](const auto& bits_missing) {
                         return std::ranges::count(bits_missing, 0) == DCTSIZE2;
                       });
  }

  // Makes sure that the data reaches the last block. A seeker's survey has done so, and several
  // scans are read at the start. Skipping to the very end would read nothing.
  void check_rest() {
    const JDIMENSION left = info_.output_height - info_.output_scanline;
    if (left == 0 || seeker_ != nullptr || jpeg_has_multiple_scans(&info_) != FALSE) return;
    std::vector<std::uint8_t> scratch(std::size_t{info_.output_width} * info_.output_components +
                                      kRowSlack);
    std::uint8_t* row = scratch.data();
    jpeg_.call([&] {
      if (left > 1) jpeg_skip_scanlines(&info_, left - 1);
      jpeg_read_scanlines(&info_, &row, 1);
    });
  }

  // libjpeg-turbo's cropping misreads unusual sampling, and the smoothing of a progressive image
  // that lacks its last scans looks further than the margin.
  bool can_crop() const {
    return info_.progressive_mode == FALSE && info_.max_h_samp_factor <= 2 &&
           info_.max_v_samp_factor <= 2;
  }

  Rect with_margin(const Rect& region) const {
    const std::int64_t down = info_.max_v_samp_factor > 1 ? kMargin : 0;
    const std::int64_t across = info_.max_h_samp_factor > 1 ? kMargin : 0;
    return Rect::of(size_).overlap({region.top - down, region.left - across,
                                    region.height + 2 * down, region.width + 2 * across});
  }

  std::string_view file_;
  std::string mended_;  // The scans, if the file lacks its end marker.
  int channels_;
  SeekIndex* index_;
  Libjpeg jpeg_;
  jpeg_decompress_struct& info_ = jpeg_.info;
  std::unique_ptr<RowSource> baseline_;  // If there is one, libjpeg has read the header alone.
  std::unique_ptr<Seeker> seeker_;
  Size size_ = 0;
  std::int64_t surplus_ = 0;  // Decoded pixels to the left of the region.
  std::int64_t bottom_ = 0;   // Of the region.
};

}  // namespace

std::unique_ptr<Decoder> open_jpeg(std::string_view file, const DecodeOptions& options,
                                   SeekIndex* index) {
  return std::make_unique<JpegDecoder>(file, options, index, false);
}

std::unique_ptr<Decoder> open_with_libjpeg(std::string_view file, const DecodeOptions& options) {
  return std::make_unique<JpegDecoder>(file, options, nullptr, true);
}

}  // namespace headrace::image
