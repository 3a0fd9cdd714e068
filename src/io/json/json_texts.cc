#include "core/tensors.h"
#include "io/json/json_parser.h"
#include "io/records/lines.h"
#include "io/records/records.h"

namespace headrace {
namespace internal {
namespace {

class JsonTextCodec final : public LineCodec {
 public:
  JsonTextCodec(const io::JsonlOptions& options, Input& input)
      : LineCodec(input, {options.read, SizeLimit::kForText}, /*keeps_blanks=*/false),
        max_depth_(options.max_depth) {}

  void decode(Chunk& chunk, BlockPool& /*memory*/) const override {
    JsonParser parser(max_depth_);
    chunk.elements.resize(chunk.records.size());
    for (std::size_t row = 0; row < chunk.records.size(); ++row) {
      Record& record = chunk.records[row];
      if (record.error) continue;
      try {
        parser.parse(chunk.text(record));
        chunk.elements[row] = Tensors::as(DType::kText, Tensor::scalar(chunk.text(record)));
      } catch (const Error&) {
        record.error = std::current_exception();
      }
    }
  }

 private:
  int max_depth_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset io::json_texts(const Files& files, const JsonlOptions& options) {
  check_max_depth(options.max_depth);
  return read_records("jsonl", files, options.read, [&](const auto& /*paths*/) {
    return Format{.identity = "texts",
                  .spec = TensorSpec{{}, DType::kText},
                  .unit = Origin::Unit::kLine,
                  .columnar = false,
                  .costly = true,
                  .codec = [options](Input& input) {
                    return std::make_shared<JsonTextCodec>(options, input);
                  }};
  });
}

}  // namespace headrace
