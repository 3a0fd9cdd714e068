#include "text/tokeniser.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/random.h"
#include "storage/file.h"

namespace headrace::internal {

Tokeniser::Tokeniser(std::string_view kind, std::uint64_t model, const Frame& frame)
    : frame_(frame) {
  const int least = 1 + (frame.first ? 1 : 0) + (frame.last ? 1 : 0);
  require(frame.max_length.value_or(least) >= least, kind,
          absl::StrCat("max_length must be at least ", least));
  const std::string settings = absl::StrCat(frame.first.value_or(-1), ",", frame.last.value_or(-1),
                                            ",", frame.max_length.value_or(-1));
  name_ = absl::StrFormat("%s(#%08x)", std::string(kind), stable_hash(settings, model) >> 32);
}

TensorSpec token_ids_spec(const TensorSpec& input) {
  if (!TensorSpec{{}, DType::kBytes}.accepts(input)) {
    fail(Code::kInvalidArgument, "expected one string, but got ", input.to_string());
  }
  return {{kUnknown}, DType::kInt64};
}

Tensor Tokeniser::apply(const Tensor& input, OpContext& context) const {
  thread_local std::vector<std::int64_t> ids;  // Kept for its storage.
  ids.clear();
  if (frame_.first) ids.push_back(*frame_.first);
  const std::size_t most = frame_.max_length.value_or(kInt64Max) - (frame_.last ? 1 : 0);
  encode(input.item<std::string_view>(), most, ids);
  ids.resize(std::min(ids.size(), most));
  if (frame_.last) ids.push_back(*frame_.last);
  return context.build<std::int64_t>(
      {std::ssize(ids)}, [&](std::span<std::int64_t> out) { std::ranges::copy(ids, out.begin()); });
}

std::string read_model_file(const std::filesystem::path& path) {
  const File file(path);
  if (file.size() > 256 << 20)
    fail(Code::kResourceExhausted, "the file is over the limit of 256 MiB");
  std::string contents(file.size(), '\0');
  file.read(0, std::as_writable_bytes(std::span(contents)));
  return contents;
}

}  // namespace headrace::internal
