#include <webp/decode.h>
#include <webp/demux.h>

#include "core/errors.h"
#include "image/codecs/raster.h"

namespace headrace::image {
namespace {

using internal::fail;

[[noreturn]] void fail_to_decode(const WebPData& data) {
  WebPDemuxState state = WEBP_DEMUX_PARSE_ERROR;
  WebPDemuxDelete(WebPDemuxPartial(&data, &state));
  const bool unfinished = state == WEBP_DEMUX_PARSING_HEADER || state == WEBP_DEMUX_PARSED_HEADER;
  fail(Code::kDataLoss, "the WebP file is ", unfinished ? "truncated" : "damaged");
}

// libwebp's decoder of animations also reads still images, and gives an animation's first frame.
class WebpDecoder final : public WholeDecoder {
 public:
  WebpDecoder(std::string_view file, const DecodeOptions& options)
      : WholeDecoder(options.channels) {
    const WebPData data{reinterpret_cast<const std::uint8_t*>(file.data()), file.size()};
    int width = 0;
    int height = 0;
    if (WebPGetInfo(data.bytes, data.size, &width, &height) == 0) fail_to_decode(data);
    check_pixels({height, width}, options);

    frames_.reset(WebPAnimDecoderNew(&data, nullptr));
    WebPAnimInfo info{};
    std::uint8_t* rgba = nullptr;
    int time = 0;
    if (frames_ == nullptr || WebPAnimDecoderGetInfo(frames_.get(), &info) == 0 ||
        WebPAnimDecoderGetNext(frames_.get(), &rgba, &time) == 0) {
      fail_to_decode(data);
    }
    hold(rgba, {info.canvas_height, info.canvas_width}, 4);
  }

  std::string_view exif() const override {
    WebPChunkIterator found{};
    WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(frames_.get()), "EXIF", 1, &found);
    const WebPData chunk = found.chunk;  // It lies in the file.
    WebPDemuxReleaseChunkIterator(&found);
    return {reinterpret_cast<const char*>(chunk.bytes), chunk.size};
  }

 private:
  std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> frames_{nullptr,
                                                                       WebPAnimDecoderDelete};
};

}  // namespace

std::unique_ptr<Decoder> open_webp(std::string_view file, const DecodeOptions& options) {
  return std::make_unique<WebpDecoder>(file, options);
}

}  // namespace headrace::image
