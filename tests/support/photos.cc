#include "tests/support/photos.h"

#include <cstdio>
#include <cstdlib>
#include <vector>

// clang-format off
#include <jpeglib.h>
// clang-format on

namespace headrace::testing {
namespace {

struct Decompressor {
  explicit Decompressor(std::string_view bytes) {
    info.err = jpeg_std_error(&errors);
    jpeg_create_decompress(&info);
    jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_read_header(&info, TRUE);
    info.out_color_space = JCS_RGB;
    jpeg_start_decompress(&info);
  }
  ~Decompressor() { jpeg_destroy_decompress(&info); }

  jpeg_decompress_struct info{};
  jpeg_error_mgr errors{};
};

}  // namespace

Tensor make_image(std::int64_t height, std::int64_t width, std::int64_t channels,
                  std::uint64_t seed) {
  Rng rng(seed);
  const std::int64_t tile = rng.integer(5, 20);
  return Tensor::build<std::uint8_t>({height, width, channels}, [&](std::span<std::uint8_t> out) {
    for (std::int64_t i = 0; i < std::ssize(out); ++i) {
      const std::int64_t c = i % channels;
      const std::int64_t x = i / channels % width;
      const std::int64_t y = i / channels / width;
      const std::int64_t edge = (x / tile + y / tile + c) % 3 * 60;
      out[i] = static_cast<std::uint8_t>(edge + 100 * (c == 1 ? y : x) / (height + width) +
                                         rng.bits() % 32);
    }
  });
}

std::string encode_jpeg(const Tensor& image, const JpegStyle& style) {
  jpeg_compress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&info, &bytes, &size);
  info.image_height = image.shape()[0];
  info.image_width = image.shape()[1];
  info.input_components = static_cast<int>(image.shape()[2]);
  info.in_color_space = info.input_components == 1   ? JCS_GRAYSCALE
                        : info.input_components == 3 ? JCS_RGB
                                                     : JCS_CMYK;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, style.quality, TRUE);
  info.optimize_coding = style.own_tables ? TRUE : FALSE;
  info.arith_code = style.arithmetic ? TRUE : FALSE;
  if (info.input_components == 3) {
    info.comp_info[0].h_samp_factor = style.horizontal_sampling;
    info.comp_info[0].v_samp_factor = style.vertical_sampling;
  }
  info.restart_interval = style.restart_interval;
  if (style.progressive) jpeg_simple_progression(&info);
  jpeg_start_compress(&info, TRUE);
  for (std::int64_t y = 0; y < image.shape()[0]; ++y) {
    auto* row = const_cast<std::uint8_t*>(image.row(y).data<std::uint8_t>());
    jpeg_write_scanlines(&info, &row, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  std::string file(reinterpret_cast<const char*>(bytes), size);
  std::free(bytes);
  return file;
}

std::string damaged(std::string file, Rng& rng) {
  do {
    // Half of the damage is among the headers.
    const std::int64_t reach = rng.bernoulli() ? 650 : std::ssize(file);
    const std::size_t place = rng.integer(0, std::min(reach, std::ssize(file)));
    const auto byte = static_cast<char>(rng.bits());
    const std::int64_t kind = rng.integer(0, 8);
    if (kind < 3) file[place] = static_cast<char>(file[place] ^ 1 << rng.integer(0, 8));
    if (kind == 3 || kind == 4) file[place] = byte;
    if (kind == 5) file.insert(place, rng.integer(1, 40), byte);
    if (kind == 6)
      file.insert(place, {'\xFF', static_cast<char>(rng.bernoulli() ? 0 : 0xC0 | byte)});
    if (kind == 7 && place > 0) file.erase(place, rng.integer(1, 40));
  } while (rng.bernoulli(0.3));
  return file;
}

int fuzz_rounds() {
  const char* asked = std::getenv("HEADRACE_FUZZ_ROUNDS");
  return asked != nullptr ? std::atoi(asked) : 200;
}

bool may_overflow(std::string_view jpeg) {
  jpeg_decompress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&info);
  jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(jpeg.data()), jpeg.size());
  jpeg_read_header(&info, TRUE);
  jvirt_barray_ptr* planes = jpeg_read_coefficients(&info);
  std::int64_t most = 0;
  for (int c = 0; c < info.num_components; ++c) {
    const jpeg_component_info& component = info.comp_info[c];
    for (JDIMENSION y = 0; y < component.height_in_blocks; ++y) {
      JBLOCKROW row = *info.mem->access_virt_barray(reinterpret_cast<j_common_ptr>(&info),
                                                    planes[c], y, 1, FALSE);
      for (JDIMENSION x = 0; x < component.width_in_blocks; ++x) {
        std::int64_t sum = 0;
        for (int i = 0; i < DCTSIZE2; ++i)
          sum += std::int64_t{std::abs(row[x][i])} * component.quant_table->quantval[i];
        most = std::max(most, sum);
      }
    }
  }
  jpeg_destroy_decompress(&info);
  return most >= 2900;  // The first pass multiplies by up to 5.6, and the second adds two results.
}

Tensor decode_jpeg(std::string_view bytes) {
  Decompressor jpeg(bytes);
  const Shape shape{jpeg.info.output_height, jpeg.info.output_width, 3};
  return Tensor::build<std::uint8_t>(shape, [&](std::span<std::uint8_t> out) {
    for (std::int64_t y = 0; y < shape[0]; ++y) {
      std::uint8_t* row = &out[y * shape[1] * 3];
      jpeg_read_scanlines(&jpeg.info, &row, 1);
    }
  });
}

void decode_region(std::string_view bytes, const Region& region) {
  Decompressor jpeg(bytes);
  JDIMENSION left = region.left;
  JDIMENSION width = region.width;
  jpeg_crop_scanline(&jpeg.info, &left, &width);
  jpeg_skip_scanlines(&jpeg.info, region.top);
  std::vector<std::uint8_t> buffer(std::size_t{3} * width);
  std::uint8_t* row = buffer.data();
  for (std::int64_t y = 0; y < region.height; ++y) jpeg_read_scanlines(&jpeg.info, &row, 1);
}

}  // namespace headrace::testing
