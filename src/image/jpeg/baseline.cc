#include "image/jpeg/baseline.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/arithmetic.h"
#include "image/jpeg/samples.h"

namespace headrace::image {
namespace {

using internal::divide_up;

const JQUANT_TBL* quantization_of(const jpeg_decompress_struct& info, int component) {
  const int number = info.comp_info[component].quant_tbl_no;
  return number < NUM_QUANT_TBLS ? info.quant_tbl_ptrs[number] : nullptr;
}

class BaselineRows final : public RowSource {
 public:
  BaselineRows(const jpeg_decompress_struct& info, std::unique_ptr<Scan> scan, int channels)
      : info_(info),
        scan_(std::move(scan)),
        mcu_(scan_->mcu_pixels()),
        channels_(channels),
        has_chroma_(info.num_components == 3 && channels > 1),
        half_width_(has_chroma_ && mcu_.width > 8),
        half_height_(has_chroma_ && mcu_.height > 8) {}

  std::size_t start(const Rect& region) override {
    // Subsampled chroma is interpolated from neighbours.
    const std::int64_t down = half_height_ ? 1 : 0;
    const std::int64_t across = half_width_ ? 1 : 0;
    const Rect needed = Rect::of({info_.image_height, info_.image_width})
                            .overlap({region.top - down, region.left - across,
                                      region.height + 2 * down, region.width + 2 * across});
    mcus_left_ = needed.in_units_of(mcu_);
    y_ = region.top;
    x_ = region.left - mcus_left_.left * mcu_.width;
    width_ = region.width;
    pitch_ = internal::round_up(mcus_left_.width * mcu_.width + 2 * kRowSlack, kRowSlack);
    samples_ = Scratch(kRowSlack + kRowCount * pitch_);
    if (!has_chroma_) std::memset(row(kUpsampledRows), 128, pitch_);
    return (width_ + kRowSlack) * channels_;
  }

  const std::uint8_t* read(std::uint8_t* buffer) override {
    const std::int64_t y = y_++;
    // Below the middle of a chroma sample, the farther sample is the next one.
    const std::int64_t last_chroma = (info_.image_height - 1) / 2;
    const std::int64_t nearer = half_height_ ? y / 2 : y;
    const std::int64_t farther =
        half_height_
            ? std::clamp<std::int64_t>(y % 2 == 1 ? nearer + 1 : nearer - 1, 0, last_chroma)
            : y;
    while (mcus_left_.top <= (half_height_ ? std::max(nearer, farther) / 8 : y / mcu_.height))
      transform_row_of_mcus();

    const std::uint8_t* luma = sample_row(0, y) + x_;
    if (channels_ == 1) {
      std::memcpy(buffer, luma, width_);
      return buffer;
    }
    std::array<const std::uint8_t*, 2> chroma = {row(kUpsampledRows), row(kUpsampledRows)};
    for (int c = 0; c < 2 && has_chroma_; ++c) {
      chroma[c] = upsampled(sample_row(c + 1, nearer), sample_row(c + 1, farther), y % 2 == 1,
                            row(kUpsampledRows + c));
    }
    ycbcr_to_rgb(luma, chroma[0], chroma[1], width_, channels_, buffer);
    return buffer;
  }

 private:
  // Each component has a ring with its samples of the last two rows of MCUs.
  static constexpr std::array<int, 3> kRingStarts = {0, 32, 48};
  static constexpr std::array<int, 3> kRingSizes = {32, 16, 16};
  static constexpr int kUpsampledRows = 64;
  static constexpr int kRowCount = kUpsampledRows + 2;

  std::uint8_t* row(std::int64_t index) const {
    return samples_.data() + kRowSlack + index * pitch_;
  }

  std::uint8_t* sample_row(int component, std::int64_t y) const {
    return row(kRingStarts[component] + (y & (kRingSizes[component] - 1)));
  }

  void transform_row_of_mcus() {
    const auto [top, left, height, width] = mcus_left_;
    if (!band_.has_row(top)) scan_->decode(mcus_left_, band_);
    const std::int16_t* block = band_.mcu(top, left);
    for (int component = 0; component < (has_chroma_ ? 3 : 1); ++component) {
      const Size blocks = component == 0 ? Size(mcu_.height / 8, mcu_.width / 8) : Size(1);
      for (std::int64_t down = 0; down < blocks.height; ++down, block += 64 * blocks.width) {
        inverse_dct({block, static_cast<std::size_t>(width * blocks.width),
                     static_cast<std::size_t>(blocks.width), std::size_t{64} * scan_->mcu_blocks(),
                     quantization_of(info_, component)->quantval},
                    sample_row(component, 8 * (top * blocks.height + down)), pitch_);
      }
      if (component > 0 && half_width_) extend_edges(sample_row(component, 8 * top));
    }
    mcus_left_ = {top + 1, left, height - 1, width};
  }

  // Repeats the first and the last sample of 8 rows. That matters only at the image's own edges.
  void extend_edges(std::uint8_t* samples) const {
    const std::int64_t count = std::min(
        8 * mcus_left_.width, divide_up<std::int64_t>(info_.image_width, 2) - 8 * mcus_left_.left);
    for (int y = 0; y < 8; ++y, samples += pitch_) {
      samples[-1] = samples[0];
      samples[count] = samples[count - 1];
    }
  }

  // The chroma of the region's first pixel, and those after it.
  const std::uint8_t* upsampled(const std::uint8_t* nearer, const std::uint8_t* farther,
                                bool is_lower, std::uint8_t* out) const {
    if (half_width_) {
      upsample_across({nearer + x_ / 2, farther + x_ / 2, width_ / 2 + 1}, half_height_, out);
      return out + x_ % 2;
    }
    if (!half_height_) return nearer + x_;
    upsample_down({nearer + x_, farther + x_, width_}, is_lower, out);
    return out;
  }

  const jpeg_decompress_struct& info_;
  const std::unique_ptr<Scan> scan_;
  const Size mcu_;  // In pixels.
  const int channels_;
  const bool has_chroma_;
  const bool half_width_;  // Of the chroma.
  const bool half_height_;

  Rect mcus_left_;  // Those that the region needs, and that have yet to be transformed.
  Scan::Band band_;
  Scratch samples_;
  std::size_t pitch_ = 0;
  std::int64_t y_ = 0;  // The next row, in the image.
  std::size_t x_ = 0;   // The region's left edge, in a row of samples.
  std::size_t width_ = 0;
};

}  // namespace

bool is_common(const jpeg_decompress_struct& info) {
  const J_COLOR_SPACE space = info.num_components == 1 ? JCS_GRAYSCALE : JCS_YCbCr;
  // libjpeg does not interpolate the chroma of an image that is only a few pixels wide.
  if (info.jpeg_color_space != space || info.scale_denom != 1 || info.image_width <= 4)
    return false;
  for (int index = 0; index < info.num_components; ++index) {
    const jpeg_component_info& component = info.comp_info[index];
    if (std::max(component.h_samp_factor, component.v_samp_factor) > (index == 0 ? 2 : 1) ||
        quantization_of(info, index) == nullptr)
      return false;
  }
  return can_make_samples();
}

std::unique_ptr<RowSource> baseline_rows(const jpeg_decompress_struct& info,
                                         std::unique_ptr<Scan> scan, int channels) {
  return std::make_unique<BaselineRows>(info, std::move(scan), channels);
}

}  // namespace headrace::image
