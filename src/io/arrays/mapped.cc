#include "io/arrays/mapped.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "core/tensors.h"
#include "io/records/records.h"
#include "stages/sources/detail/table.h"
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

class MappedTable final : public Table,
                          public FileSource,
                          public std::enable_shared_from_this<MappedTable> {
 public:
  MappedTable(std::string name, std::string settings, std::vector<std::string> paths,
              std::vector<MappedFile> files)
      : Table(spec_of(files.front())),
        name_(std::move(name)),
        settings_(std::move(settings)),
        paths_(std::move(paths)),
        files_(std::move(files)) {
    for (const MappedFile& file : files_)
      firsts_.push_back(std::exchange(size_, saturating_add(size_, file.arrays.front().rows)));
  }

  Dataset indexed() const override {
    Node node = Node::source(name_);
    node.file_source = shared_from_this();
    absl::StrAppend(&node.identity.text, spec().to_string(), settings_, ", ");
    std::vector<FileVersion> versions;
    std::vector<std::string> absolute;
    for (const MappedFile& file : files_) {
      versions.push_back(file.mapping->version());
      absolute.push_back(file.mapping->path());
    }
    node.depend_on_files({paths_, versions, /*gives_paths=*/false});
    node.identity.digest = [absolute](Depth depth) {
      return depth == Depth::kGlance ? glance_at(absolute) : 0;
    };
    return finish_table(std::move(node), shared_from_this(), size_);
  }

  Dataset part(std::int64_t count, std::int64_t index) const override {
    return std::make_shared<MappedTable>(name_, settings_, part_of(paths_, count, index),
                                         part_of(files_, count, index))
        ->indexed();
  }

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
    Mapping::Reading reading(*files_.front().mapping);
    for (std::size_t i = 0; i < batch.tensors().size(); ++i) {
      const std::size_t size = array_bytes(files_.front().arrays[i].row);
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
    const std::size_t number = std::ranges::upper_bound(firsts_, index) - firsts_.begin() - 1;
    return {&files_[number], index - firsts_[number]};
  }

  std::string name_;
  std::string settings_;
  std::vector<std::string> paths_;
  std::vector<MappedFile> files_;
  std::vector<std::int64_t> firsts_;  // The index of each file's first row.
  std::int64_t size_ = 0;
};

}  // namespace

Dataset read_mapped(const std::string& name, const Files& files, const std::string& settings,
                    const std::function<MappedFile(const std::string&, const Tensor&)>& open) {
  std::vector<std::string> paths = in_stage(name, [&] { return expand(files); });
  std::vector<MappedFile> opened;
  for (const FileVersion& version : versions_of(paths)) {
    const std::string& path = paths[opened.size()];
    InterruptScope::poll();
    in_file(name, path, [&] {
      const auto mapping = std::make_shared<const Mapping>(path, version);
      const Mapping::Reading reading(*mapping);
      opened.emplace_back(open(path, mapping->bytes())).mapping = mapping;
      const std::string rows = spec_of(opened.back()).to_string();
      const std::string expected = spec_of(opened.front()).to_string();
      if (rows != expected)
        fail(Code::kInvalidArgument, "rows are ", expected, " in ", paths.front(), " but ", rows,
             " in this file");
    });
  }
  return std::make_shared<MappedTable>(name, settings, std::move(paths), std::move(opened))
      ->indexed();
}

}  // namespace headrace::internal
