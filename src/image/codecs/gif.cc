#include <gif_lib.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/errors.h"
#include "image/codecs/raster.h"

namespace headrace::image {
namespace {

using internal::fail;

// Owns a giflib reader, and turns its errors into exceptions.
class Giflib {
 public:
  explicit Giflib(std::string_view file) : unread_(file) {
    int error = 0;
    gif_ = DGifOpen(this, read, &error);
    if (gif_ == nullptr) report(error);
  }
  Giflib(const Giflib&) = delete;
  Giflib& operator=(const Giflib&) = delete;
  ~Giflib() { DGifCloseFile(gif_, nullptr); }

  const GifFileType* operator->() const { return gif_; }

  void call(const auto& function, auto... arguments) {
    if (function(gif_, arguments...) != GIF_OK) report(gif_->Error);
  }

 private:
  static int read(GifFileType* gif, GifByteType* out, int size) {
    auto& self = *static_cast<Giflib*>(gif->UserData);
    const std::size_t count = self.unread_.copy(reinterpret_cast<char*>(out), size);
    self.unread_.remove_prefix(count);
    self.ran_out_ |= std::cmp_less(count, size);
    return static_cast<int>(count);
  }

  [[noreturn]] void report(int error) const {
    if (ran_out_) fail(Code::kDataLoss, "the GIF file is truncated");
    const char* text = GifErrorString(error);
    fail(Code::kDataLoss, "cannot decode the GIF: ", text != nullptr ? text : "it is damaged");
  }

  std::string_view unread_;
  bool ran_out_ = false;
  GifFileType* gif_ = nullptr;
};

// Reads up to the pixels of the first frame. Returns its transparent index, or a negative number.
int read_to_first_frame(Giflib& gif) {
  GraphicsControlBlock control{.TransparentColor = NO_TRANSPARENT_COLOR};
  while (true) {
    GifRecordType record{};
    gif.call(DGifGetRecordType, &record);
    if (record == IMAGE_DESC_RECORD_TYPE) break;
    if (record != EXTENSION_RECORD_TYPE) fail(Code::kDataLoss, "the GIF file has no frame");
    int code = 0;
    GifByteType* block = nullptr;  // Its first byte is its size.
    gif.call(DGifGetExtension, &code, &block);
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr)
      DGifExtensionToGCB(block[0], block + 1, &control);
    while (block != nullptr) gif.call(DGifGetExtensionNext, &block);
  }
  gif.call(DGifGetImageDesc);
  return control.TransparentColor;
}

Palette palette_of(const ColorMapObject* map, int transparent) {
  Palette palette = grey_ramp(map == nullptr ? 256 : 0);
  for (int i = 0; map != nullptr && i < std::min(map->ColorCount, 256); ++i)
    palette[i] = {map->Colors[i].Red, map->Colors[i].Green, map->Colors[i].Blue, 255};
  if (transparent >= 0) palette[transparent][3] = 0;
  return palette;
}

}  // namespace

std::unique_ptr<Decoder> open_gif(std::string_view file, const DecodeOptions& options) {
  Giflib gif(file);
  const int transparent = read_to_first_frame(gif);
  const GifImageDesc& frame = gif->Image;
  check_pixels({frame.Height, frame.Width}, options);
  Raster raster({std::max(gif->SHeight, frame.Top + frame.Height),
                 std::max(gif->SWidth, frame.Left + frame.Width)},
                1, false, options);
  raster.palette =
      palette_of(frame.ColorMap != nullptr ? frame.ColorMap : gif->SColorMap, transparent);
  std::memset(raster.row(0), std::max(transparent, 0), raster.size.height * raster.size.width);

  const auto read_rows = [&](int first, int step) {
    for (int y = first; y < frame.Height; y += step)
      gif.call(DGifGetLine, raster.row(frame.Top + y) + frame.Left, frame.Width);
  };
  if (frame.Interlace) {
    read_rows(0, 8);
    for (const int first : {4, 2, 1}) read_rows(first, 2 * first);
  } else {
    read_rows(0, 1);
  }
  return decoder_of(std::move(raster), "GIF", options);
}

}  // namespace headrace::image
