#include "image/codecs/raster.h"

#include <cstring>
#include <limits>

#include "core/errors.h"
#include "image/render/colour.h"

namespace headrace::image {
namespace {

using internal::fail;

template <typename Sample>
void convert_samples(const std::uint8_t* in, int from, std::int64_t count, int to,
                     std::uint8_t* out) {
  for (; count > 0; --count, in += from * sizeof(Sample), out += to * sizeof(Sample)) {
    std::array<Sample, 4> pixel{};
    for (int c = 0; c < from; ++c) std::memcpy(&pixel[c], in + c * sizeof(Sample), sizeof(Sample));
    pixel[3] = from % 2 == 0 ? pixel[from - 1] : std::numeric_limits<Sample>::max();
    if (from < 3) pixel[1] = pixel[2] = pixel[0];
    if (to == 1) pixel[0] = grey_of(pixel.data());
    for (int c = 0; c < to; ++c) std::memcpy(out + c * sizeof(Sample), &pixel[c], sizeof(Sample));
  }
}

void keep_high_bytes(Raster& raster) {
  const std::int64_t count = raster.size.height * raster.size.width * raster.channels;
  for (std::int64_t i = 0; i < count; ++i) {
    std::uint16_t level = 0;
    std::memcpy(&level, &raster.pixels[2 * i], sizeof(level));
    raster.pixels[i] = level >> 8;
  }
  raster.is_wide = false;
}

void look_up_colours(Raster& raster, const DecodeOptions& options) {
  Raster colours(raster.size, 4, false, options);
  for (std::int64_t i = 0; i < raster.size.height * raster.size.width; ++i)
    std::memcpy(&colours.pixels[4 * i], (*raster.palette)[raster.pixels[i]].data(), 4);
  raster.channels = 4;
  raster.pixels = std::move(colours.pixels);
}

class RasterDecoder final : public WholeDecoder {
 public:
  RasterDecoder(Raster raster, int channels) : WholeDecoder(channels), raster_(std::move(raster)) {
    hold(raster_.pixels.get(), raster_.size, raster_.channels, raster_.is_wide);
  }

  int orientation() const override { return raster_.orientation; }

 private:
  Raster raster_;
};

}  // namespace

Palette grey_ramp(int count, bool starts_white) {
  Palette palette{};
  palette.fill({0, 0, 0, 255});
  for (int i = 0; i < count; ++i) {
    const auto level =
        static_cast<std::uint8_t>((starts_white ? count - 1 - i : i) * 255 / (count - 1));
    palette[i] = {level, level, level, 255};
  }
  return palette;
}

Raster::Raster(Size pixel_count, int channel_count, bool has_16_bits, const DecodeOptions& options)
    : size(pixel_count), channels(channel_count), is_wide(has_16_bits) {
  check_pixels(size, options);
  pixels = std::make_unique<std::uint8_t[]>(size.height * size.width * pixel_bytes());
}

std::unique_ptr<Decoder> decoder_of(Raster raster, std::string_view format,
                                    const DecodeOptions& options) {
  check_levels(format, raster.channels, raster.is_wide && raster.channels < 3, options);
  if (raster.is_wide && dtype_of(options) == DType::kUInt8) keep_high_bytes(raster);
  if (raster.palette && !options.palette_indices) look_up_colours(raster, options);
  return std::make_unique<RasterDecoder>(std::move(raster), options.channels);
}

void check_levels(std::string_view format, int channels, bool is_grey_of_16_bits,
                  const DecodeOptions& options) {
  if (options.palette_indices && channels > 1) {
    fail(Code::kInvalidArgument, "this ", format,
         " has several channels for each pixel, so they are not indices; read it with a function "
         "of your own");
  }
  if (is_grey_of_16_bits && options.dtype != DType::kUInt16 &&
      (!options.dtype || options.palette_indices)) {
    fail(Code::kInvalidArgument, "this grey ", format,
         " has 16 bits for each pixel; set dtype to uint16 to keep its levels",
         options.palette_indices ? "" : ", or to uint8 to divide them by 256");
  }
}

void unpack_bits(const std::uint8_t* in, int bits, std::int64_t count, std::uint8_t* out) {
  for (std::int64_t i = 0; i < count; ++i)
    out[i] = static_cast<std::uint8_t>(in[i * bits / 8] << i * bits % 8) >> (8 - bits);
}

void convert_channels(const std::uint8_t* in, int from, std::int64_t count, bool is_wide, int to,
                      std::uint8_t* out) {
  if (from == to) {
    std::memcpy(out, in, count * to * (is_wide ? 2 : 1));
  } else if (is_wide) {
    convert_samples<std::uint16_t>(in, from, count, to, out);
  } else if (from == 4 && to == 3) {
    gather_pixels(in, [](std::int64_t x) { return 4 * x; }, count, 3, out);
  } else if (from == 1 && to == 3) {
    for (std::int64_t x = 0; x < count; ++x) std::memset(out + 3 * x, in[x], 3);
  } else {
    convert_samples<std::uint8_t>(in, from, count, to, out);
  }
}

void WholeDecoder::hold(const std::uint8_t* pixels, Size size, int channels, bool is_wide) {
  pixels_ = pixels;
  size_ = size;
  held_channels_ = channels;
  is_wide_ = is_wide;
}

std::size_t WholeDecoder::start(const Rect& region) {
  const int sample_bytes = is_wide_ ? 2 : 1;
  pixels_ += (region.top * size_.width + region.left) * held_channels_ * sample_bytes;
  width_ = region.width;
  return width_ * channels_ * sample_bytes;
}

const std::uint8_t* WholeDecoder::read(std::uint8_t* buffer) {
  convert_channels(pixels_, held_channels_, width_, is_wide_, channels_, buffer);
  pixels_ += size_.width * held_channels_ * (is_wide_ ? 2 : 1);
  return buffer;
}

}  // namespace headrace::image
