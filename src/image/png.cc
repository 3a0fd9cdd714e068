#include <png.h>

#include <csetjmp>
#include <cstring>
#include <new>
#include <string>

#include "core/errors.h"
#include "image/decoder.h"

namespace headrace::image {
namespace {

using internal::fail;

// Owns a libpng reader, and turns its errors into exceptions.
class Libpng {
 public:
  explicit Libpng(std::string_view file) : unread_(file) {
    png = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, escape,
                                 [](png_structp, const char*) {});
    info = png_create_info_struct(png);
    if (info == nullptr) {
      png_destroy_read_struct(&png, nullptr, nullptr);
      throw std::bad_alloc();
    }
    png_set_read_fn(png, this, read);
  }
  Libpng(const Libpng&) = delete;
  Libpng& operator=(const Libpng&) = delete;
  ~Libpng() { png_destroy_read_struct(&png, &info, nullptr); }

  // An error jumps out of `calls`, which must therefore own nothing with a destructor.
  void call(const auto& calls) {
    if (setjmp(png_jmpbuf(png)) != 0) fail(Code::kDataLoss, error_);
    calls();
  }

  png_structp png = nullptr;
  png_infop info = nullptr;

 private:
  [[noreturn]] static void escape(png_structp png, const char* message) {
    static_cast<Libpng*>(png_get_error_ptr(png))->error_.assign("cannot decode the PNG: ") +=
        message;
    png_longjmp(png, 1);
  }

  static void read(png_structp png, png_bytep out, std::size_t size) {
    std::string_view& unread = static_cast<Libpng*>(png_get_io_ptr(png))->unread_;
    if (size > unread.size()) png_error(png, "the file is truncated");
    std::memcpy(out, unread.data(), size);
    unread.remove_prefix(size);
  }

  std::string_view unread_;
  std::string error_;
};

// Asks for 8-bit grey, RGB or RGBA. Gamma and colour profiles are ignored, as they are for JPEG.
void choose_format(png_structp png, const DecodeOptions& options) {
  if (options.palette_indices) return png_set_packing(png);
  png_set_expand(png);
  png_set_strip_16(png);
  if (options.channels > 1) png_set_gray_to_rgb(png);
  if (options.channels == 4) {
    png_set_add_alpha(png, 255, PNG_FILLER_AFTER);
  } else {
    png_set_strip_alpha(png);
  }
}

class PngDecoder final : public WholeDecoder {
 public:
  PngDecoder(std::string_view file, const DecodeOptions& options)
      : WholeDecoder(options.channels), library_(file) {
    png_structp png = library_.png;
    png_infop info = library_.info;
    library_.call([&] {
      // Text and profiles are compressed too, and could take far longer than the pixels.
      png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                  reinterpret_cast<png_const_bytep>("eXIf"), 1);
      png_read_info(png, info);
    });
    const Size size(png_get_image_height(png, info), png_get_image_width(png, info));
    check_pixels(size, options);
    if (options.palette_indices &&
        (png_get_channels(png, info) > 1 || png_get_bit_depth(png, info) > 8)) {
      fail(Code::kInvalidArgument, "this PNG has ",
           png_get_channels(png, info) > 1 ? "several channels" : "16 bits",
           " for each pixel, so they are not 8-bit indices; read it with a function of your own");
    }

    int passes = 0;
    library_.call([&] {
      choose_format(png, options);
      passes = png_set_interlace_handling(png);
      png_read_update_info(png, info);
    });
    const std::size_t pitch = png_get_rowbytes(png, info);
    pixels_ = std::make_unique_for_overwrite<std::uint8_t[]>(size.height * pitch);
    library_.call([&] {
      for (std::int64_t y = 0; y < passes * size.height; ++y)
        png_read_row(png, &pixels_[y % size.height * pitch], nullptr);
      png_read_end(png, info);
    });
    hold(pixels_.get(), size, png_get_channels(png, info));
  }

  std::string_view exif() const override {
    png_uint_32 size = 0;
    png_bytep data = nullptr;
    png_get_eXIf_1(library_.png, library_.info, &size, &data);
    return {reinterpret_cast<const char*>(data), size};
  }

 private:
  Libpng library_;
  std::unique_ptr<std::uint8_t[]> pixels_;
};

}  // namespace

std::unique_ptr<Decoder> open_png(std::string_view file, const DecodeOptions& options) {
  return std::make_unique<PngDecoder>(file, options);
}

}  // namespace headrace::image
