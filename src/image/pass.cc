#include "image/pass.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_join.h"
#include "core/numbers.h"
#include "image/jpeg.h"
#include "image/render.h"

namespace headrace::image {
namespace {

using internal::fail;
using internal::in_stage;

std::string_view decode_name(const DecodeOptions& options) {
  return options.channels == 3 ? "decode" : "decode(channels=1)";
}

void check_image(const TensorSpec& spec) {
  if (spec.dtype == DType::kBytes)
    fail(Code::kInvalidArgument, "got a byte string; decode it first");
  if ((spec.shape.rank() != 2 && spec.shape.rank() != 3) || std::ranges::count(spec.shape, 0) > 0) {
    fail(Code::kInvalidArgument, "expected one image, [height,width,channels], but got ",
         spec.to_string(), spec.shape.rank() == 4 ? "; put this before batch" : "");
  }
}

TensorSpec moved(const TensorSpec& spec, const Move& move) {
  check_image(spec);
  if (move.resizes && (spec.dtype != DType::kUInt8 || channels_of(spec.shape) > 4)) {
    fail(Code::kInvalidArgument, "resizing takes uint8 images of up to 4 channels, not ",
         spec.to_string());
  }
  const Size size = move.size({spec.shape[0], spec.shape[1]});
  if (spec.shape.rank() == 2) return {{size.height, size.width}, spec.dtype};
  return {{size.height, size.width, spec.shape[2]}, spec.dtype};
}

// The pixels after the moves.
TensorSpec moved(TensorSpec spec, const std::vector<Move>& moves) {
  for (const Move& move : moves) spec = in_stage(move.name, [&] { return moved(spec, move); });
  return spec;
}

TensorSpec normalized(const TensorSpec& spec, const std::optional<Normalization>& normalization) {
  if (!normalization) return spec;
  return in_stage(normalization->name, [&] {
    check_image(spec);
    return normalization->output_spec(spec);
  });
}

class TensorSource final : public RowSource {
 public:
  TensorSource(const Tensor& image, std::size_t pixel_bytes)
      : pixels_(static_cast<const std::uint8_t*>(image.raw_data())),
        pixel_bytes_(pixel_bytes),
        pitch_(image.shape()[1] * pixel_bytes) {}

  std::size_t start(const Rect& region) override {
    offset_ = region.top * pitch_ + region.left * pixel_bytes_;
    return size_ = region.width * pixel_bytes_;
  }

  // The copy gives the row the slack that a user's tensor lacks.
  const std::uint8_t* read(std::uint8_t* buffer) override {
    std::memcpy(buffer, pixels_ + offset_, size_);
    offset_ += pitch_;
    return buffer;
  }

 private:
  const std::uint8_t* pixels_;
  std::size_t pixel_bytes_;
  std::size_t pitch_;
  std::size_t offset_ = 0;
  std::size_t size_ = 0;
};

class TensorSink final : public RowSink {
 public:
  TensorSink(std::byte* out, std::size_t pitch) : out_(out), pitch_(pitch) {}

  void write(std::int64_t y, const std::uint8_t* row) override {
    std::memcpy(out_ + y * pitch_, row, pitch_);
  }

 private:
  std::byte* out_;
  std::size_t pitch_;
};

std::size_t pixel_bytes(const TensorSpec& image) {
  return channels_of(image.shape) * size_of(image.dtype);
}

// Runs all of `pass` that follows decoding, on an image described by `spec`.
Tensor run(const Pass& pass, const TensorSpec& spec, RowSource& source, OpContext& context) {
  const TensorSpec pixels = moved(spec, pass.moves);
  const TensorSpec result = normalized(pixels, pass.normalization);
  View view({spec.shape[0], spec.shape[1]});
  int sequence = 0;
  for (const Move& move : pass.moves) {
    Rng rng = move.random ? context.rng(sequence++) : Rng(0);
    move.apply(view, rng);
  }
  return internal::visit_number(result.dtype, [&]<typename T>(T /*type*/) {
    return context.build<T>(result.shape, [&](std::span<T> values) {
      std::byte* out = std::as_writable_bytes(values).data();
      const std::unique_ptr<RowSink> sink =
          pass.normalization
              ? pass.normalization->sink(pixels, out)
              : std::make_unique<TensorSink>(out, pixels.shape[1] * pixel_bytes(pixels));
      render(view, pixel_bytes(spec), source, *sink);
    });
  });
}

}  // namespace

std::string Pass::name() const {
  std::vector<std::string> names;
  if (decoding) names.emplace_back(decode_name(*decoding));
  for (const Move& move : moves) names.push_back(move.name);
  if (normalization) names.push_back(normalization->name);
  return absl::StrJoin(names, " + ");
}

TensorSpec Pass::output_spec(const TensorSpec& input) const {
  if (decoding && input != TensorSpec{{}, DType::kBytes}) {
    throw Error(Code::kInvalidArgument, "expected one byte string, but got " + input.to_string(),
                std::string(decode_name(*decoding)));
  }
  const TensorSpec image =
      decoding ? TensorSpec{{kUnknown, kUnknown, decoding->channels}, DType::kUInt8} : input;
  return normalized(moved(image, moves), normalization);
}

Tensor Pass::apply(const Tensor& input, OpContext& context) const {
  if (!decoding) {
    TensorSource source(input, pixel_bytes(input.spec()));
    return run(*this, input.spec(), source, context);
  }
  return in_stage(decode_name(*decoding), [&] {
    JpegDecoder decoder(input.item<std::string_view>(), *decoding);
    const Size size = decoder.size();
    return run(*this, {{size.height, size.width, decoding->channels}, DType::kUInt8}, decoder,
               context);
  });
}

int Pass::random_sequences() const {
  return static_cast<int>(std::ranges::count_if(moves, &Move::random));
}

std::shared_ptr<const Operation> Pass::merge(const Operation& next) const {
  const auto* other = dynamic_cast<const Pass*>(&next);
  if (other == nullptr || other->decoding || normalization) return nullptr;
  // Resizing rounds, so it commutes neither with itself nor, exactly, with a flip.
  if (std::ranges::any_of(other->moves, &Move::resizes) &&
      (std::ranges::any_of(moves, &Move::resizes) || std::ranges::any_of(moves, &Move::flips))) {
    return nullptr;
  }
  auto both = std::make_shared<Pass>(*this);
  both->moves.insert(both->moves.end(), other->moves.begin(), other->moves.end());
  both->normalization = other->normalization;
  return both;
}

Op decode(const DecodeOptions& options) {
  internal::require(options.channels == 1 || options.channels == 3, "decode",
                    "channels must be 1 or 3");
  internal::require(options.max_pixels >= 1, "decode", "max_pixels must be at least 1");
  auto pass = std::make_shared<Pass>();
  pass->decoding = options;
  return Op(std::move(pass));
}

}  // namespace headrace::image
