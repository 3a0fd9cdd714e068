#include "io/records/records.h"

#include "io/records/record_index.h"
#include "storage/file.h"
#include "storage/file_list.h"
#include "storage/patterns.h"

namespace headrace::internal {
namespace {

class RecordSource final : public FileSource, public std::enable_shared_from_this<RecordSource> {
 public:
  static Dataset make(RecordFiles files) {
    const auto source = std::make_shared<RecordSource>(std::move(files));
    return source->files_.options.index ? source->indexed() : source->stream();
  }

  explicit RecordSource(RecordFiles files) : files_(std::move(files)) {}

  Dataset part(std::int64_t count, std::int64_t index) const override {
    return make({files_.format, part_of(files_.paths, count, index), files_.options,
                 part_of(files_.versions, count, index)});
  }

  Dataset indexed() const override { return with_index(std::nullopt); }
  Dataset indexed_for(const RunOrder& order) const override { return with_index(order); }

  const RecordFiles& files() const { return files_; }

 private:
  Dataset with_index(const std::optional<RunOrder>& order) const {
    if (files_.options.num_parallel_reads != 1 || files_.options.shuffle_files) {
      fail(Code::kInvalidArgument,
           "an index gives the records in the order of the files, and reads them in parallel, so "
           "leave out num_parallel_reads and shuffle_files");
    }
    std::shared_ptr<const RecordIndex> index = kept_index();
    if (index == nullptr) {
      index = index_files(files_);
      const Lock lock(mutex_);
      index_ = index;
    }
    Node node = indexed_records(files_, std::move(index), order);
    describe(node, "indexed");
    node.identity.digest = [glance = Glance(files_.paths, files_.versions)](Depth depth) {
      return depth == Depth::kGlance ? glance.hash() : 0;
    };
    return std::move(node).finish();
  }

  Dataset stream() const {
    const Format& format = *files_.format;
    Node node = Node::source(format.name);
    describe(node, absl::StrCat(files_.options.num_parallel_reads,
                                files_.options.shuffle_files ? "shuffled" : ""));
    node.limit_access(Access::kStream);
    node.traits.obstacle += " without index = true";
    node.traits.reshuffled = files_.options.shuffle_files;
    if (files_.options.shuffle_files) node.keep_history();
    if (format.columnar && files_.options.num_parallel_reads == 1)
      node.flow.runs = Flow::Runs::kGives;
    node.identity.streams_files = true;
    return std::move(node).finish(
        [source = shared_from_this()](const Node& /*self*/, const Context& context) {
          return open_record_stream(source->files_, context);
        });
  }

  void describe(Node& node, const std::string& order) const {
    absl::StrAppend(&node.identity.text, "(", files_.format->identity, ", ", order, ", ");
    node.depend_on_files({files_.paths, files_.versions, /*gives_paths=*/false});
    if (const auto& form = files_.format->format1)
      node.identity.format1_forms = [form = *form] { return std::vector{form}; };
    node.identity.text += ")";
    node.traits.spec = files_.format->spec;
    node.file_source = shared_from_this();
  }

  std::shared_ptr<const RecordIndex> kept_index() const {
    const Lock lock(mutex_);
    return index_;
  }

  const RecordFiles files_;
  mutable Mutex mutex_;
  mutable std::shared_ptr<const RecordIndex> index_ ABSL_GUARDED_BY(mutex_);
};

// Looks at more than a block of bzip2 holds, and yet takes little time.
bool starts_damaged(const std::string& path) {
  constexpr std::int64_t kCheckedBytes = 4 << 20;
  try {
    in_file({}, path, [&] {
      check_unpacking(*Contents::open(std::make_unique<File>(path), compression_of), kCheckedBytes,
                      InterruptScope::poll);
    });
    return false;
  } catch (const Error& error) {
    if (error.code() != Code::kDataLoss) throw;
    return true;
  }
}

}  // namespace

Dataset read_records(const std::string& name, const Files& files, const io::ReadOptions& options,
                     const std::function<Format(const std::vector<std::string>&)>& describe) {
  require(options.num_parallel_reads >= 1 && options.num_parallel_reads <= kMaxThreads, name,
          "num_parallel_reads must be from 1 to 1024; it decides the order, so it is never tuned");
  return in_stage(name, [&] {
    const FoundFiles found = find_files(files);
    std::vector<std::string> paths = found.paths();
    Format format = describe(paths);
    format.name = name;
    return RecordSource::make(
        {std::make_shared<Format>(std::move(format)), std::move(paths), options, found.versions()});
  });
}

const RecordFiles* record_files_of(const Dataset& dataset) {
  const auto* source = dynamic_cast<const RecordSource*>(Node::of(dataset)->file_source.get());
  return source != nullptr ? &source->files() : nullptr;
}

bool look_into_file(const std::string& path, const std::string& encoding, const Look& look) {
  return in_file({}, path, [&] {
    Input input(path, {.encoding = encoding, .poll = InterruptScope::poll});
    return look(path, input);
  });
}

void look_into(const std::vector<std::string>& paths, const std::string& encoding,
               const Look& look) {
  std::vector<std::string> damaged;
  for (const std::string& path : paths) {
    if (paths.size() > 1 && starts_damaged(path)) {
      damaged.push_back(path);
    } else if (look_into_file(path, encoding, look)) {
      return;
    }
  }
  for (const std::string& path : damaged) {
    if (look_into_file(path, encoding, look)) return;
  }
}

}  // namespace headrace::internal
