#include "io/arrays/mapped.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "core/tensors.h"
#include "io/arrays/array_files.h"
#include "io/records/records.h"
#include "stages/sources/detail/table.h"
#include "storage/errand.h"
#include "storage/file.h"
#include "storage/file_list.h"
#include "storage/patterns.h"

namespace headrace::internal {
namespace {

Spec spec_of(const MappedFile& file) {
  Spec spec;
  std::ranges::transform(file.arrays, Tensors::reset(spec, *file.structure).begin(),
                         &StoredArray::row);
  return spec;
}

class MappedTable final : public Table {
 public:
  MappedTable(std::string name, std::shared_ptr<const ArrayFiles> arrays)
      : Table(spec_of(arrays->files.front())), name_(std::move(name)), arrays_(std::move(arrays)) {}

  // The row is copied, since a view could change or vanish after the check.
  void read(std::int64_t index, Element& out) const override {
    const auto [file, row] = find(index);
    const Mapping::Reading reading(*file->mapping);
    const std::span<Tensor> tensors = Tensors::reset(out, *file->structure);
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      tensors[i] = Tensors::allocate(file->arrays[i].row);
      file->arrays[i].copy_row(row, Tensors::writable(tensors[i]));
    }
    check(*file);
  }

  void gather(std::span<const Row> rows, const Element& batch, std::int64_t first) const override {
    absl::InlinedVector<const MappedFile*, 16> used;
    Mapping::Reading reading(*arrays_->files.front().mapping);
    for (std::size_t i = 0; i < batch.tensors().size(); ++i) {
      const std::size_t size = array_bytes(arrays_->files.front().arrays[i].row);
      std::byte* out = Tensors::writable(batch.tensors()[i]) + first * size;
      for (const Row& wanted : rows) {
        const auto [file, row] = find(wanted.index);
        reading.move_to(*file->mapping);
        file->arrays[i].copy_row(row, std::exchange(out, out + size));
        if (i == 0 && (used.empty() || used.back() != file)) used.push_back(file);
      }
    }
    std::ranges::sort(used);
    std::for_each(used.begin(), std::unique(used.begin(), used.end()),
                  [this](const MappedFile* file) { check(*file); });
  }

 private:
  void check(const MappedFile& file) const {
    in_stage(name_, [&] { file.mapping->check(); });
  }

  std::pair<const MappedFile*, std::int64_t> find(std::int64_t index) const {
    const auto [file, row] = arrays_->find(index);
    return {&arrays_->files[file], row};
  }

  std::string name_;
  std::shared_ptr<const ArrayFiles> arrays_;
};

class ArraySource final : public FileSource, public std::enable_shared_from_this<ArraySource> {
 public:
  ArraySource(std::string name, std::string settings, ArrayFiles arrays)
      : name_(std::move(name)),
        settings_(std::move(settings)),
        arrays_(std::make_shared<ArrayFiles>(std::move(arrays))) {}

  Dataset indexed() const override { return rows(std::nullopt); }
  Dataset indexed_for(const RunOrder& order) const override { return rows(order); }

  Dataset part(std::int64_t count, std::int64_t index) const override {
    ArrayFiles own(part_of(arrays_->paths, count, index), part_of(arrays_->files, count, index));
    return std::make_shared<ArraySource>(name_, settings_, std::move(own))->indexed();
  }

 private:
  Dataset rows(const std::optional<RunOrder>& order) const {
    const bool in_ranges = std::ranges::any_of(
        arrays_->files, [](const MappedFile& file) { return file.mapping->is_partial(); });
    Node node = in_ranges ? rows_in_ranges(name_, arrays_, order) : Node::source(name_);
    node.file_source = shared_from_this();
    node.traits.spec = spec_of(arrays_->files.front());
    absl::StrAppend(&node.identity.text, node.traits.spec->to_string(), settings_, ", ");
    std::vector<FileVersion> versions;
    std::vector<std::string> absolute;
    for (const MappedFile& file : arrays_->files) {
      versions.push_back(file.mapping->version());
      absolute.push_back(file.mapping->path());
    }
    node.depend_on_files({arrays_->paths, versions, /*gives_paths=*/false});
    node.identity.digest = [glance = Glance(absolute, versions)](Depth depth) {
      return depth == Depth::kGlance ? glance.hash() : 0;
    };
    if (in_ranges) return std::move(node).finish();
    return finish_table(std::move(node), std::make_shared<MappedTable>(name_, arrays_),
                        arrays_->size());
  }

  std::string name_;
  std::string settings_;
  std::shared_ptr<const ArrayFiles> arrays_;
};

using Open = std::function<MappedFile(const std::string&, const Tensor&)>;

MappedFile open_on(std::shared_ptr<const Mapping> mapping, const std::string& path,
                   const Open& open) {
  const Mapping::Reading reading(*mapping);
  MappedFile file = open(path, mapping->bytes());
  file.mapping = std::move(mapping);
  return file;
}

// Of a remote file, only the header is read, if each row is one range of it.
MappedFile open_file(const std::string& path, const FileVersion& version, const Open& open) {
  constexpr std::int64_t kHeaderBytes = 16 << 10;
  if (is_remote(path)) {
    const auto head = std::make_shared<const Mapping>(path, version, kHeaderBytes);
    if (!head->is_partial()) return open_on(head, path, open);
    if (!text_of(head->bytes()).starts_with("PK\3\4")) {
      MappedFile file = open_on(head, path, open);
      if (!file.arrays.front().column_major) return file;
    }
  }
  return open_on(std::make_shared<const Mapping>(path, version), path, open);
}

}  // namespace

Dataset read_mapped(const std::string& name, const Files& files, const std::string& settings,
                    const Open& open) {
  const FoundFiles found = in_stage(name, [&] { return find_files(files); });
  std::vector<std::string> paths = found.paths();
  const std::vector<FileVersion> versions = found.versions();
  std::vector<MappedFile> opened(paths.size());
  visit_in_parallel(paths.size(), calls_at_once(paths.front()), [&](std::size_t i) {
    opened[i] = in_file(name, paths[i], [&] { return open_file(paths[i], versions[i], open); });
  });
  const std::string expected = spec_of(opened.front()).to_string();
  for (std::size_t i = 1; i < paths.size(); ++i) {
    const std::string rows = spec_of(opened[i]).to_string();
    if (rows == expected) continue;
    throw Error(
        Code::kInvalidArgument,
        absl::StrCat("rows are ", expected, " in ", paths.front(), " but ", rows, " in this file"),
        name, {paths[i]});
  }
  return std::make_shared<ArraySource>(name, settings,
                                       ArrayFiles(std::move(paths), std::move(opened)))
      ->indexed();
}

}  // namespace headrace::internal
