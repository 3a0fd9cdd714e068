// Decoding before views, one_of and the like. The image is made at its full size, but only the
// parts that the operations inside will read are filled in. So they run just as they do unfused.
#include <algorithm>
#include <cstring>
#include <vector>

#include "core/errors.h"
#include "core/tensors.h"
#include "headrace/ops.h"
#include "image/codecs/decoder.h"
#include "image/ops/chain.h"
#include "image/ops/tensors.h"
#include "ops/combinator.h"
#include "runtime/stack.h"
#include "stages/mapping/detail/operation_call.h"

namespace headrace::image {
namespace {

using internal::Combinator;
using internal::in_stage;

// What opening a file again and seeking in it cost, as a share of decoding all of it.
constexpr double kCostOfReopening = 0.1;

double area_of(const Rect& rect) { return static_cast<double>(rect.height * rect.width); }

// `parts`, or the one rectangle that holds them all if that is less work.
std::vector<Rect> cheapest_cover(std::vector<Rect> parts, const Decoder& decoder) {
  if (parts.empty()) return parts;
  Rect all = parts.front();
  double apart =
      kCostOfReopening * area_of(Rect::of(decoder.size())) * static_cast<double>(parts.size() - 1);
  for (const Rect& part : parts) {
    all = all.joined_with(part);
    apart += area_of(part);
  }
  return decoder.seeks() && apart < area_of(all) ? parts : std::vector{all};
}

void decode_part(Decoder& decoder, const Rect& part, const Tensor& image) {
  const std::size_t pixel = pixel_bytes(image.spec());
  std::vector<std::uint8_t> buffer(decoder.start(part));
  for (std::int64_t y = part.top; y < part.bottom(); ++y) {
    std::memcpy(internal::Tensors::writable(image) + (y * image.shape()[1] + part.left) * pixel,
                decoder.read(buffer.data()), part.width * pixel);
  }
}

class PartialDecoding final : public FieldOperation {
 public:
  PartialDecoding(Chain decode, std::shared_ptr<const Combinator> rest)
      : decode_(std::move(decode)), rest_(std::move(rest)), rest_name_(rest_->name()) {}

  std::string name() const override { return decode_.name() + " + " + rest_name_; }
  std::string identity() const override { return rest_->identity(); }
  int random_sequences() const override { return rest_->random_sequences(); }
  bool blocks() const override { return rest_->blocks(); }
  bool refuses_batches() const override { return true; }
  bool keeps_to_operand() const override { return rest_->keeps_to_operand(); }
  std::string advice() const override { return decode_.advice(); }

  std::shared_ptr<const FieldOperation> with(const Companions& companions) const override {
    const auto rest = rest_->with(companions);
    return ops::chain({Op(decode_.with(companions)), Op(rest != nullptr ? rest : rest_)})
        .operation();
  }

  void describe_fields(FieldSpecs& specs) const override {
    decode_.describe_fields(specs);
    in_stage(rest_name_, [&] { rest_->describe_fields(specs); });
  }

  void apply_to_fields(Fields& fields) const override {
    Tensor& input = fields.operand();
    decode_.output_spec(input.spec());
    input = in_stage(decode_.decoding->name,
                     [&] { return decode(input.item<std::string_view>(), fields); });
    in_stage(rest_name_, [&] { rest_->apply_to_fields(fields); });
  }

 private:
  Tensor decode(std::string_view file, Fields& fields) const {
    const DecodeOptions& options = decode_.decoding->options;
    const auto open = [&] { return open_decoder(file, options, decode_.decoding->index.get()); };
    std::unique_ptr<Decoder> decoder = open();
    const Size size = decoder->size();
    Tensor image =
        internal::allocate(internal::OperationCall::of(fields).memory(),
                           {{size.height, size.width, options.channels}, dtype_of(options)});
    const std::vector<Rect> parts = cheapest_cover(parts_read(size, fields), *decoder);
    if (parts.empty()) check_for_damage(*decoder);
    for (const Rect& part : parts) {
      if (decoder == nullptr) decoder = open();
      decode_part(*decoder, part, image);
      decoder = nullptr;
    }
    return image;
  }

  std::vector<Rect> parts_read(Size image, const Fields& fields) const {
    std::vector<Combinator::Reader> readers;
    rest_->find_readers(fields, 0, readers);
    std::vector<Rect> parts;
    for (const auto& [operation, first_sequence] : readers) {
      const std::any recipe = operation != nullptr ? operation->recipe() : std::any();
      const auto* chain = std::any_cast<const Chain*>(&recipe);
      if (chain == nullptr) return {Rect::of(image)};
      try {
        const Rect part = (*chain)->part_read(image, fields, first_sequence);
        if (!part.empty()) parts.push_back(part);
      } catch (const Error&) {
        return {Rect::of(image)};  // The chain will report it, in its turn.
      }
    }
    return parts;
  }

  Chain decode_;
  std::shared_ptr<const Combinator> rest_;
  std::string rest_name_;
};

}  // namespace

std::shared_ptr<const FieldOperation> decoding_for(const Chain& decode,
                                                   std::shared_ptr<const Combinator> rest) {
  return std::make_shared<PartialDecoding>(decode, std::move(rest));
}

}  // namespace headrace::image
