// What a Chain does to one image or clip: the spec of its result, and then the pixels.
#include <algorithm>
#include <vector>

#include "core/tensors.h"
#include "image/codecs/decoder.h"
#include "image/ops/chain.h"
#include "image/ops/tensors.h"
#include "image/render/render.h"
#include "stages/mapping/detail/operation_call.h"

namespace headrace::image {
namespace {

using internal::fail;
using internal::in_stage;

void check_hwc_image(const TensorSpec& spec) {
  check_image(spec);
  check_layout(spec.shape, Layout::kHWC,
               "this takes HWC, so put it before normalize, or transpose first");
}

void check_fill(const std::vector<double>& fill, const TensorSpec& spec) {
  if (channels_of(spec.shape) != kUnknown)
    pixel_of(fill, spec.dtype, channels_of(spec.shape), "fill");
}

TensorSpec moved(const TensorSpec& spec, const Move& move) {
  check_hwc_image(spec);
  if (move.resizing && move.resizing != ResizeMethod::kNearest &&
      ((spec.dtype != DType::kUInt8 && spec.dtype != DType::kUInt16) ||
       channels_of(spec.shape) > 4)) {
    fail(Code::kInvalidArgument, "resizing takes uint8 or uint16 images of up to 4 channels, not ",
         spec.to_string(), ", unless the method is nearest");
  }
  if (move.fill) check_fill(*move.fill, spec);
  const Size size = move.size({spec.shape[0], spec.shape[1]});
  if (spec.shape.rank() == 2) return {{size.height, size.width}, spec.dtype};
  return {{size.height, size.width, spec.shape[2]}, spec.dtype};
}

TensorSpec retouched(const TensorSpec& spec, const Retouch& retouch) {
  check_image(spec);
  const std::int64_t channels = channels_of(spec.shape);
  const bool fits =
      retouch.takes_alpha ? channels <= 4 : channels == 1 || channels == 3 || channels == kUnknown;
  if (spec.dtype != DType::kUInt8 || !fits) {
    fail(Code::kInvalidArgument, "expected a uint8 image with ",
         retouch.takes_alpha ? "1 to 4" : "1 or 3", " channels, but got ", spec.to_string(),
         internal::is_float(spec.dtype) ? "; put this before normalize" : "");
  }
  if (retouch.warps) check_fill(retouch.fill, spec);
  if (!retouch.channels || retouch.channels == channels) return spec;
  return {{spec.shape[0], spec.shape[1], *retouch.channels}, spec.dtype};
}

// The specs of one image on its way through a chain, from after any decoding.
struct Steps {
  Steps(const Chain& chain, TensorSpec spec) {
    for (const Move& move : chain.moves)
      spec = in_stage(move.name, [&] { return moved(spec, move); });
    for (const Retouch& retouch : chain.retouches)
      spec = in_stage(retouch.name, [&] { return retouched(spec, retouch); });
    after_retouches = spec;
    if (const auto& step = chain.normalization)
      spec = in_stage(step->name, [&] { return step->image_spec(spec); });
    if (const auto& step = chain.erasing) {
      in_stage(step->name, [&] {
        check_image(spec);
        check_layout(spec.shape, step->options.layout, kGiveTheLayout);
      });
    }
    result = spec;
  }

  TensorSpec after_retouches;
  TensorSpec result;
};

// Composes the chain's moves, and tells `visit(move, size before, change)` of each.
View draw_moves(const Chain& chain, Size image, const OpContext& call, int sequence,
                const auto& visit) {
  View view(image);
  for (const Move& move : chain.moves) {
    in_stage(move.name, [&] {
      move.size(view.size());
      Rng rng = move.random ? call.rng(sequence++) : Rng(0);
      const Change change = move.draw(view.size(), rng);
      visit(move, view.size(), change);
      view.apply(change);
    });
  }
  return view;
}

// All of a chain that follows decoding, with the draws of one call.
class ChainCall {
 public:
  // This also moves the companions of the chain's moves.
  ChainCall(const Chain& chain, const TensorSpec& image, Fields& fields)
      : chain_(chain),
        fields_(fields),
        view_(draw_moves(chain, {image.shape[0], image.shape[1]}, fields, 0,
                         [&](const Move& move, Size before, const Change& change) {
                           move_companions(move.followers, before, change, fields);
                         })),
        specs_(chain, image),
        pixel_{.bytes = pixel_bytes(image), .is_wide = image.dtype == DType::kUInt16} {
    for (const Move& move : chain.moves) {
      if (move.fill)
        pixel_.fill = pixel_of(*move.fill, image.dtype, channels_of(image.shape), "fill");
    }
  }

  const TensorSpec& result() const { return specs_.result; }
  bool reads_nothing() const { return view_.visible.empty(); }

  // The first frame also moves the companions of the chain's warps.
  void make_frame(RowSource& source, bool is_first, std::byte* out) const {
    const TensorSpec& image = specs_.after_retouches;
    const std::unique_ptr<RowSink> sink =
        chain_.normalization
            ? chain_.normalization->sink(image, out)
            : std::make_unique<MemorySink>(out, image.shape[1] * pixel_bytes(image));
    if (chain_.retouches.empty()) {
      render(view_, pixel_, source, *sink);
    } else {
      retouch(source, is_first, *sink);
    }
    if (chain_.erasing)
      chain_.erasing->apply(result(), fields_.rng(chain_.random_sequences() - 1), out);
  }

