#include "io/records/record_index.h"

#include "io/records/stored_index.h"
#include "storage/cache_folder.h"
#include "storage/errand.h"
#include "storage/patterns.h"
#include "storage/secrets.h"

namespace headrace::internal {
namespace {

// Large enough to take in many small records at once, and small enough to jump over large ones.
constexpr std::size_t kScanBlockSize = 32 << 10;
constexpr std::size_t kSlowScanBlockSize = 4 << 20;

// Scanning waits for storage more than it computes.
constexpr int kLeastScansAtOnce = 16;

// With more remote files than this, each is compared with its stored index when it is first read.
constexpr std::size_t kMostCheckedAtOnce = 32;

// Finds or makes the index of one file.
class Indexer {
 public:
  Indexer(const RecordFiles& files, std::size_t number)
      : format_(*files.format),
        path_(files.paths[number]),
        version_(files.versions[number]),
        subject_(format_, path_, version_),
        checks_later_(is_remote(path_) && files.paths.size() > kMostCheckedAtOnce) {
    if (format_.encoding.empty()) return;
    fail(Code::kInvalidArgument,
         "random access needs an index, which only text in UTF-8 can have; convert the file or, to "
         "shuffle, give a buffer size");
  }

  FileIndex find_or_scan() const {
    // The time of a file that is so new may not tell it from its replacement.
    const bool is_known = version_.modified != 0 && !version_.recent;
    const std::optional<DiskCache> cache = is_known ? shared_disk_cache() : std::nullopt;
    const std::string key = absl::StrCat("index ", encode_index(subject_, {}));
    if (cache) {
      if (auto kept = decode_index(cache->get(key).value_or(""))) return std::move(kept->index);
    }
    if (std::optional<FileIndex> stored = beside_the_file()) return *std::move(stored);
    FileIndex index = scan();
    if (cache && index.damage.empty()) cache->put(key, encode_index(subject_, index));
    return index;
  }

  void write() const {
    const FileIndex index = scan();
    if (!index.damage.empty()) {
      fail(Code::kDataLoss, "no index is stored, as the file cannot be read past byte ", index.end,
           ": ", index.damage);
    }
    IndexSubject subject = subject_;
    subject.sample = sample_of(File(path_, version_));
    const std::unique_ptr<WritableFile> file = create_file(index_path());
    if (file == nullptr) fail(Code::kFailedPrecondition, "others are already writing this index");
    file->append(encode_index(subject, index));
    file->commit();
  }

 private:
  // A signature may be for a whole folder, so the index is asked for with the same query.
  std::string index_path() const {
    if (!is_web_url(path_)) return path_ + std::string(kIndexSuffix);
    std::string url = reveal(path_);
    return url.insert(url.size() - Url(url).query.size(), kIndexSuffix);
  }

  std::optional<FileIndex> beside_the_file() const {
    std::optional<StoredIndex> stored;
    try {
      const File file(index_path());
      // An index takes a few bytes for each record. What is much larger is something else.
      if (file.size() > 8 * version_.size + 4096) return std::nullopt;
      std::string bytes(file.size(), 0);
      file.read(0, std::as_writable_bytes(std::span(bytes)));
      stored = decode_index(bytes);
    } catch (const Error& error) {
      if (error.code() == Code::kCancelled || error.code() == Code::kUnavailable) throw;
    }
    if (!stored || !stored->subject.may_be(subject_)) return std::nullopt;
    stored->index.is_stored = true;
    if (checks_later_) {
      stored->index.unchecked_sample = stored->subject.sample;
    } else if (stored->subject.sample != sample_of(File(path_, version_))) {
      return std::nullopt;
    }
    return std::move(stored->index);
  }

  FileIndex scan() const {
    Input input(std::make_unique<File>(path_, version_),
                {.compression = format_.compression,
                 .block_size = is_remote(path_) ? kSlowScanBlockSize : kScanBlockSize,
                 .slow_block_size = kSlowScanBlockSize,
                 .poll = Errand::poll});
    if (input.compressed()) {
      fail(Code::kInvalidArgument,
           "random access needs an index, which a compressed file cannot have; unpack it or, to "
           "shuffle, give a buffer size");
    }
    const std::shared_ptr<const Codec> codec = format_.codec(input);
    const Place start = codec->start();
    FileIndex index;
    std::unique_ptr<Scanner> scanner;
    try {
      input.seek(start.offset);
      scanner = codec->scanner(input, start.number);
      for (Chunk chunk; scanner->pass(chunk); chunk.clear(), input.cut())
        index.places.push_back(chunk.records.front().place);
      index.end = scanner->place().offset;
    } catch (const Error& error) {
      if (error.code() != Code::kDataLoss) throw;
      // Damage takes one position, as in the stream. Reading there meets it again.
      index.end = index.places.emplace_back(scanner != nullptr ? scanner->place() : start).offset;
      index.damage = error.cause();
    }
    return index;
  }

  const Format& format_;
  const std::string& path_;
  const FileVersion& version_;
  const IndexSubject subject_;
  const bool checks_later_;
};

void for_each_file(const RecordFiles& files,
                   const std::function<void(std::size_t, const Indexer&)>& visit) {
  const int threads = std::max(calls_at_once(files.paths.front()), kLeastScansAtOnce);
  visit_in_parallel(files.paths.size(), threads, [&](std::size_t number) {
    in_file(files.format->name, files.paths[number],
            [&] { visit(number, Indexer(files, number)); });
  });
}

}  // namespace

std::shared_ptr<const RecordIndex> index_files(const RecordFiles& files) {
  const auto index = std::make_shared<RecordIndex>(files.paths.size());
  for_each_file(files, [&](std::size_t number, const Indexer& indexer) {
    (*index)[number] = indexer.find_or_scan();
  });
  return index;
}

void write_indexes(const RecordFiles& files) {
  for_each_file(files, [](std::size_t /*number*/, const Indexer& indexer) { indexer.write(); });
}

}  // namespace headrace::internal
