// Seeking rests on a private part of libjpeg, which a program may load in another version than it
// was built with. So it is tried once on a sample before it is trusted.
#include <array>
#include <optional>
#include <string>

#include "core/random.h"
#include "image/jpeg/seeker.h"

namespace headrace::image {
namespace {

constexpr int kSide = 64;
constexpr Rect kRegion{35, 16, 10, 48};

using SampleRow = std::array<JSAMPLE, std::size_t{3} * kSide>;

// Noise, with subsampled chroma and restart markers.
std::string make_sample() {
  jpeg_compress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  std::string file(sizeof(SampleRow) * kSide, '\0');
  auto* bytes = reinterpret_cast<unsigned char*>(file.data());
  unsigned long size = file.size();
  jpeg_mem_dest(&info, &bytes, &size);
  info.image_height = info.image_width = kSide;
  info.input_components = 3;
  info.in_color_space = JCS_RGB;
  jpeg_set_defaults(&info);
  info.restart_interval = 3;
  jpeg_start_compress(&info, TRUE);
  for (SampleRow row; info.next_scanline < kSide;) {
    for (std::size_t i = 0; i < row.size(); ++i)
      row[i] = internal::split_mix(info.next_scanline, i);
    JSAMPROW rows = row.data();
    jpeg_write_scanlines(&info, &rows, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  file.resize(size);
  return file;
}

// Nothing, if it `seeks` and that is not possible.
std::vector<SampleRow> decode_region(const std::string& file, bool seeks) {
  Libjpeg jpeg;
  jpeg.call([&] {
    jpeg_mem_src(&jpeg.info, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_read_header(&jpeg.info, TRUE);
    jpeg_start_decompress(&jpeg.info);
  });
  std::optional<Seeker> seeker;
  if (seeks) {
    std::unique_ptr<Scan> scan = Scan::open(jpeg, file, nullptr);
    if (scan == nullptr) return {};
    seeker.emplace(jpeg, std::move(scan), kRegion);
  }
  std::vector<SampleRow> rows(kRegion.height);
  jpeg.call([&] {
    JDIMENSION left = kRegion.left;
    JDIMENSION width = kRegion.width;
    jpeg_crop_scanline(&jpeg.info, &left, &width);
    jpeg_skip_scanlines(&jpeg.info, kRegion.top);
    for (SampleRow& row : rows) {
      JSAMPROW out = row.data();
      jpeg_read_scanlines(&jpeg.info, &out, 1);
    }
  });
  return rows;
}

}  // namespace

bool seeking_works() {
  static const bool works = [] {
    const std::string file = make_sample();
    return Seeker::is_built() && decode_region(file, true) == decode_region(file, false);
  }();
  return works;
}

}  // namespace headrace::image
