// Reads records by their positions, through an index.
#include <algorithm>
#include <map>

#include "io/records/record_index.h"
#include "io/records/stored_index.h"
#include "stages/mapping/detail/operation_call.h"
#include "stages/sources/from_indexable.h"
#include "storage/errand.h"

namespace headrace::internal {
namespace {

// A tar file's scanner looks this far past a record, to see that it has ended.
constexpr std::int64_t kLookAhead = 2048;

[[noreturn]] void fail_as_stale() {
  fail(Code::kDataLoss,
       "the index beside this file is of other contents; delete it, or write it again");
}

// The samples of a stored index can miss an edit that keeps the size. So each record must also
// start and end where the index says. This moves `input` to the start.
void enter_line(Input& input, std::int64_t start) {
  input.seek(start - 1);
  if (input.peek(1).find_first_of("\r\n") != 0) fail_as_stale();
}

// Requires that the record before number `next` has just been scanned.
void check_end(Scanner& scanner, const FileIndex& file, std::size_t next) {
  if (scanner.place().offset == file.offset_of(next)) return;
  Chunk after;  // Blank lines may lie between.
  const std::int64_t found = scanner.pass(after) ? after.records.front().place.offset : file.end;
  if (found != file.offset_of(next) || after.records.empty() != (next == file.places.size()))
    fail_as_stale();
}

// One file, as it is read for one record.
class CachedFile final : public Readable {
 public:
  CachedFile(const RangeCache& cache, const RangeCache::Source& source, ByteRange run)
      : cache_(cache), source_(source), run_(run) {}

  std::int64_t size() const override { return source_.version.size; }

  void read(std::int64_t offset, std::span<std::byte> out) const override {
    cache_.read(source_, run_, offset, out);
  }

 private:
  const RangeCache& cache_;
  RangeCache::Source source_;
  ByteRange run_;
};

std::vector<std::int64_t> first_positions(const RecordIndex& index) {
  std::vector<std::int64_t> firsts = {0};
  for (const FileIndex& file : index) firsts.push_back(firsts.back() + std::ssize(file.places));
  return firsts;
}

std::int64_t bytes_in(const RecordIndex& index) {
  std::int64_t bytes = 0;
  for (const FileIndex& file : index) bytes += file.end;
  return bytes;
}

// Replaces a position with its record.
class IndexedRecords final : public FieldOperation {
 public:
  IndexedRecords(RecordFiles files, std::shared_ptr<const RecordIndex> index,
                 const std::optional<RunOrder>& order)
      : files_(std::move(files)),
        index_(std::move(index)),
        firsts_(first_positions(*index_)),
        cache_(order, size(), bytes_in(*index_)) {
    for (const std::string& path : files_.paths) names_.push_back(Tensor::scalar(path));
  }

  std::int64_t size() const { return firsts_.back(); }

  std::string name() const override { return files_.format->name; }
  bool blocks() const override { return true; }
  void describe_fields(FieldSpecs& /*specs*/) const override {}  // The source has its own spec.

  void apply_to_fields(Fields& fields) const override {
    const OperationCall& call = OperationCall::of(fields);
    read(fields.operand().item<std::int64_t>(), call.memory(), call.item());
  }

 private:
  struct OpenedFile {
    std::timed_mutex mutex;
    std::shared_ptr<const Codec> codec;
  };

  struct OpenedFiles {
    Mutex mutex;
    std::map<std::size_t, OpenedFile> by_number ABSL_GUARDED_BY(mutex);
  };

  // Each read opens its file, which costs little next to holding thousands open.
  void read(std::int64_t position, BlockPool& memory, Item& out) const {
    const std::size_t number = std::ranges::upper_bound(firsts_, position) - firsts_.begin() - 1;
    const FileIndex& file = (*index_)[number];
    const std::size_t row = position - firsts_[number];
    const Place& place = file.places[row];
    out.from.set_file(names_[number]);
    out.from.index = place.number;
    out.from.unit = files_.format->unit;

    const std::shared_ptr<const Codec> codec = codec_of(number);
    const std::int64_t size =
        std::min<std::int64_t>(file.offset_of(row + 1) - place.offset, 16 << 20);
    const RangeCache::Source source{number, files_.paths[number], files_.versions[number]};
    Input input(std::make_unique<CachedFile>(cache_, source, run_around(position, number)),
                {.compression = nullptr,
                 .block_size = static_cast<std::size_t>(size + kLookAhead),
                 .memory = memory.shared_from_this()});
    if (file.is_stored && files_.format->unit == Origin::Unit::kLine && row > 0)
      enter_line(input, place.offset);
    input.seek(place.offset);
    Chunk chunk;
    const std::unique_ptr<Scanner> scanner = codec->scanner(input, place.number);
    if (!scanner->scan(chunk)) fail(Code::kDataLoss, "the file has changed since it was indexed");
    chunk.bytes = input.cut();
    if (file.is_stored) check_end(*scanner, file, row + 1);
    codec->decode(chunk, memory);
    if (chunk.records.front().error) std::rethrow_exception(chunk.records.front().error);
    chunk.take(0, size > kLookAhead, memory, out.element);
  }

  // What file `number` has of the run that `position` is in.
  ByteRange run_around(std::int64_t position, std::size_t number) const {
    const std::int64_t length = cache_.run_length();
    if (length == 0) return {};
    const FileIndex& file = (*index_)[number];
    const std::int64_t first = position - position % length - firsts_[number];
    const std::int64_t end =
        file.offset_of(saturating_add(position - position % length, length) - firsts_[number]);
    const std::int64_t begin = file.offset_of(std::max<std::int64_t>(first, 0));
    return {std::max<std::int64_t>(begin - 1, 0),
            std::min(end + kLookAhead, files_.versions[number].size)};
  }

  // The first call for a file looks into it.
  std::shared_ptr<const Codec> codec_of(std::size_t number) const {
    OpenedFile& opened = [&]() -> OpenedFile& {
      OpenedFiles& all = opened_.get();
      const Lock lock(all.mutex);
      return all.by_number[number];
    }();
    const std::unique_lock turn = take_turn(opened.mutex);
    if (opened.codec != nullptr) return opened.codec;
    auto file = std::make_unique<File>(files_.paths[number], files_.versions[number]);
    if (const auto sample = (*index_)[number].unchecked_sample;
        sample && sample != sample_of(*file)) {
      fail_as_stale();
    }
    Input input(std::move(file), {.compression = nullptr, .block_size = 32 << 10});
    return opened.codec = files_.format->codec(input);
  }

  const RecordFiles files_;
  const std::shared_ptr<const RecordIndex> index_;
  const std::vector<std::int64_t>
      firsts_;  // The position of each file's first record, and the end.
  std::vector<Tensor> names_;
  RangeCache cache_;
  PerProcess<OpenedFiles> opened_;
};

}  // namespace

Node indexed_records(const RecordFiles& files, std::shared_ptr<const RecordIndex> index,
                     const std::optional<RunOrder>& order) {
  const auto records = std::make_shared<const IndexedRecords>(files, std::move(index), order);
  return indexed_source(records->size(), records);
}

}  // namespace headrace::internal
