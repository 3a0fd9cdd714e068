#include "image/jpeg.h"

#include <algorithm>
#include <csetjmp>
#include <cstdio>

// These two need <cstdio> first, and this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "core/errors.h"

namespace headrace::image {
namespace {

using internal::fail;

// Every scan of a progressive file is a pass over the whole image. Real files have about ten.
constexpr int kMaxScans = 500;

// Chroma is interpolated from neighbours, so the pixels at the edge of a crop are slightly off.
constexpr std::int64_t kCropMargin = 4;

void check_signature(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xD8")) return;
  if (bytes.empty()) fail(Code::kDataLoss, "the file is empty");
  const char* kind = "not an image";
  if (bytes.size() < 4096 && std::ranges::none_of(bytes, [](unsigned char c) { return c < ' '; })) {
    kind = "text; if it is a path, use read_file first";
  }
  if (bytes.starts_with("\x89PNG")) kind = "a PNG image";
  if (bytes.starts_with("RIFF")) kind = "a WebP image";
  if (bytes.starts_with("GIF8")) kind = "a GIF image";
  if (bytes.starts_with("BM")) kind = "a BMP image";
  if (bytes.starts_with("<")) kind = "a web page";
  fail(Code::kInvalidArgument, "expected the bytes of a JPEG file, but this is ", kind);
}

// Rewrites `count` CMYK pixels as RGB or grey. Adobe's programs store the inks inverted.
void convert_cmyk(std::uint8_t* row, std::size_t count, bool inverted, int channels) {
  std::uint8_t* out = row;
  const int flip = inverted ? 0 : 255;
  for (const std::uint8_t* in = row; in != row + 4 * count; in += 4) {
    int rgb[3];
    for (int c = 0; c < 3; ++c) rgb[c] = ((in[c] ^ flip) * (in[3] ^ flip) + 127) / 255;
    if (channels == 1) rgb[0] = (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16;
    for (int c = 0; c < channels; ++c) *out++ = static_cast<std::uint8_t>(rgb[c]);
  }
}

}  // namespace

// Owns libjpeg's state, and turns its errors into exceptions.
struct JpegDecoder::Library {
  Library() {
    info.err = jpeg_std_error(&errors);
    info.client_data = this;
    errors.error_exit = escape;
    errors.emit_message = [](j_common_ptr common, int /*level*/) {
      // Damage within the compressed data is only a warning, which a crop might never reach.
      if (common->err->msg_code == JWRN_JPEG_EOF) escape(common);
    };
    progress.progress_monitor = [](j_common_ptr common) {
      if (of(common).info.input_scan_number > kMaxScans) escape(common);
    };
    call([&] { jpeg_create_decompress(&info); });
    info.progress = &progress;
  }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() { jpeg_destroy_decompress(&info); }

  // An error jumps out of `calls`, which must therefore own nothing with a destructor.
  void call(const auto& calls) {
    if (setjmp(exit) != 0) report();
    calls();
  }

  [[noreturn]] void report() {
    if (info.input_scan_number > kMaxScans) {
      fail(Code::kResourceExhausted, "the JPEG has more than ", kMaxScans, " progressive scans");
    }
    if (errors.msg_code == JWRN_JPEG_EOF) fail(Code::kDataLoss, "the JPEG file is truncated");
    char message[JMSG_LENGTH_MAX];
    errors.format_message(reinterpret_cast<j_common_ptr>(&info), message);
    fail(Code::kDataLoss, "cannot decode the JPEG: ", message);
  }

  static Library& of(j_common_ptr common) { return *static_cast<Library*>(common->client_data); }
  [[noreturn]] static void escape(j_common_ptr common) { std::longjmp(of(common).exit, 1); }

  // libjpeg-turbo's cropping misreads unusual sampling, and the smoothing of a progressive image
  // that lacks its last scans looks further than the margin.
  bool can_crop() const {
    return info.progressive_mode == FALSE && info.max_h_samp_factor <= 2 &&
           info.max_v_samp_factor <= 2;
  }

  jpeg_decompress_struct info{};
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{};
  std::jmp_buf exit{};
};

JpegDecoder::JpegDecoder(std::string_view bytes, const DecodeOptions& options)
    : library_(std::make_unique<Library>()), channels_(options.channels) {
  check_signature(bytes);
  jpeg_decompress_struct& info = library_->info;
  library_->call([&] {
    jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_read_header(&info, TRUE);
  });
  // The end marker cannot occur within compressed data, and is nearly always the last two bytes.
  if (bytes.substr(bytes.size() - info.src->bytes_in_buffer).rfind("\xFF\xD9") ==
      std::string_view::npos) {
    fail(Code::kDataLoss, "the JPEG file is truncated");
  }
  if (std::int64_t{info.image_height} * info.image_width > options.max_pixels) {
    fail(Code::kResourceExhausted, "the image is ", info.image_width, " by ", info.image_height,
         ", which is more than max_pixels, ", options.max_pixels);
  }
  const bool inks = info.jpeg_color_space == JCS_CMYK || info.jpeg_color_space == JCS_YCCK;
  info.out_color_space = inks ? JCS_CMYK : channels_ == 1 ? JCS_GRAYSCALE : JCS_RGB;
  library_->call([&] { jpeg_start_decompress(&info); });
}

JpegDecoder::~JpegDecoder() = default;

Size JpegDecoder::size() const { return {library_->info.image_height, library_->info.image_width}; }

std::size_t JpegDecoder::start(const Rect& region) {
  jpeg_decompress_struct& info = library_->info;
  JDIMENSION left = 0;
  library_->call([&] {
    if (library_->can_crop()) {
      left = std::max<std::int64_t>(region.left - kCropMargin, 0);
      JDIMENSION width = std::min(region.left + region.width + kCropMargin, size().width) - left;
      jpeg_crop_scanline(&info, &left, &width);  // It may widen the crop to the left.
    }
    if (region.top > 0) jpeg_skip_scanlines(&info, region.top);
  });
  margin_ = region.left - left;
  return std::size_t{info.output_width} * info.output_components;
}

const std::uint8_t* JpegDecoder::read(std::uint8_t* buffer) {
  jpeg_decompress_struct& info = library_->info;
  library_->call([&] { jpeg_read_scanlines(&info, &buffer, 1); });
  if (info.out_color_space == JCS_CMYK) {
    convert_cmyk(buffer, info.output_width, info.saw_Adobe_marker != FALSE, channels_);
  }
  return buffer + margin_ * channels_;
}

}  // namespace headrace::image
