#include <png.h>

#include <csetjmp>
#include <cstring>
#include <new>
#include <string>

#include "core/errors.h"
#include "image/codecs/raster.h"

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

  bool has_end_mark() const { return unread_.find("IEND") != std::string_view::npos; }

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

// Asks for grey, RGB or RGBA. Gamma and colour profiles are ignored, as they are for JPEG.
void choose_format(png_structp png, const DecodeOptions& options, bool wide) {
  if (wide) png_set_swap(png);
  if (options.palette_indices) return png_set_packing(png);
  png_set_expand(png);
  if (!wide) png_set_strip_16(png);
  if (wide && options.channels == 1)
    png_set_rgb_to_gray_fixed(png, PNG_ERROR_ACTION_NONE, 29900, 58700);
  if (options.channels > 1) png_set_gray_to_rgb(png);
  if (options.channels == 4) {
    png_set_add_alpha(png, 0xFFFF, PNG_FILLER_AFTER);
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
    const bool has_16_bits = png_get_bit_depth(png, info) == 16;
    const bool wide = has_16_bits && options.dtype == DType::kUInt16;
    const bool is_grey = (png_get_color_type(png, info) & PNG_COLOR_MASK_COLOR) == 0;
    check_levels("PNG", png_get_channels(png, info), has_16_bits && is_grey, options);
    int passes = 0;
    library_.call([&] {
      choose_format(png, options, wide);
      passes = png_set_interlace_handling(png);
      png_read_update_info(png, info);
    });
    const std::size_t pitch = png_get_rowbytes(png, info);
    pixels_ = std::make_unique_for_overwrite<std::uint8_t[]>(size.height * pitch);
    library_.call([&] {
      for (std::int64_t y = 0; y < passes * size.height; ++y)
        png_read_row(png, &pixels_[y % size.height * pitch], nullptr);
      if (library_.has_end_mark()) png_read_end(png, info);  // The pixels have passed their checks.
    });
    hold(pixels_.get(), size, png_get_channels(png, info), wide);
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

std::unique_ptr<Decoder> open_with_libpng(std::string_view file, const DecodeOptions& options) {
  return std::make_unique<PngDecoder>(file, options);
}

std::unique_ptr<Decoder> open_png(std::string_view file, const DecodeOptions& options) {
  std::unique_ptr<Decoder> photo = open_png_photo(file, options);
  return photo != nullptr ? std::move(photo) : open_with_libpng(file, options);
}

}  // namespace headrace::image
