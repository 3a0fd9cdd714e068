// Random access to records, through the place of each, which is kept in memory.
#include <algorithm>
#include <deque>

#include "absl/cleanup/cleanup.h"
#include "io/records/records.h"
#include "stages/mapping/detail/operation_call.h"
#include "stages/sources/from_indexable.h"

namespace headrace::internal {
namespace {

// Large enough to take in many small records at once, and small enough to jump over large ones.
constexpr std::size_t kScanBlockSize = 32 << 10;

// A scanner may look this far past a record, to see that it has ended.
constexpr std::size_t kLookAhead = 2048;

struct IndexedFile {
  Tensor path;
  FileVersion version;
  std::shared_ptr<const Codec> codec;
  std::deque<Place> places;  // A vector would need twice the memory while it grew.
  std::int64_t end = 0;      // The offset after the last record.
};

IndexedFile index_file(const Format& format, const std::string& path, const FileVersion& version,
                       const std::stop_token& stop) {
  const auto poll = [&] {
    if (stop.stop_requested()) fail(Code::kCancelled, "the index is no longer wanted");
    InterruptScope::poll();
  };
  if (!format.encoding.empty()) {
    fail(Code::kInvalidArgument,
         "random access needs an index, which only text in UTF-8 can have; convert the file or, to "
         "shuffle, give a buffer size");
  }
  Input input(std::make_unique<File>(path, version), {.compression = format.compression,
                                                      .block_size = kScanBlockSize,
                                                      .slow_block_size = 4 << 20,
                                                      .poll = poll});
  if (input.compressed()) {
    fail(Code::kInvalidArgument,
         "random access needs an index, which a compressed file cannot have; unpack it or, to "
         "shuffle, give a buffer size");
  }
  IndexedFile file{Tensor::scalar(path), version, format.codec(input)};
  const Place start = file.codec->start();
  std::unique_ptr<Scanner> scanner;
  try {
    input.seek(start.offset);
    scanner = file.codec->scanner(input, start.number);
    for (Chunk chunk; scanner->pass(chunk); chunk.clear(), input.cut()) {
      file.places.push_back(chunk.records.front().place);
    }
    file.end = scanner->place().offset;
  } catch (const Error& error) {
    if (error.code() != Code::kDataLoss) throw;
    // Damage takes one position, as in the stream. Reading there meets it again.
    file.end = file.places.emplace_back(scanner != nullptr ? scanner->place() : start).offset;
  }
  return file;
}

// Replaces a position with its record.
class Index final : public FieldOperation {
 public:
  explicit Index(const RecordFiles& files) : format_(files.format), files_(files.paths.size()) {
    std::stop_source stop;
    const auto scan = [&](std::int64_t i) {
      const std::string& path = files.paths[i];
      files_[i] = in_file(format_->name, path, [&] {
        return index_file(*format_, path, files.versions[i], stop.get_token());
      });
      return std::ssize(files_[i].places);
    };
    Iterator counts = Dataset::from_indexable(std::ssize(files_), scan,
                                              {.num_parallel_calls = kAutotune, .blocking = true})
                          .with_options({.trace = ""})
                          .iterator(0);
    const absl::Cleanup give_up = [&] { stop.request_stop(); };
    while (const std::optional<Element> count = counts.next()) {
      firsts_.push_back(std::exchange(size_, size_ + count->item<std::int64_t>()));
    }
  }

  std::int64_t size() const { return size_; }

  std::string name() const override { return format_->name; }
  bool blocks() const override { return true; }
  void describe_fields(FieldSpecs& /*specs*/) const override {}  // The source has its own spec.

  void apply_to_fields(Fields& fields) const override {
    const OperationCall& call = OperationCall::of(fields);
    read(fields.operand().item<std::int64_t>(), call.memory(), call.item());
  }

 private:
  // Each read opens its file, which costs little next to holding thousands open.
  void read(std::int64_t position, BlockPool& memory, Item& out) const {
    const std::size_t number = std::ranges::upper_bound(firsts_, position) - firsts_.begin() - 1;
    const IndexedFile& file = files_[number];
    const std::size_t row = position - firsts_[number];
    const Place& place = file.places[row];
    const std::int64_t end = row + 1 < file.places.size() ? file.places[row + 1].offset : file.end;
    out.from.set_file(file.path);
    out.from.index = place.number;
    out.from.unit = format_->unit;

    const std::size_t size = std::min<std::int64_t>(end - place.offset, 16 << 20);
    Input input(std::make_unique<File>(std::string(out.from.file), file.version),
                {.compression = nullptr,
                 .block_size = size + kLookAhead,
                 .memory = memory.shared_from_this()});
    input.seek(place.offset);
    Chunk chunk;
    if (!file.codec->scanner(input, place.number)->scan(chunk)) {
      fail(Code::kDataLoss, "the file has changed since it was indexed");
    }
    chunk.bytes = input.cut();
    file.codec->decode(chunk, memory);
    if (chunk.records.front().error) std::rethrow_exception(chunk.records.front().error);
    chunk.take(0, size > kLookAhead, memory, out.element);
  }

  std::shared_ptr<const Format> format_;
  std::vector<IndexedFile> files_;
  std::vector<std::int64_t> firsts_;  // The position of each file's first record.
  std::int64_t size_ = 0;
};

}  // namespace

Node index_records(const RecordFiles& files) {
  const auto index = std::make_shared<const Index>(files);
  return indexed_source(index->size(), index);
}

}  // namespace headrace::internal
