// An idx file is two zero bytes, a type code, a rank, that many 32-bit sizes, and then the values.
// Everything is big-endian.
#include <algorithm>
#include <array>

#include "core/errors.h"
#include "core/tensors.h"
#include "headrace/io.h"
#include "io/records/input.h"
#include "stages/sources/from_tensor_slices.h"
#include "storage/file.h"
#include "storage/patterns.h"

namespace headrace::io {
namespace {

using namespace internal;

// Appends up to `size` bytes, and returns whether there were that many. Memory grows with what
// arrives, not with what a header claims.
bool append(Input& input, std::size_t size, std::vector<std::uint8_t>& out) {
  while (size > 0) {
    const std::string_view bytes = input.peek(1).substr(0, size);
    if (bytes.empty()) return false;
    out.insert(out.end(), bytes.begin(), bytes.end());
    input.seek(input.offset() + std::ssize(bytes));
    size -= bytes.size();
  }
  return true;
}

TensorSpec read_header(Input& input) {
  constexpr std::array<std::pair<int, DType>, 6> kTypes = {{{0x08, DType::kUInt8},
                                                            {0x09, DType::kInt8},
                                                            {0x0B, DType::kInt16},
                                                            {0x0C, DType::kInt32},
                                                            {0x0D, DType::kFloat32},
                                                            {0x0E, DType::kFloat64}}};
  std::vector<std::uint8_t> bytes;
  const bool plausible = append(input, 4, bytes) && bytes[0] == 0 && bytes[1] == 0 && bytes[3] > 0;
  const auto* type =
      std::ranges::find(kTypes, plausible ? bytes[2] : 0, &std::pair<int, DType>::first);
  if (type == kTypes.end()) fail(Code::kDataLoss, "this is not an idx file");
  std::vector<std::int64_t> sizes(bytes[3]);
  if (!append(input, 4 * sizes.size(), bytes)) fail(Code::kDataLoss, "the header is cut short");
  for (std::size_t i = 4; i < bytes.size(); ++i)
    sizes[i / 4 - 1] = sizes[i / 4 - 1] << 8 | bytes[i];
  return {Shape(sizes), type->second};
}

// Appends the file's values, still big-endian, and returns their spec.
TensorSpec read_values(const std::string& path, std::vector<std::uint8_t>& values) {
  Input input(path, {});
  const TensorSpec spec = read_header(input);
  const std::size_t start = values.size();
  if (!append(input, array_bytes(spec), values)) {
    fail(Code::kDataLoss, "the header promises ", spec.to_string(), ", which is ",
         array_bytes(spec), " bytes, but only ", values.size() - start, " follow");
  }
  if (std::vector<std::uint8_t> extra; append(input, 1, extra)) {
    fail(Code::kDataLoss, "there is more data than the ", spec.to_string(), " in the header");
  }
  return spec;
}

Tensor read_all(const std::vector<std::string>& paths) {
  const auto values = std::make_shared<std::vector<std::uint8_t>>();
  std::optional<TensorSpec> record;
  std::int64_t count = 0;
  for (const std::string& path : paths) {
    in_file("idx", path, [&] {
      const TensorSpec spec = read_values(path, *values);
      const TensorSpec row{spec.shape.row(), spec.dtype};
      if (record && row != record) {
        fail(Code::kInvalidArgument, "records are ", record->to_string(), " in ", paths.front(),
             " but ", row.to_string(), " in this file; to pair images with labels, use read_idx");
      }
      record = row;
      count += spec.shape[0];
    });
  }
  const TensorSpec row = record.value_or(TensorSpec{});
  const auto size = static_cast<std::ptrdiff_t>(size_of(row.dtype));
  for (auto value = values->begin(); size > 1 && value != values->end(); value += size) {
    std::reverse(value, value + size);
  }
  return Tensor::wrap({row.shape.batched(count), row.dtype}, values->data(), values);
}

FoundFiles find(const Files& files) {
  return in_stage("idx", [&] { return find_files(files); });
}

}  // namespace

Dataset idx(const Files& files) {
  const FoundFiles found = find(files);
  const std::vector<std::string> paths = found.paths();
  return slices("idx", read_all(paths), FileList(paths, found.versions(), /*gives_paths=*/false));
}

Tensor read_idx(const Files& files) { return read_all(find(files).paths()); }

}  // namespace headrace::io
