// An npz file is a zip file of npy files.
#include <algorithm>

#include "core/tensors.h"
#include "io/arrays/mapped.h"
#include "io/columns/columns.h"
#include "io/columns/values.h"
#include "io/records/input.h"
#include "io/records/unpacking/archive.h"
#include "storage/errand.h"

namespace headrace {
namespace internal {
namespace {

// The present member of the archive in `whole`, with its checksum verified.
Tensor read_member(Archive& archive, const Tensor& whole) {
  const std::string_view text = text_of(whole);
  std::string_view block = archive.block();
  if (std::less_equal()(text.data(), block.data()) &&
      std::less()(block.data(), text.data() + text.size())) {
    const std::int64_t start = block.data() - text.data();
    std::int64_t size = 0;
    for (; !block.empty(); block = archive.block()) size += std::ssize(block);
    return Tensors::rows(whole, start, std::min(size, std::ssize(text) - start));
  }
  std::vector<std::uint8_t> bytes;
  for (; !block.empty(); block = archive.block()) {
    Errand::poll();
    bytes.insert(bytes.end(), block.begin(), block.end());
  }
  return bytes;
}

MappedFile open_npz(const Tensor& whole, const std::vector<std::string>& wanted) {
  std::vector<Column> found;
  for (const std::string& name : arrays_in_npz(whole)) found.push_back({{name}});
  const std::vector<Column> columns = choose_columns(std::move(found), wanted, {}, {});
  MappedFile file{&spec_of(columns).structure(), std::vector<StoredArray>(columns.size())};
  Archive archive(Archive::Kind::kZip, text_of(whole));
  for (std::size_t source = 0; archive.next(); ++source) {
    const auto column = std::ranges::find(columns, source, &Column::source);
    if (column == columns.end()) continue;
    try {
      file.arrays[column - columns.begin()] = parse_npy(read_member(archive, whole));
    } catch (const Error& error) {
      fail(error.code(), "in ", quoted_name(column->name()), ", ", error.cause());
    }
  }
  for (std::size_t i = 1; i < columns.size(); ++i) {
    if (file.arrays[i].rows == file.arrays[0].rows) continue;
    fail(Code::kInvalidArgument, quoted_name(columns[0].name()), " has ", file.arrays[0].rows,
         " rows but ", quoted_name(columns[i].name()), " has ", file.arrays[i].rows,
         "; say which arrays go together with columns");
  }
  return file;
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset io::npy(const Files& files, const NpyOptions& options) {
  return read_mapped("npy", files, "", [&](const std::string& /*path*/, const Tensor& whole) {
    if (starts_npz(text_of(whole))) return open_npz(whole, options.columns);
    MappedFile file{&Structure::tensor(), {parse_npy(whole)}};
    if (!options.columns.empty())
      fail(Code::kInvalidArgument, "an npy file is one array, so leave out columns");
    return file;
  });
}

}  // namespace headrace
