#include <algorithm>

#include "core/tensors.h"
#include "headrace/io.h"
#include "io/megatron/megatron_index.h"
#include "io/records/records.h"
#include "stages/mapping/detail/operation_call.h"
#include "stages/sources/from_indexable.h"
#include "storage/mapping.h"
#include "storage/patterns.h"

namespace headrace {
namespace internal {
namespace {

constexpr char kMegatron[] = "megatron";

struct Corpus {
  std::shared_ptr<const Mapping> mapping;  // Of the index.
  MegatronIndex index;
  std::string path;  // Of the tokens.
  FileVersion version;
};

std::string prefix_of(const std::string& path) {
  return path.ends_with(".bin") || path.ends_with(".idx") ? path.substr(0, path.size() - 4) : path;
}

Corpus open_corpus(const std::string& index_path, const FileVersion& index_version) {
  const auto mapping = std::make_shared<const Mapping>(index_path, index_version);
  const Mapping::Reading reading(*mapping);
  const MegatronIndex index(text_of(mapping->bytes()));
  const std::string path = prefix_of(index_path) + ".bin";
  const FileVersion version = in_file({}, path, [&] { return File(path).version(); });
  if (version.size != index.data_bytes()) {
    fail(Code::kDataLoss, "the index describes ", index.data_bytes(), " bytes, but ", path, " has ",
         version.size, "; one is cut short, or they are not a pair");
  }
  return {mapping, index, path, version};
}

// Replaces a position with its document.
class Documents final : public FieldOperation {
 public:
  Documents(std::vector<Corpus> corpora, const std::optional<RunOrder>& order)
      : corpora_(std::move(corpora)) {
    std::int64_t bytes = 0;
    for (const Corpus& corpus : corpora_) {
      firsts_.push_back(firsts_.back() + corpus.index.documents());
      names_.push_back(Tensor::scalar(corpus.path));
      bytes += corpus.version.size;
    }
    cache_ = std::make_unique<RangeCache>(order, size(), bytes);
  }

  std::int64_t size() const { return firsts_.back(); }

  std::string name() const override { return kMegatron; }
  bool blocks() const override { return true; }
  void describe_fields(FieldSpecs& /*specs*/) const override {}  // The source has its own spec.

  void apply_to_fields(Fields& fields) const override {
    const auto position = fields.operand().item<std::int64_t>();
    const std::size_t number = std::ranges::upper_bound(firsts_, position) - firsts_.begin() - 1;
    const Corpus& corpus = corpora_[number];
    const OperationCall& call = OperationCall::of(fields);
    Item& item = call.item();
    item.from.set_file(names_[number]);
    item.from.index = position - firsts_[number];
    item.from.unit = Origin::Unit::kRecord;

    const Mapping::Reading reading(*corpus.mapping);
    const ByteRange range = corpus.index.range_of(item.from.index);
    const ByteRange run = run_around(position, number);
    corpus.mapping->check();
    if (range.end > corpus.version.size) fail(Code::kDataLoss, "the index points past the tokens");
    const DType dtype = corpus.index.dtype();
    const Tensor tokens = allocate(
        call.memory(), {{range.size() / static_cast<std::int64_t>(size_of(dtype))}, dtype});
    cache_->read({number, corpus.path, corpus.version}, run, range.begin,
                 {Tensors::writable(tokens), tokens.nbytes()});
    item.element = tokens;
  }

 private:
  // What file `number` has of the run that `position` is in.
  ByteRange run_around(std::int64_t position, std::size_t number) const {
    const std::int64_t length = cache_->run_length();
    if (length == 0) return {};
    const Corpus& corpus = corpora_[number];
    const std::int64_t first = position - position % length - firsts_[number];
    const std::int64_t last = first + std::min(length, corpus.index.documents() - first) - 1;
    try {
      return {corpus.index.range_of(std::max<std::int64_t>(first, 0)).begin,
              std::min(corpus.index.range_of(last).end, corpus.version.size)};
    } catch (const Error&) {
      return {};  // The damage is another document's.
    }
  }

  std::vector<Corpus> corpora_;
  std::vector<std::int64_t> firsts_ = {0};  // The position of each one's first, and then the end.
  std::vector<Tensor> names_;
  std::unique_ptr<RangeCache> cache_;
};

class MegatronSource final : public FileSource,
                             public std::enable_shared_from_this<MegatronSource> {
 public:
  explicit MegatronSource(std::vector<Corpus> corpora) : corpora_(std::move(corpora)) {}

  Dataset indexed() const override { return documents(std::nullopt); }
  Dataset indexed_for(const RunOrder& order) const override { return documents(order); }

  Dataset part(std::int64_t count, std::int64_t index) const override {
    return std::make_shared<MegatronSource>(part_of(corpora_, count, index))->indexed();
  }

 private:
  Dataset documents(const std::optional<RunOrder>& order) const {
    const auto read = std::make_shared<const Documents>(corpora_, order);
    Node node = indexed_source(read->size(), read);
    node.file_source = shared_from_this();
    node.traits.spec = TensorSpec{{kUnknown}, corpora_.front().index.dtype()};
    node.identity.text += node.traits.spec->to_string();
    std::vector<std::string> paths;
    std::vector<FileVersion> versions;
    for (const Corpus& corpus : corpora_) {
      paths.insert(paths.end(), {corpus.path, prefix_of(corpus.path) + ".idx"});
      versions.insert(versions.end(), {corpus.version, corpus.mapping->version()});
    }
    node.depend_on_files({paths, versions, /*gives_paths=*/false});
    node.identity.digest = [glance = Glance(paths, versions)](Depth depth) {
      return depth == Depth::kGlance ? glance.hash() : 0;
    };
    return std::move(node).finish();
  }

  std::vector<Corpus> corpora_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset io::megatron(const Files& prefixes) {
  std::vector<std::string> patterns;
  for (const std::string& pattern : prefixes.patterns())
    patterns.push_back(prefix_of(pattern) + ".idx");
  const FoundFiles found = in_stage(kMegatron, [&] { return find_files(patterns); });
  const std::vector<FileVersion> versions = found.versions();
  std::vector<Corpus> corpora;
  for (const std::string& path : found.paths()) {
    in_file(kMegatron, path, [&] {
      const DType dtype =
          corpora.emplace_back(open_corpus(path, versions[corpora.size()])).index.dtype();
      if (dtype == corpora.front().index.dtype()) return;
      fail(Code::kInvalidArgument, "the tokens are ", name_of(dtype), ", but those of ",
           corpora.front().path, " are ", name_of(corpora.front().index.dtype()));
    });
  }
  return std::make_shared<MegatronSource>(std::move(corpora))->indexed();
}

}  // namespace headrace
