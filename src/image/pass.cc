#include "image/pass.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "image/companions.h"
#include "image/decoder.h"
#include "image/render.h"
#include "image/tensors.h"

namespace headrace::image {
namespace {

using internal::fail;
using internal::in_stage;

TensorSpec moved(const TensorSpec& spec, const Move& move) {
  check_image(spec);
  check_layout(spec.shape, Layout::kHWC,
               "this takes HWC, so put it before normalize, or transpose first");
  if (move.resizing && move.resizing != ResizeMethod::kNearest &&
      (spec.dtype != DType::kUInt8 || channels_of(spec.shape) > 4)) {
    fail(Code::kInvalidArgument, "resizing takes uint8 images of up to 4 channels, not ",
         spec.to_string(), ", unless the method is nearest");
  }
  const Size size = move.size({spec.shape[0], spec.shape[1]});
  if (spec.shape.rank() == 2) return {{size.height, size.width}, spec.dtype};
  return {{size.height, size.width, spec.shape[2]}, spec.dtype};
}

TensorSpec normalized(const TensorSpec& spec, const std::optional<Normalization>& normalization) {
  if (!normalization) return spec;
  return in_stage(normalization->name, [&] { return normalization->image_spec(spec); });
}

// Runs all of `pass` that follows decoding, on an image described by `spec`.
Tensor run(const Pass& pass, TensorSpec spec, RowSource& source, OpContext& context) {
  View view({spec.shape[0], spec.shape[1]});
  int sequence = 0;
  for (const Move& move : pass.moves) {
    in_stage(move.name, [&] {
      spec = moved(spec, move);
      Rng rng = move.random ? context.rng(sequence++) : Rng(0);
      const Change change = move.draw(view.size(), rng);
      move_companions(move.companions, view.size(), change, context);
      view.apply(change);
    });
  }
  if (pass.decoding && view.visible.empty()) {
    // The crop is all padding. A decoder finds damage only once it is read from.
    std::vector<std::uint8_t> pixel(source.start({0, 0, 1, 1}) + kRowSlack);
    source.read(pixel.data());
  }
  return build_bytes(context, normalized(spec, pass.normalization), [&](std::byte* out) {
    const std::unique_ptr<RowSink> sink =
        pass.normalization ? pass.normalization->sink(spec, out)
                           : std::make_unique<MemorySink>(out, spec.shape[1] * pixel_bytes(spec));
    render(view, pixel_bytes(spec), source, *sink);
  });
}

}  // namespace

std::string Pass::name() const {
  std::vector<std::string> names;
  if (decoding) names.push_back(decoding->name);
  for (const Move& move : moves) names.push_back(move.name);
  if (normalization) names.push_back(normalization->name);
  return absl::StrJoin(names, " + ");
}

TensorSpec Pass::output_spec(const TensorSpec& input) const {
  TensorSpec spec = input;
  if (decoding) {
    if (!TensorSpec{{}, DType::kBytes}.accepts(input)) {
      throw Error(Code::kInvalidArgument, "expected one byte string, but got " + input.to_string(),
                  decoding->name);
    }
    spec = {{kUnknown, kUnknown, decoding->options.channels}, dtype_of(decoding->options)};
  }
  for (const Move& move : moves) spec = in_stage(move.name, [&] { return moved(spec, move); });
  return normalized(spec, normalization);
}

Tensor Pass::apply(const Tensor& input, OpContext& context) const {
  if (!decoding) {
    MemorySource source(input.raw_data(), input.shape()[1], pixel_bytes(input.spec()));
    return run(*this, input.spec(), source, context);
  }
  return in_stage(decoding->name, [&] {
    const DecodeOptions& options = decoding->options;
    const auto decoder =
        open_decoder(input.item<std::string_view>(), options, decoding->index.get());
    const Size full = decoder->full_size();
    const Size size = decoder->size();
    move_companions(decoding->companions, full, {Rect::of(full), size}, context);
    return run(*this, {{size.height, size.width, options.channels}, dtype_of(options)}, *decoder,
               context);
  });
}

int Pass::random_sequences() const {
  return static_cast<int>(std::ranges::count_if(moves, &Move::random));
}

std::shared_ptr<const Operation> Pass::merge(const Operation& next) const {
  if (normalization) return nullptr;
  auto both = std::make_shared<Pass>(*this);
  if (const auto* normalize = dynamic_cast<const Normalize*>(&next)) {
    both->normalization = normalize->settings();
    return both;
  }
  const auto* other = dynamic_cast<const Pass*>(&next);
  if (other == nullptr || other->decoding) return nullptr;
  for (const Move& move : other->moves) {
    if (move.resizing && std::ranges::any_of(moves, &Move::blocks_resizing)) return nullptr;
    both->moves.push_back(move);
  }
  both->normalization = other->normalization;
  return both;
}

std::shared_ptr<const Operation> Pass::with(const Companions& companions) const {
  internal::require(companions.labels.names().empty() || !companions.boxes.names().empty(), name(),
                    "labels go with boxes, so name those too");
  auto pass = std::make_shared<Pass>(*this);
  const auto join = [&](auto& step) {
    step.companions = companions;
    step.name += internal::describe(companions);
  };
  if (pass->decoding) join(*pass->decoding);
  std::ranges::for_each(pass->moves, join);
  return pass;
}

void Pass::describe_companions(const TensorSpec& input, const Siblings& siblings) const {
  Size size = kUnknown;
  if (decoding) {
    image::describe_companions(decoding->companions, size, siblings);
  } else {
    size = {input.shape[0], input.shape[1]};
  }
  for (const Move& move : moves)
    image::describe_companions(move.companions, size = move.size(size), siblings);
}

}  // namespace headrace::image
