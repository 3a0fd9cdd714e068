#include "io/arrow/arrow_sources.h"

namespace headrace {
namespace internal {
namespace {

using OwnedStream = std::shared_ptr<ArrowOwner<ArrowArrayStream>>;

ArrowPass pass_over_stream(const OwnedStream& stream, const io::ArrowOptions& options) {
  require(stream->release != nullptr, kFromArrow,
          "the Arrow stream is closed, or was never opened");
  ArrowOwner<ArrowSchema> schema;
  check_status(*stream, stream->get_schema(stream.get(), &schema));
  const auto next = [stream](const ArrowColumns& columns) -> ArrowBatch {
    const auto batch = std::make_shared<ArrowOwner<ArrowArray>>();
    check_status(*stream, stream->get_next(stream.get(), batch.get()));
    if (batch->release == nullptr) return nullptr;
    in_stage(kFromArrow, [&] { columns.check(*batch); });
    return batch;
  };
  return {
      in_stage(kFromArrow, [&] { return ArrowColumns(schema, options.columns, options.defaults); }),
      next};
}

}  // namespace

void check_status(ArrowArrayStream& stream, int status) {
  if (status == 0) return;
  const char* cause = stream.get_last_error(&stream);
  throw Error(
      Code::kDataLoss,
      absl::StrCat("the Arrow stream failed: ", cause != nullptr ? cause : "it gives no reason"),
      kFromArrow);
}

}  // namespace internal

using namespace internal;

Dataset io::from_arrow(std::function<void(ArrowArrayStream*)> open, const ArrowOptions& options) {
  const auto begin = [open = std::move(open), options] {
    const auto stream = std::make_shared<ArrowOwner<ArrowArrayStream>>();
    open(stream.get());
    return pass_over_stream(stream, options);
  };
  return arrow_stream(begin().columns, begin);
}

Dataset io::from_arrow(ArrowArrayStream* stream, const ArrowOptions& options) {
  require(stream != nullptr, kFromArrow, "the Arrow stream is null");
  const auto owned = std::make_shared<ArrowOwner<ArrowArrayStream>>();
  std::swap<ArrowArrayStream>(*owned, *stream);
  return arrow_table(pass_over_stream(owned, options));
}

}  // namespace headrace
