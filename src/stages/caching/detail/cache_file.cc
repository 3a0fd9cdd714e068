#include <mutex>
#include <set>

#include "core/errors.h"
#include "runtime/identity/format1.h"
#include "stages/caching/detail/cache_manifest.h"
#include "stages/caching/detail/cache_store.h"
#include "stages/caching/detail/item_file.h"
#include "storage/file.h"
#include "storage/paths.h"

namespace headrace::internal {
namespace {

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
      : path_(path), file_(path, "delete it, and it will be made again") {}

  ItemFileReader& file() { return file_; }

  // A file of format 1 has no manifest. Its salt is its fingerprint.
  std::optional<std::uint64_t> format1_fingerprint() const {
    return file_.format() == 1 ? std::optional(file_.salt()) : std::nullopt;
  }
  void convert_with(format1::Converter converter) { converter_ = std::move(converter); }

  std::int64_t size() const override { return file_.size(); }

  void read(std::int64_t index, Item& out) override {
    at_path(path_, [&] { file_.read(index, out); });
    if (converter_) (*converter_)(out);
  }

 private:
  const std::string& path_;
  ItemFileReader file_;
  std::optional<format1::Converter> converter_;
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
        file_(std::move(file), position_fingerprint(*manifest.subject().written)),
        manifest_(manifest),
        known_(known),
        context_(std::move(context)) {
    log_->watch(*manifest.subject().written);
  }

  std::shared_ptr<FileLog> file_log() const override { return log_; }

  void add(const Item& item) override {
    at_path(path_, [&] { file_.add(item); });
  }

  void commit() override {
    at_path(path_, [&] { file_.commit(manifest_.encode(*log_, context_)); });
    known_.add(version_of(path_), context_.resources->seed.low);
  }

 private:
  const std::string& path_;
  ItemFileWriter file_;
  const CacheManifest& manifest_;
  KnownFiles& known_;
  Context context_;
  std::shared_ptr<FileLog> log_ = std::make_shared<FileLog>();
};

class FileStore final : public CacheStore {
 public:
  FileStore(std::string path, CacheSubject subject)
      : path_(std::move(path)), manifest_(std::move(subject)) {}

  std::unique_ptr<Reader> reader(const NodePtr& input, const Context& context) override {
    if (is_missing_path(path_)) return nullptr;
    return at_path(path_, [&] {
      auto reader = std::make_unique<FileReader>(path_);
      if (!known_.has(reader->file().version(), context.resources->seed.low))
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
        manifest_.check(reader.file().manifest(), context);
        if (!subject.version) CacheManifest::check_elements(reader, input, context);
        reader.file().rewind();
      }
    } catch (const Error& error) {
      if (error.code() != Code::kFailedPrecondition || !error.stage().empty()) throw;
      fail(error.code(), error.cause(), ". Delete it, or choose another path");
    }
    known_.add(reader.file().version(), seed);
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
