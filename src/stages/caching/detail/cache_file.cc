#include <mutex>
#include <set>

#include "core/errors.h"
#include "runtime/identity/format1.h"
#include "stages/caching/detail/cache_manifest.h"
#include "stages/caching/detail/cache_store.h"
#include "storage/file.h"
#include "storage/paths.h"

namespace headrace::internal {
namespace {

constexpr std::string_view kCacheMagic = "HEADCACH";
constexpr std::uint64_t kCacheVersion = 2;
constexpr std::int64_t kHeaderBytes = 24;  // The magic, the version and a salt for the checksums.
constexpr std::int64_t kPrefixBytes = 16;  // A record's length and checksum.
constexpr std::int64_t kFooterBytes = 16;  // The count of records, and a checksum.
constexpr std::int64_t kBufferBytes = 1 << 20;

std::uint64_t record_checksum(std::string_view record, std::uint64_t salt, std::int64_t index) {
  return stable_hash(record, split_mix(salt, index));
}

std::uint64_t footer_checksum(std::uint64_t salt, std::uint64_t count, std::int64_t end) {
  return split_mix(split_mix(salt, count), end);
}

// Returns `body()`, and puts the file's name in any Error from it.
decltype(auto) at_path(const std::string& path, const auto& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw located(error, "cache", {path});
  }
}

class FileReader final : public CacheStore::Reader {
 public:
  explicit FileReader(const std::string& path)
      : path_(path), file_(path), end_(file_.size() - kFooterBytes) {
    if (file_.size() < std::ssize(kCacheMagic) || bytes_at(0, kCacheMagic.size()) != kCacheMagic) {
      fail(Code::kFailedPrecondition, "this file is not a Headrace cache; choose another path");
    }
    expect(end_ >= kHeaderBytes);
    WireReader header(bytes_at(kCacheMagic.size(), kHeaderBytes - kCacheMagic.size()));
    format_ = header.number();
    if (format_ == 0 || format_ > kCacheVersion) {
      fail(Code::kFailedPrecondition, "the cache has format ", format_,
           ", and this release reads formats up to ", kCacheVersion, "; upgrade Headrace");
    }
    salt_ = header.number();
    WireReader footer(bytes_at(end_, kFooterBytes));
    count_ = static_cast<std::int64_t>(footer.number());
    expect(footer.number() == footer_checksum(salt_, count_, end_));
  }

  const FileVersion& version() const { return file_.version(); }

  // A file of format 1 has no manifest. Its salt is its fingerprint.
  std::optional<std::uint64_t> format1_fingerprint() const {
    return format_ == 1 ? std::optional(salt_) : std::nullopt;
  }
  void convert_with(format1::Converter converter) { converter_ = std::move(converter); }

  // It lasts until the next call.
  std::string_view manifest() {
    expect(end_ - kHeaderBytes >= kPrefixBytes);
    WireReader suffix(bytes_at(end_ - kPrefixBytes, kPrefixBytes));
    const std::uint64_t length = suffix.number();
    const std::uint64_t checksum = suffix.number();
    expect(length <= static_cast<std::uint64_t>(end_ - kHeaderBytes - kPrefixBytes));
    const std::string_view bytes =
        bytes_at(end_ - kPrefixBytes - static_cast<std::int64_t>(length), length);
    expect(checksum == record_checksum(bytes, salt_, count_));
    return bytes;
  }

  void rewind() {
    index_ = 0;
    offset_ = kHeaderBytes;
  }

  std::int64_t size() const override { return count_; }

  void read(std::int64_t index, Item& out) override {
    at_path(path_, [&] {
      for (; index_ <= index; ++index_) {
        expect(end_ - offset_ >= kPrefixBytes);
        WireReader prefix(bytes_at(offset_, kPrefixBytes));
        const std::uint64_t length = prefix.number();
        const std::uint64_t checksum = prefix.number();
        offset_ += kPrefixBytes;
        expect(length <= static_cast<std::uint64_t>(end_ - offset_));
        if (index_ == index) decode(bytes_at(offset_, length), checksum, out);
        offset_ += static_cast<std::int64_t>(length);
      }
    });
    if (converter_) (*converter_)(out);
  }

 private:
  static void expect(bool sound) {
    if (!sound)
      fail(Code::kDataLoss,
           "the cache is cut short or altered; delete it, and it will be made again");
  }

  void decode(std::string_view record, std::uint64_t checksum, Item& out) const {
    expect(checksum == record_checksum(record, salt_, index_));
    WireReader in(record);
    out = read_item(in);
  }

  // The file has them. They last until the next call.
  std::string_view bytes_at(std::int64_t offset, std::size_t count) {
    if (offset < buffered_at_ || offset - buffered_at_ + count > buffer_.size()) {
      buffer_.resize(std::max<std::size_t>(count, std::min(kBufferBytes, file_.size() - offset)));
      file_.read(offset, std::as_writable_bytes(std::span(buffer_)));
      buffered_at_ = offset;
    }
    return std::string_view(buffer_).substr(offset - buffered_at_, count);
  }

