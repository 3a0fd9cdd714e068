#include "core/numbers.h"
#include "core/tensors.h"
#include "headrace/io.h"
#include "io/arrays/mapped.h"
#include "io/records/input.h"

namespace headrace {
namespace internal {
namespace {

// With a row for each token.
StoredArray open_tokens(const std::string& path, const Tensor& whole, DType dtype,
                        std::int64_t header_bytes) {
  const std::string_view text = text_of(whole);
  const TensorSpec token{{}, dtype};
  if (starts_npy(text)) {
    StoredArray array = parse_npy(whole);
    if (array.row == token) return array.column_major = false, array;
    fail(Code::kInvalidArgument, "expected a vector of ", name_of(dtype), ", but the file holds ",
         TensorSpec{array.row.shape.batched(array.rows), array.row.dtype}.to_string());
  }
  // Tokens could spell any mark, so the name must agree.
  const bool named_packed = path.ends_with("z") || path.ends_with(".zst") || path.ends_with(".bz2");
  if (named_packed && compression_of(text.substr(0, 16)) != Compression::kNone) {
    fail(Code::kInvalidArgument, "a compressed file cannot be memory-mapped; unpack it");
  }
  if (path.ends_with(".npz") && starts_npz(text))
    fail(Code::kInvalidArgument, "an npz file is an archive; save the tokens as npy");
  const std::int64_t size = std::ssize(text) - header_bytes;
  const auto width = static_cast<std::int64_t>(size_of(dtype));
  if (size < 0 || size % width != 0) {
    fail(Code::kDataLoss, "the file's ", text.size(), " bytes are not ",
         header_bytes > 0 ? "a header and " : "", "a whole number of ", name_of(dtype),
         " tokens; it is cut short, or dtype or header_bytes is wrong");
  }
  return {Tensors::rows(whole, header_bytes, size), token, size / width};
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset io::tokens(const Files& files, DType dtype, std::int64_t length,
                   const TokensOptions& options) {
  const std::int64_t stride = options.stride.value_or(length);
  require(is_integer(dtype), "tokens", "the dtype must be of integers");
  require(length >= 1 && stride >= 1, "tokens", "length and stride must be at least 1");
  require(options.header_bytes >= 0, "tokens", "header_bytes must be at least 0");
  const Dataset windows =
      read_mapped("tokens", files, absl::StrCat(stride, ", ", options.header_bytes),
                  [&](const std::string& path, const Tensor& whole) {
                    StoredArray array = open_tokens(path, whole, dtype, options.header_bytes);
                    array.stride = std::min(stride, array.rows) * size_of(dtype);
                    array.rows = array.rows < length ? 0 : (array.rows - length) / stride + 1;
                    array.row.shape = {length};
                    return MappedFile{&Structure::tensor(), {array}};
                  });
  require(windows.cardinality() > 0, "tokens", absl::StrCat("no file has ", length, " tokens"));
  return windows;
}

}  // namespace headrace
