// An idx file is two zero bytes, a type code, a rank, that many 32-bit sizes, and then the values.
// Everything is big-endian.
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "core/errors.h"
#include "core/file.h"
#include "core/tensors.h"
#include "headrace/io.h"
#include "stages/slices.h"

namespace headrace::io {
namespace {

using namespace internal;

// zlib reads plain files as well as gzipped ones.
class Input {
 public:
  explicit Input(const std::string& path) : file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (file_ == nullptr) fail_system(errno, "cannot open the file");
  }

  // Appends up to `size` bytes, and returns whether there were that many. Memory grows with what
  // arrives, not with what a header claims.
  bool append(std::size_t size, std::vector<std::uint8_t>& out) {
    while (size > 0) {
      const auto wanted = static_cast<unsigned>(std::min<std::size_t>(size, 1 << 20));
      const std::size_t start = out.size();
      out.resize(start + wanted);
      const int count = gzread(file_.get(), &out[start], wanted);
      int status = Z_OK;
      gzerror(file_.get(), &status);
      if (status == Z_ERRNO) fail_system(errno, "cannot read the file");
      if (status != Z_OK) fail(Code::kDataLoss, "the gzip data is damaged or cut short");
      out.resize(start + count);
      if (static_cast<unsigned>(count) < wanted) return false;
      size -= wanted;
    }
    return true;
  }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

TensorSpec read_header(Input& input) {
  constexpr std::array<std::pair<int, DType>, 6> kTypes = {{{0x08, DType::kUInt8},
                                                            {0x09, DType::kInt8},
                                                            {0x0B, DType::kInt16},
                                                            {0x0C, DType::kInt32},
                                                            {0x0D, DType::kFloat32},
                                                            {0x0E, DType::kFloat64}}};
  std::vector<std::uint8_t> bytes;
  const bool plausible = input.append(4, bytes) && bytes[0] == 0 && bytes[1] == 0 && bytes[3] > 0;
  const auto* type =
      std::ranges::find(kTypes, plausible ? bytes[2] : 0, &std::pair<int, DType>::first);
  if (type == kTypes.end()) fail(Code::kDataLoss, "this is not an idx file");
  std::vector<std::int64_t> sizes(bytes[3]);
  if (!input.append(4 * sizes.size(), bytes)) fail(Code::kDataLoss, "the header is cut short");
  for (std::size_t i = 4; i < bytes.size(); ++i)
    sizes[i / 4 - 1] = sizes[i / 4 - 1] << 8 | bytes[i];
  return {Shape(sizes), type->second};
}

// Appends the file's values, still big-endian, and returns their spec.
TensorSpec read_values(const std::string& path, std::vector<std::uint8_t>& values) {
  Input input(path);
  const TensorSpec spec = read_header(input);
  const std::size_t start = values.size();
  if (!input.append(array_bytes(spec), values)) {
    fail(Code::kDataLoss, "the header promises ", spec.to_string(), ", which is ",
         array_bytes(spec), " bytes, but only ", values.size() - start, " follow");
  }
  if (std::vector<std::uint8_t> extra; input.append(1, extra)) {
    fail(Code::kDataLoss, "there is more data than the ", spec.to_string(), " in the header");
  }
  return spec;
}

Tensor read_all(const std::vector<std::string>& paths) {
  const auto values = std::make_shared<std::vector<std::uint8_t>>();
  std::optional<TensorSpec> record;
  std::int64_t count = 0;
  for (const std::string& path : paths) {
    try {
      const TensorSpec spec = read_values(path, *values);
      const TensorSpec row{spec.shape.row(), spec.dtype};
      if (record && row != record) {
        fail(Code::kInvalidArgument, "records are ", record->to_string(), " in ", paths.front(),
             " but ", row.to_string(), " in this file; to pair images with labels, use read_idx");
      }
      record = row;
      count += spec.shape[0];
    } catch (const Error& error) {
      throw located(error, "idx", {path});
    }
  }
  const TensorSpec row = record.value_or(TensorSpec{});
  const auto size = static_cast<std::ptrdiff_t>(size_of(row.dtype));
  for (auto value = values->begin(); size > 1 && value != values->end(); value += size) {
    std::reverse(value, value + size);
  }
  return Tensor::wrap({row.shape.batched(count), row.dtype}, values->data(), values);
}

std::vector<std::string> find(const Files& files) {
  return in_stage("idx", [&] { return expand(files); });
}

}  // namespace

Dataset idx(const Files& files) {
  const std::vector<std::string> paths = find(files);
  return slices("idx", read_all(paths), fingerprint_files(paths));
}

Tensor read_idx(const Files& files) { return read_all(find(files)); }

}  // namespace headrace::io
