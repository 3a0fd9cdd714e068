// Its header puts std::string_view in a namespace absl of its own, which clashes with Abseil's.
#define absl sentencepiece_absl
#include <sentencepiece_processor.h>
#undef absl

#include "core/errors.h"
#include "core/random.h"
#include "headrace/text.h"
#include "text/tokeniser.h"

namespace headrace::text {
namespace {

using namespace internal;
using Processor = ::sentencepiece::SentencePieceProcessor;

constexpr char kSentencePiece[] = "sentencepiece";

class SentencePiece final : public Tokeniser {
 public:
  SentencePiece(std::unique_ptr<const Processor> processor, std::uint64_t model, const Frame& frame)
      : Tokeniser(kSentencePiece, model, frame), processor_(std::move(processor)) {}

 private:
  void encode(std::string_view text, std::size_t /*enough*/,
              std::vector<std::int64_t>& ids) const override {
    std::vector<int> pieces;
    const auto status = processor_->Encode({text.data(), text.size()}, &pieces);
    if (!status.ok()) fail(Code::kInvalidArgument, status.ToString());
    ids.insert(ids.end(), pieces.begin(), pieces.end());
  }

  std::unique_ptr<const Processor> processor_;
};

std::optional<std::int64_t> token_if(bool wanted, int id, const char* option) {
  if (!wanted) return std::nullopt;
  if (id < 0) fail(Code::kInvalidArgument, "the model has no token for ", option);
  return id;
}

}  // namespace

Op sentencepiece(const std::filesystem::path& model_file, const SentencePieceOptions& options) {
  return in_file(kSentencePiece, model_file, [&] {
    const std::string model = read_model_file(model_file);
    auto processor = std::make_unique<Processor>();
    if (!processor->LoadFromSerializedProto(model).ok())
      fail(Code::kDataLoss, "this is not a SentencePiece model, or it is damaged");
    const Frame frame{token_if(options.add_bos, processor->bos_id(), "add_bos"),
                      token_if(options.add_eos, processor->eos_id(), "add_eos"),
                      options.max_length};
    return Op(std::make_shared<SentencePiece>(std::move(processor), stable_hash(model), frame));
  });
}

}  // namespace headrace::text
