// The FileSystem over an ObjectStore.
#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "core/errors.h"
#include "core/random.h"
#include "core/system/process.h"
#include "storage/cache_folder.h"
#include "storage/errand.h"
#include "storage/remote/downloads.h"
#include "storage/remote/requests.h"
#include "storage/remote/scratch_file.h"
#include "storage/secrets.h"

namespace headrace {
namespace internal {
namespace {

constexpr std::int64_t kCachedBlockBytes = 1 << 20;
constexpr std::int64_t kLargestRequest = 8 << 20;

// All that a request uses, which it shares since it may outlive its caller.
struct Connection {
  std::shared_ptr<ObjectStore> store;
  PerProcess<Downloads> downloads{};
};

using ConnectionRef = std::shared_ptr<const Connection>;

Download download(const ConnectionRef& connection, const std::string& path, ByteRange range,
                  const FileVersion& known, const std::shared_ptr<ReplyBuffer>& out) {
  const Download result =
      request([connection, url = reveal(path), range, known, out](const auto& stop) {
        return connection->downloads.get().get(*connection->store, url, range, known, *out, stop);
      });
  if (const auto& traffic = Errand::current().traffic) {
    ++traffic->requests;
    traffic->bytes += result.size;
    traffic->waiting += result.waiting;
    traffic->receiving += result.receiving;
  }
  return result;
}

class RemoteFile final : public ReadableFile {
 public:
  // `head` is the start of the file, if that has been read already.
  RemoteFile(ConnectionRef connection, std::string path, const FileVersion& version,
             std::string head = {})
      : ReadableFile(version),
        connection_(std::move(connection)),
        path_(std::move(path)),
        head_(std::move(head)) {}

  std::size_t read(std::int64_t offset, std::span<std::byte> out) const override {
    const std::int64_t size = opened_version().size;
    if (offset >= size) return 0;
    const auto copy_from = [&](const std::string& bytes, std::int64_t start) {
      return bytes.copy(reinterpret_cast<char*>(out.data()), out.size(), offset - start);
    };
    if (offset < std::ssize(head_)) return copy_from(head_, 0);
    const std::int64_t start = offset - offset % kCachedBlockBytes;
    if (const auto block = cached({start, std::min(start + kCachedBlockBytes, size)}))
      return copy_from(*block, start);
    out = out.first(std::min({std::ssize(out), size - offset, kLargestRequest}));
    fetch(offset, out);
    return out.size();
  }

 private:
  void fetch(std::int64_t offset, std::span<std::byte> out) const {
    const auto buffer = std::make_shared<ReplyBuffer>(out);
    const absl::Cleanup detach = [&] { buffer->detach(); };
    const ByteRange range{offset, offset + std::ssize(out)};
    check_unchanged(opened_version(),
                    download(connection_, path_, range, opened_version(), buffer).version);
  }

  // Nothing unless the cache folder has the block, or room for it.
  std::optional<std::string> cached(ByteRange block) const {
    const std::optional<DiskCache> cache = shared_disk_cache();
    const FileVersion& version = opened_version();
    if (!cache || version.modified == 0) return std::nullopt;
    const std::string key =
        absl::StrCat("block ", block.begin, " ", version.size, " ", version.modified, " ", path_);
    bool is_fetched = false;
    std::optional<std::string> bytes = cache->get_or_make(key, block.size(), [&] {
      is_fetched = true;
      std::string fetched(block.size(), 0);
      fetch(block.begin, std::as_writable_bytes(std::span(fetched)));
      return fetched;
    });
    const auto& traffic = Errand::current().traffic;
    if (traffic != nullptr && bytes && !is_fetched) traffic->cached_bytes += block.size();
    return bytes;
  }

  ConnectionRef connection_;
  std::string path_;
  std::string head_;
};

class Upload final : public WritableFile {
 public:
  Upload(ConnectionRef connection, std::string path)
      : connection_(std::move(connection)), path_(std::move(path)) {}

  void append(std::string_view bytes) override { file_->append(bytes); }

  void commit() override {
    run_request([connection = connection_, url = reveal(path_), file = file_](
                    const auto& /*stop*/) { connection->store->put(url, file->path()); });
  }

 private:
  ConnectionRef connection_;
  std::string path_;
  std::shared_ptr<ScratchFile> file_ = std::make_shared<ScratchFile>();
};

class RemoteFileSystem final : public FileSystem {
 public:
  explicit RemoteFileSystem(std::shared_ptr<ObjectStore> store)
      : connection_(new Connection{std::move(store)}) {}

  FileStatus status(const std::string& path) const override {
    return request([connection = connection_, url = reveal(path)](const auto& /*stop*/) {
      return connection->store->status(url);
    });
  }

  std::vector<FolderEntry> list(const std::string& folder) const override {
    return request([connection = connection_, url = reveal(folder)](const auto& /*stop*/) {
      return connection->store->list(url);
    });
  }

  // One request gives both the version and a small file's contents. But the cache folder may have
  // those, under the version.
  std::unique_ptr<ReadableFile> open(const std::string& path) const override {
    if (shared_disk_cache()) {
      const FileStatus found = status(path);
      if (found.kind == FileStatus::Kind::kMissing)
        fail(Code::kNotFound, "there is no such file; check the name");
      return reopen(path, found.version);
    }
    const auto head = std::make_shared<ReplyBuffer>();
    const Download first = download(connection_, path, {0, kCachedBlockBytes}, {}, head);
    return std::make_unique<RemoteFile>(connection_, path, first.version,
                                        head->detach().substr(0, first.size));
  }

  std::unique_ptr<ReadableFile> reopen(const std::string& path,
                                       const FileVersion& seen) const override {
    if (seen.size < 0) fail(Code::kInvalidArgument, "this is not a regular file");
    return std::make_unique<RemoteFile>(connection_, path, seen);
  }

  bool is_remote() const override { return true; }

  std::unique_ptr<WritableFile> create(const std::string& path) override {
    if (is_web_url(path)) fail(Code::kInvalidArgument, "a web server can only be read");
    return std::make_unique<Upload>(connection_, path);
  }

 private:
  ConnectionRef connection_;
};

}  // namespace
}  // namespace internal

FileVersion object_version(std::int64_t size, std::string_view tag) {
  // A listing may leave out the quotes that a header has.
  if (tag.starts_with("W/")) tag.remove_prefix(2);
  if (tag.size() >= 2 && tag.front() == '"') tag = tag.substr(1, tag.size() - 2);
  if (tag.empty()) return {size};
  return {size, static_cast<std::int64_t>(internal::stable_hash(tag) >> 2) + 1};
}

std::shared_ptr<FileSystem> remote_file_system(std::shared_ptr<ObjectStore> store) {
  internal::require(store != nullptr, "remote_file_system", "the store is null");
  return std::make_shared<internal::RemoteFileSystem>(std::move(store));
}

}  // namespace headrace