  const std::string& path_;
  File file_;
  std::int64_t end_;  // Where the footer starts.
  std::uint64_t format_ = 0;
  std::uint64_t salt_ = 0;
  std::optional<format1::Converter> converter_;
  std::int64_t count_ = 0;
  std::int64_t index_ = 0;  // Of the record at offset_.
  std::int64_t offset_ = kHeaderBytes;
  std::string buffer_;
  std::int64_t buffered_at_ = 0;
};

// The cache files that have been found current, or were written, by one dataset. Thread-safe.
class KnownFiles {
 public:
  void add(const FileVersion& version, std::uint64_t seed) {
    const Lock lock(mutex_);
    known_.emplace(version.size, version.modified, seed);
  }

  bool has(const FileVersion& version, std::uint64_t seed) {
    const Lock lock(mutex_);
    return known_.contains({version.size, version.modified, seed});
  }

 private:
  Mutex mutex_;
  std::set<std::tuple<std::int64_t, std::int64_t, std::uint64_t>> known_ ABSL_GUARDED_BY(mutex_);
};

class FileWriter final : public CacheStore::Writer {
 public:
  FileWriter(const std::string& path, std::unique_ptr<WritableFile> file,
             const CacheManifest& manifest, KnownFiles& known, Context context)
      : path_(path),
        file_(std::move(file)),
        manifest_(manifest),
        known_(known),
        context_(std::move(context)),
        salt_(position_fingerprint(*manifest.subject().written)) {
    log_->watch(*manifest.subject().written);
    buffer_.bytes() = kCacheMagic;
    buffer_.number(kCacheVersion);
    buffer_.number(salt_);
  }

  std::shared_ptr<FileLog> file_log() const override { return log_; }

  void add(const Item& item) override {
    record_.bytes().clear();
    write_item(record_, item);
    buffer_.number(record_.bytes().size());
    buffer_.number(record_checksum(record_.bytes(), salt_, count_++));
    buffer_.bytes() += record_.bytes();
    if (std::ssize(buffer_.bytes()) >= kBufferBytes) flush();
  }

  void commit() override {
    const std::string manifest = at_path(path_, [&] { return manifest_.encode(*log_, context_); });
    buffer_.bytes() += manifest;
    buffer_.number(manifest.size());
    buffer_.number(record_checksum(manifest, salt_, count_));
    const std::int64_t end = written_ + std::ssize(buffer_.bytes());
    buffer_.number(count_);
    buffer_.number(footer_checksum(salt_, count_, end));
    flush();
    at_path(path_, [&] { file_->commit(); });
    known_.add(version_of(path_), context_.resources->seed.low);
  }

 private:
  void flush() {
    at_path(path_, [&] { file_->append(buffer_.bytes()); });
    written_ += std::ssize(buffer_.bytes());
    buffer_.bytes().clear();
  }

  const std::string& path_;
  std::unique_ptr<WritableFile> file_;
  const CacheManifest& manifest_;
  KnownFiles& known_;
  Context context_;
  std::uint64_t salt_;
  std::shared_ptr<FileLog> log_ = std::make_shared<FileLog>();
  WireWriter record_;
  WireWriter buffer_;
  std::int64_t count_ = 0;
  std::int64_t written_ = 0;
};

class FileStore final : public CacheStore {
 public:
  FileStore(std::string path, CacheSubject subject)
      : path_(std::move(path)), manifest_(std::move(subject)) {}

  std::unique_ptr<Reader> reader(const NodePtr& input, const Context& context) override {
    if (is_missing_path(path_)) return nullptr;
    return at_path(path_, [&] {
      auto reader = std::make_unique<FileReader>(path_);
      if (!known_.has(reader->version(), context.resources->seed.low))
        check(*reader, *input, context);
      if (reader->format1_fingerprint()) reader->convert_with({input, context});
      return reader;
    });
  }

  std::unique_ptr<Writer> writer(const Context& context) override {
    std::unique_ptr<WritableFile> file = at_path(path_, [&] { return create_file(path_); });
    if (file == nullptr) return nullptr;
    return std::make_unique<FileWriter>(path_, std::move(file), manifest_, known_, context);
  }

 private:
  void check(FileReader& reader, const Node& input, const Context& context) {
    const CacheSubject& subject = manifest_.subject();
    const std::uint64_t seed = context.resources->seed.low;
    try {
      if (const std::optional<std::uint64_t> fingerprint = reader.format1_fingerprint()) {
        if (!format1::had_output_fingerprint(*subject.written, seed, *fingerprint))
          fail(Code::kFailedPrecondition,
               "the cache is from another pipeline: a stage, an argument, a seed or the data "
               "differs");
      } else {
        manifest_.check(reader.manifest(), context);
        if (!subject.version) CacheManifest::check_elements(reader, input, context);
        reader.rewind();
      }
    } catch (const Error& error) {
      if (error.code() != Code::kFailedPrecondition || !error.stage().empty()) throw;
      fail(error.code(), error.cause(), ". Delete it, or choose another path");
    }
    known_.add(reader.version(), seed);
  }

  const std::string path_;
  const CacheManifest manifest_;
  KnownFiles known_;
};

}  // namespace

std::unique_ptr<CacheStore> file_store(const std::filesystem::path& path, CacheSubject subject) {
  require(path.has_filename() && !is_folder(path), "cache",
          absl::StrCat("\"", path.string(), "\" is a folder; give the name of a file in it"));
  return std::make_unique<FileStore>(absolute_path(path), std::move(subject));
}

}  // namespace headrace::internal
