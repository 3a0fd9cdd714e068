#include "io/parquet/row_groups.h"

#include <algorithm>

#include "core/tensors.h"
#include "io/records/records.h"
#include "stages/sources/range.h"

namespace headrace::internal {
namespace {

class GroupedSource final : public FileSource, public std::enable_shared_from_this<GroupedSource> {
 public:
  explicit GroupedSource(GroupedFiles files)
      : files_(std::make_shared<const GroupedFiles>(std::move(files))) {
    for (const RowGroup& group : files_->groups(std::nullopt)) rows_ += group.rows;
  }

  Dataset stream() const {
    Node node = Node::source(kParquet);
    describe(node, files_->shuffle_files ? "shuffled" : "in order");
    node.limit_access(Access::kStream);
    node.traits.reshuffled = files_->shuffle_files;
    if (files_->shuffle_files) node.keep_history();
    return std::move(node).finish([files = files_](const Node& /*self*/, const Context& context) {
      return open_group_stream(*files, context);
    });
  }

  Dataset part(std::int64_t count, std::int64_t index) const override {
    return read_row_groups({part_of(files_->files, count, index), files_->columns, files_->decoder,
                            files_->shuffle_files});
  }

  Dataset indexed() const override { return looked_up(std::nullopt); }
  Dataset indexed_for(const RunOrder& order) const override { return looked_up(order); }

 private:
  Dataset looked_up(const std::optional<RunOrder>& order) const {
    if (files_->shuffle_files)
      fail(Code::kInvalidArgument,
           "this chooses the order of the rows, so leave out shuffle_files");
    Node node = Node::after(positions(rows_), kParquet, Flow::one_to_one());
    describe(node, "indexed");
    return std::move(node).finish(group_lookup(files_, order));
  }

  void describe(Node& node, const char* order) const {
    std::vector<std::string> paths;
    std::vector<FileVersion> versions;
    std::uint64_t digest = 0;
    for (const GroupedFile& file : files_->files) {
      digest = split_mix(digest, file.digest);
      paths.push_back(file.path);
      versions.push_back(file.version);
    }
    absl::StrAppend(&node.identity.text, "(", order, ")", files_->columns->identity());
    node.depend_on_files({paths, versions, /*gives_paths=*/false});
    node.identity.digest = [digest](Depth depth) { return depth == Depth::kGlance ? digest : 0; };
    node.traits.spec = files_->columns->spec();
    node.traits.cardinality = rows_;
    if (is_complete(node.traits.spec)) node.flow.runs = Flow::Runs::kGives;
    node.file_source = shared_from_this();
  }

  std::shared_ptr<const GroupedFiles> files_;
  std::int64_t rows_ = 0;
};

}  // namespace

void RowGroup::describe(std::int64_t position, const Tensor& path, Provenance& out) const {
  out.set_file(path);
  out.index = first_in_file + position - first;
  out.unit = Origin::Unit::kRecord;
}

std::vector<RowGroup> GroupedFiles::groups(std::optional<std::uint64_t> shuffle_seed) const {
  std::vector<RowGroup> all;
  std::int64_t position = 0;
  for (std::int64_t i = 0; i < std::ssize(files); ++i) {
    const GroupedFile& file =
        files[shuffle_seed ? permute(i, std::ssize(files), *shuffle_seed) : i];
    const std::int64_t start = position;
    for (std::size_t number = 0; number < file.group_rows.size(); ++number) {
      const std::int64_t rows = file.group_rows[number];
      if (rows < 0 || rows > kInt64Max / 2 - position) {
        throw Error(Code::kDataLoss, "the footer gives a row group an impossible number of rows",
                    kParquet, {file.path});
      }
      if (rows > 0) all.push_back({&file, number, position, position - start, rows});
      position += rows;
    }
  }
  return all;
}

std::size_t group_at(const std::vector<RowGroup>& groups, std::int64_t position) {
  return std::ranges::upper_bound(groups, position, {}, &RowGroup::first) - groups.begin() - 1;
}

DecodedBatch GroupReader::next() {
  return in_file(kParquet, group_.file->path, [&] {
    if (!next_) next_ = files_.decoder(*group_.file, group_.number, batch_rows_);
    DecodedBatch batch = next_();
    while (batch.array != nullptr && batch.array->length == 0) batch = next_();
    if (batch.array == nullptr || batch.array->length > group_.rows - rows_) {
      fail(Code::kDataLoss, "row group ", group_.number, " does not have the ", group_.rows,
           " rows that the footer says");
    }
    files_.columns->check(*batch.array);
    rows_ += batch.array->length;
    if (ended()) next_ = nullptr;
    return batch;
  });
}

Dataset read_row_groups(GroupedFiles files) {
  return std::make_shared<GroupedSource>(std::move(files))->stream();
}

}  // namespace headrace::internal