 private:
  void retouch(RowSource& source, bool moves_companions, RowSink& sink) const {
    Canvas canvas(view_.size(), static_cast<int>(pixel_.bytes));
    const Picture& picture = canvas.picture();
    MemorySink to_canvas(reinterpret_cast<std::byte*>(picture.pixels), picture.pitch());
    render(view_, pixel_, source, to_canvas);
    auto sequence = static_cast<int>(std::ranges::count_if(chain_.moves, &Move::random));
    for (const Retouch& step : chain_.retouches) {
      in_stage(step.name, [&] {
        Rng rng = step.random ? fields_.rng(sequence++) : Rng(0);
        step.edit(canvas, rng);
        std::vector<Affine> warps = canvas.take_warps();
        // Boxes become floats, and are cut to the image, whichever edit has been drawn.
        if (warps.empty()) warps.push_back(Affine::scaling(1));
        for (std::size_t i = 0; moves_companions && i < warps.size(); ++i)
          move_companions(step.followers, picture.size, warps[i], fields_);
      });
    }
    for (std::int64_t y = 0; y < picture.size.height; ++y)
      sink.write(y, picture.pixels + y * picture.pitch());
  }

  const Chain& chain_;
  Fields& fields_;
  View view_;
  Steps specs_;
  PixelFormat pixel_;
};

Tensor run_on_file(const Chain& chain, std::string_view file, Fields& fields) {
  const Decoding& decoding = *chain.decoding;
  const DecodeOptions& options = decoding.options;
  const auto decoder = open_decoder(file, options, decoding.index.get());
  const Size full = decoder->full_size();
  const Size size = decoder->size();
  move_companions(decoding.followers, full, Change{Rect::of(full), size}, fields);
  const ChainCall call(chain, {{size.height, size.width, options.channels}, dtype_of(options)},
                       fields);
  if (call.reads_nothing()) check_for_damage(*decoder);
  return build_bytes(fields, call.result(),
                     [&](std::byte* out) { call.make_frame(*decoder, true, out); });
}

// A box that is dropped would take a plane of the mask with it, and that plane may be a frame's.
void check_companions_of_clip(const Chain& chain) {
  const auto check = [](const auto& step) {
    const Companions& fields = step.followers.fields;
    internal::require(fields.boxes.names().empty() || fields.masks.names().empty(), step.name,
                      "a clip takes boxes or masks, but not both");
  };
  std::ranges::for_each(chain.moves, check);
  std::ranges::for_each(chain.retouches, check);
}

Tensor run_on_pixels(const Chain& chain, const Tensor& input, Fields& fields) {
  const bool is_clip = input.shape().rank() == 4;
  const internal::OperationCall::Site& site = internal::OperationCall::of(fields).site();
  if (is_clip && site.follows_batch)
    fail(Code::kInvalidArgument, "this applies to one example, so put it before batch");
  if (!is_clip && site.follows_window) {
    fail(Code::kInvalidArgument, "a clip is [frames,height,width,channels], but this window is ",
         input.spec().to_string(), "; give grey frames a last dimension of 1");
  }
  if (is_clip) check_companions_of_clip(chain);
  const TensorSpec image = frame_of(input.spec());
  const ChainCall call(chain, image, fields);
  const std::int64_t frames = is_clip ? input.shape()[0] : 1;
  const TensorSpec& result = call.result();
  const auto* in = static_cast<const std::byte*>(input.raw_data());
  return build_bytes(fields, {is_clip ? result.shape.batched(frames) : result.shape, result.dtype},
                     [&](std::byte* out) {
                       for (std::int64_t i = 0; i < frames; ++i) {
                         MemorySource source(in + i * internal::array_bytes(image), image.shape[1],
                                             pixel_bytes(image));
                         call.make_frame(source, i == 0, out + i * internal::array_bytes(result));
                       }
                     });
}

}  // namespace

TensorSpec Chain::output_spec(const TensorSpec& input) const {
  if (!decoding) {
    const TensorSpec frame = Steps(*this, frame_of(input)).result;
    return {input.shape.rank() == 4 ? frame.shape.batched(input.shape[0]) : frame.shape,
            frame.dtype};
  }
  if (!TensorSpec{{}, DType::kBytes}.accepts(input)) {
    throw Error(Code::kInvalidArgument, "expected one byte string, but got " + input.to_string(),
                decoding->name);
  }
  return Steps(*this,
               {{kUnknown, kUnknown, decoding->options.channels}, dtype_of(decoding->options)})
      .result;
}

void Chain::apply_to_fields(Fields& fields) const {
  Tensor& input = fields.operand();
  output_spec(input.spec());
  input = decoding
              ? in_stage(decoding->name,
                         [&] { return run_on_file(*this, input.item<std::string_view>(), fields); })
              : run_on_pixels(*this, input, fields);
}

Rect Chain::part_read(Size image, const OpContext& call, int first_sequence) const {
  const View view = draw_moves(*this, image, call, first_sequence, [](const auto&... /*step*/) {});
  return view.resizing ? view.resizing->source : view.visible;
}

}  // namespace headrace::image
