#include "storage/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <ctime>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "core/random.h"
#include "storage/errand.h"

namespace headrace::internal {
namespace {

constexpr std::time_t kUnusedFor = std::time_t{24} * 3600;
constexpr std::time_t kBetweenTouches = 3600;
constexpr std::time_t kBetweenSweeps = 600;
constexpr std::int64_t kChecksumBytes = sizeof(std::uint64_t);

// The start of the file "ledger", whose other bytes are only ever locked.
struct Ledger {
  std::int64_t bytes = 0;
  std::int64_t swept = 0;  // When that was last counted. 0 in a new ledger.
};

// Makes the folder on the way if need be, since the cache may be deleted at any time.
int open_to_write(const std::string& path, int flags) {
  const auto attempt = [&] { return open(path.c_str(), flags | O_CREAT | O_CLOEXEC, 0666); };
  if (const int file = attempt(); file >= 0 || errno != ENOENT) return file;
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  return attempt();
}

}  // namespace

struct DiskCache::Name {
  Name(const std::string& folder, std::string_view key)
      : hash(stable_hash(key, 1)),
        path(absl::StrFormat("%s/%02x/%016x%016x", folder, hash % 256, hash, stable_hash(key, 2))) {
  }

  std::int64_t lock() const { return static_cast<std::int64_t>(hash >> 2) + 1; }

  std::uint64_t hash;
  std::string path;
};

// A lock on one byte of the ledger, among threads and processes alike.
class DiskCache::Turn {
 public:
  Turn(const std::string& folder, std::int64_t byte)
      : file_(open_to_write(folder + "/ledger", O_RDWR)), byte_(byte) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (file_ < 0) return;
    set(F_UNLCK);  // Closing would not do, if a forked child has the descriptor too.
    close(file_);
  }

  // Returns false if there can be no lock, or its holder seems stuck.
  bool take() const {
    constexpr Seconds kPatience = 30;
    const Seconds deadline = now() + kPatience;
    for (Seconds pause = 1e-4; !set(F_WRLCK); pause = std::min(2 * pause, 0.005)) {
      if ((errno != EAGAIN && errno != EACCES) || now() > deadline) return false;
      Errand::pause(pause);
    }
    return true;
  }

  int file() const { return file_; }

 private:
  bool set(short type) const {  // NOLINT(google-runtime-int)
    struct flock range{
        .l_type = type, .l_whence = SEEK_SET, .l_start = byte_, .l_len = 1, .l_pid = 0};
    return fcntl(file_, F_OFD_SETLK, &range) == 0;
  }

  int file_;
  std::int64_t byte_;
};

DiskCache::DiskCache(std::string folder, std::int64_t max_bytes)
    : folder_(std::move(folder)), max_bytes_(max_bytes) {}

std::optional<std::string> DiskCache::get(std::string_view key) const {
  return read({folder_, key});
}

void DiskCache::put(std::string_view key, std::string_view value) const {
  get_or_make(key, std::ssize(value), [&] { return std::string(value); });
}

std::optional<std::string> DiskCache::get_or_make(std::string_view key, std::int64_t size,
                                                  const std::function<std::string()>& make) const {
  const Name name(folder_, key);
  if (std::optional<std::string> found = read(name)) return found;
  const Turn turn(folder_, name.lock());
  if (!turn.take()) return std::nullopt;
  if (std::optional<std::string> found = read(name)) return found;
  // If `make` throws, the next sweep gives the room back.
  if (!reserve(size + kChecksumBytes)) return std::nullopt;
  std::string value = make();
  write(name, value);
  return value;
}

std::optional<std::string> DiskCache::read(const Name& name) const {
  const int file = open(name.path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  const absl::Cleanup closing = [&] { close(file); };
  struct stat status{};
  if (fstat(file, &status) != 0 || status.st_size < kChecksumBytes) return std::nullopt;
  std::string value(status.st_size, 0);
  if (pread(file, value.data(), value.size(), 0) != status.st_size) return std::nullopt;
  std::uint64_t checksum = 0;
  std::memcpy(&checksum, &value[value.size() - kChecksumBytes], kChecksumBytes);
  value.resize(value.size() - kChecksumBytes);
  if (checksum != bulk_hash(value, name.hash)) return std::nullopt;
  if (std::time(nullptr) - status.st_mtime > kBetweenTouches) futimens(file, nullptr);
  return value;
}

void DiskCache::write(const Name& name, std::string_view value) const {
  const std::string partial = name.path + ".partial";  // Only the holder of the lock writes it.
  const int file = open_to_write(partial, O_WRONLY | O_TRUNC);
  if (file < 0) return;
  const std::uint64_t checksum = bulk_hash(value, name.hash);
  const bool written = ::write(file, value.data(), value.size()) == std::ssize(value) &&
                       ::write(file, &checksum, kChecksumBytes) == kChecksumBytes;
  close(file);
  if (!written || rename(partial.c_str(), name.path.c_str()) != 0) unlink(partial.c_str());
}

bool DiskCache::reserve(std::int64_t bytes) const {
  const Turn turn(folder_, 0);
  Ledger ledger;
  if (!turn.take() || pread(turn.file(), &ledger, sizeof(ledger), 0) < 0) return false;
  const auto fits = [&] {
    return ledger.bytes >= 0 && ledger.bytes <= max_bytes_ - bytes - std::int64_t{sizeof(ledger)};
  };
  const std::time_t time = std::time(nullptr);
  const bool is_fresh = ledger.swept <= time && ledger.swept > time - kBetweenSweeps;
  if (ledger.swept == 0 || (!fits() && !is_fresh)) ledger = {sweep(), time};
  const bool has_room = fits();
  if (has_room) ledger.bytes += bytes;
  return pwrite(turn.file(), &ledger, sizeof(ledger), 0) == sizeof(ledger) && has_room;
}

std::int64_t DiskCache::sweep() const {
  std::int64_t bytes = 0;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder_, error), end;
       !error && entry != end; entry.increment(error)) {
    struct stat status{};
    const char* path = entry->path().c_str();
    if (entry.depth() == 0 || lstat(path, &status) != 0) continue;
    const bool is_deleted = std::time(nullptr) - status.st_mtime > kUnusedFor && unlink(path) == 0;
    if (!is_deleted) bytes += status.st_size;
  }
  return bytes;
}

}  // namespace headrace::internal
