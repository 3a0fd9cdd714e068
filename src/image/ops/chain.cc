#include "image/ops/chain.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/fields.h"
#include "image/codecs/decoder.h"
#include "image/ops/companions.h"
#include "image/ops/tensors.h"
#include "image/render/render.h"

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

// Runs all of `chain` that follows decoding, on an image described by `spec`.
Tensor run(const Chain& chain, TensorSpec spec, RowSource& source, Fields& fields) {
  View view({spec.shape[0], spec.shape[1]});
  int sequence = 0;
  for (const Move& move : chain.moves) {
    in_stage(move.name, [&] {
      spec = moved(spec, move);
      Rng rng = move.random ? fields.rng(sequence++) : Rng(0);
      const Change change = move.draw(view.size(), rng);
      move_companions(move.companions, view.size(), change, fields);
      view.apply(change);
    });
  }
  if (chain.decoding && view.visible.empty()) {
    // The crop is all padding. A decoder finds damage only once it is read from.
    std::vector<std::uint8_t> pixel(source.start({0, 0, 1, 1}) + kRowSlack);
    source.read(pixel.data());
  }
  return build_bytes(fields, normalized(spec, chain.normalization), [&](std::byte* out) {
    const std::unique_ptr<RowSink> sink =
        chain.normalization ? chain.normalization->sink(spec, out)
                            : std::make_unique<MemorySink>(out, spec.shape[1] * pixel_bytes(spec));
    render(view, pixel_bytes(spec), source, *sink);
  });
}

}  // namespace

std::string Chain::name() const {
  std::vector<std::string> names;
  if (decoding) names.push_back(decoding->name);
  for (const Move& move : moves) names.push_back(move.name);
  if (normalization) names.push_back(normalization->name);
  return absl::StrJoin(names, " + ");
}

TensorSpec Chain::output_spec(const TensorSpec& input) const {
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

void Chain::apply_to_fields(Fields& fields) const {
  Tensor& input = fields.operand();
  output_spec(input.spec());
  if (!decoding) {
    MemorySource source(input.raw_data(), input.shape()[1], pixel_bytes(input.spec()));
    input = run(*this, input.spec(), source, fields);
    return;
  }
  input = in_stage(decoding->name, [&] {
    const DecodeOptions& options = decoding->options;
    const auto decoder =
        open_decoder(input.item<std::string_view>(), options, decoding->index.get());
    const Size full = decoder->full_size();
    const Size size = decoder->size();
    move_companions(decoding->companions, full, {Rect::of(full), size}, fields);
    return run(*this, {{size.height, size.width, options.channels}, dtype_of(options)}, *decoder,
               fields);
  });
}

int Chain::random_sequences() const {
  return static_cast<int>(std::ranges::count_if(moves, &Move::random));
}

std::shared_ptr<const FieldOperation> Chain::followed_by(const std::any& recipe) const {
  if (normalization) return nullptr;
  auto both = std::make_shared<Chain>(*this);
  if (const auto* normalize = std::any_cast<Normalization>(&recipe)) {
    both->normalization = *normalize;
    return both;
  }
  const auto* next = std::any_cast<const Chain*>(&recipe);
  if (next == nullptr || (*next)->decoding) return nullptr;
  const Chain* other = *next;
  for (const Move& move : other->moves) {
    if (move.resizing && std::ranges::any_of(moves, &Move::blocks_resizing)) return nullptr;
    both->moves.push_back(move);
  }
  both->normalization = other->normalization;
  return both;
}

std::shared_ptr<const FieldOperation> Chain::with(const Companions& companions) const {
  internal::require(companions.labels.names().empty() || !companions.boxes.names().empty(), name(),
                    "labels go with boxes, so name those too");
  auto chain = std::make_shared<Chain>(*this);
  const auto join = [&](auto& step) {
    step.companions = companions;
    step.name += internal::describe(companions);
  };
  if (chain->decoding) join(*chain->decoding);
  std::ranges::for_each(chain->moves, join);
  return chain;
}

bool Chain::keeps_to_operand() const {
  const auto is_alone = [](const auto& step) {
    return internal::describe(step.companions).empty();
  };
  return (!decoding || is_alone(*decoding)) && std::ranges::all_of(moves, is_alone);
}

void Chain::describe_fields(FieldSpecs& specs) const {
  const TensorSpec input = specs.operand();
  specs.operand() = output_spec(input);
  Size size = kUnknown;
  if (decoding) {
    describe_companions(decoding->companions, size, specs);
  } else {
    size = {input.shape[0], input.shape[1]};
  }
  for (const Move& move : moves) {
    size = move.size(size);
    describe_companions(move.companions, size, specs);
  }
}

}  // namespace headrace::image
