#include "io/arrays/array_files.h"

#include "core/arithmetic.h"
#include "core/tensors.h"
#include "stages/mapping/detail/operation_call.h"
#include "stages/sources/from_indexable.h"

namespace headrace::internal {
namespace {

std::int64_t bytes_in(const ArrayFiles& arrays) {
  std::int64_t bytes = 0;
  for (const MappedFile& file : arrays.files) bytes += file.mapping->version().size;
  return bytes;
}

// Replaces a position with its row.
class RangedRows final : public FieldOperation {
 public:
  RangedRows(std::string name, std::shared_ptr<const ArrayFiles> arrays,
             const std::optional<RunOrder>& order)
      : name_(std::move(name)),
        arrays_(std::move(arrays)),
        cache_(order, arrays_->size(), bytes_in(*arrays_)) {}

  std::string name() const override { return name_; }
  bool blocks() const override { return true; }
  void describe_fields(FieldSpecs& /*specs*/) const override {}  // The source has its own spec.

  void apply_to_fields(Fields& fields) const override {
    const std::int64_t index = fields.operand().item<std::int64_t>();
    const ArrayFiles::Row found = arrays_->find(index);
    const MappedFile& file = arrays_->files[found.file];
    const Mapping::Reading reading(*file.mapping);
    Element element;
    const std::span<Tensor> tensors = Tensors::reset(element, *file.structure);
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      tensors[i] = Tensors::allocate(file.arrays[i].row);
      std::byte* out = Tensors::writable(tensors[i]);
      if (!file.mapping->is_partial()) {
        file.arrays[i].copy_row(found.row, out);
        continue;
      }
      in_file({}, file.mapping->path(), [&] { fetch(index, found, {out, tensors[i].nbytes()}); });
    }
    if (!file.mapping->is_partial()) file.mapping->check();
    OperationCall::of(fields).item().element = std::move(element);
  }

 private:
  // A partial mapping has one array.
  void fetch(std::int64_t index, ArrayFiles::Row found, std::span<std::byte> out) const {
    const MappedFile& file = arrays_->files[found.file];
    const StoredArray& array = file.arrays.front();
    const auto offset_of = [&](std::int64_t row) {
      const std::byte* start = Tensors::writable(file.mapping->bytes());
      return Tensors::writable(array.bytes) - start + row * static_cast<std::int64_t>(array.stride);
    };
    const std::int64_t length = std::max<std::int64_t>(cache_.run_length(), 1);
    const std::int64_t first = found.row - index % length;
    const std::int64_t last =
        found.row + std::min(length - index % length, array.rows - found.row) - 1;
    const ByteRange run{offset_of(std::max<std::int64_t>(first, 0)),
                        offset_of(last) + std::ssize(out)};
    cache_.read({found.file, file.mapping->path(), file.mapping->version()}, run,
                offset_of(found.row), out);
    array.convert(out);
  }

  std::string name_;
  std::shared_ptr<const ArrayFiles> arrays_;
  RangeCache cache_;
};

}  // namespace

ArrayFiles::ArrayFiles(std::vector<std::string> given_paths, std::vector<MappedFile> opened)
    : paths(std::move(given_paths)), files(std::move(opened)) {
  for (const MappedFile& file : files)
    firsts.push_back(saturating_add(firsts.back(), file.arrays.front().rows));
}

Node rows_in_ranges(const std::string& name, std::shared_ptr<const ArrayFiles> files,
                    const std::optional<RunOrder>& order) {
  const std::int64_t size = files->size();
  Node node = indexed_source(size, std::make_shared<RangedRows>(name, std::move(files), order));
  Node positions = *node.input();
  positions.identity.text.clear();
  node.inputs = {Node::of(std::move(positions).finish())};
  node.identity.stands_for_a_table = true;
  return node;
}

}  // namespace headrace::internal
