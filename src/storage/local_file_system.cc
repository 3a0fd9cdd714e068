#include "storage/local_file_system.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <ctime>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/errors.h"
#include "core/random.h"
#include "storage/atomic_file.h"
#include "storage/file.h"

namespace headrace::internal {
namespace {

// Soft NFS mounts and mounted object stores report a lost request as EIO.
bool is_transient(int error) {
  constexpr int kTransient[] = {EAGAIN,   EBUSY,     ECONNABORTED, ECONNRESET, EHOSTUNREACH, EIO,
                                ENETDOWN, ENETRESET, ENETUNREACH,  ESTALE,     ETIMEDOUT};
  return std::ranges::count(kTransient, error) > 0;
}

// The failures of one system call.
class Attempts {
 public:
  explicit Attempts(const char* action) : action_(action) {}

  // Returns when the call is to be made again, and otherwise throws.
  void failed(int error) {
    constexpr int kMost = 5;
    if (error == EINTR) return;
    if (!is_transient(error)) fail_system(error, action_);
    if (++count_ == kMost) {
      fail(Code::kUnavailable, action_, " in ", kMost,
           " tries: ", std::generic_category().message(error));
    }
    std::this_thread::sleep_for(std::exchange(pause_, 4 * pause_));
  }

 private:
  const char* action_;
  int count_ = 0;
  std::chrono::milliseconds pause_{10};
};

constexpr std::int64_t kSecond = 1'000'000'000;

std::int64_t nanoseconds_in(const timespec& time) { return time.tv_sec * kSecond + time.tv_nsec; }

// The clock that files are stamped with, which ticks every few milliseconds.
std::int64_t file_clock() {
  timespec time{};
  clock_gettime(CLOCK_REALTIME_COARSE, &time);
  return nanoseconds_in(time);
}

FileVersion version_in(const struct stat& status) {
  if (!S_ISREG(status.st_mode)) return {};
  const std::int64_t modified = nanoseconds_in(status.st_mtim);
  return {status.st_size, modified, std::abs(file_clock() - modified) < 2 * kSecond, status.st_ino};
}

// O_NONBLOCK keeps a named pipe from hanging the open. It has no effect on a regular file.
int open_to_read(const std::string& path, struct stat& status) {
  for (Attempts attempts("cannot open the file");;) {
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor >= 0 && fstat(descriptor, &status) == 0) return descriptor;
    const int error = errno;
    if (descriptor >= 0) close(descriptor);
    attempts.failed(error);
  }
}

// After an error that network storage can recover from, it tries again a few times, within a second
// in all.
class LocalFile final : public ReadableFile {
 public:
  static std::unique_ptr<LocalFile> at(const std::string& path) {
    struct stat status{};
    const int descriptor = open_to_read(path, status);
    absl::Cleanup close_on_error = [&] { close(descriptor); };
    if (!S_ISREG(status.st_mode)) fail(Code::kInvalidArgument, "this is not a regular file");
    auto file = std::make_unique<LocalFile>(path, descriptor, version_in(status));
    std::move(close_on_error).Cancel();
    return file;
  }

  LocalFile(std::string path, int descriptor, const FileVersion& version)
      : ReadableFile(version), path_(std::move(path)), descriptor_(descriptor) {}
  LocalFile(const LocalFile&) = delete;
  ~LocalFile() override { close(descriptor_); }

  FileVersion version() const override {
    struct stat status{};
    return fstat(descriptor_, &status) == 0 ? version_in(status) : opened_version();
  }

  std::size_t read(std::int64_t offset, std::span<std::byte> out) const override {
    for (Attempts attempts("cannot read the file");;) {
      const ssize_t count = pread(descriptor_, out.data(), out.size(), offset);
      if (count >= 0) return count;
      const int error = errno;
      attempts.failed(error);
      if (error == ESTALE) reopen();
    }
  }

  std::shared_ptr<const char> map() const override {
    const std::size_t size = opened_version().size;
    void* memory = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor_, 0);
    if (memory == MAP_FAILED) fail_system(errno, "cannot map the file");
    return {static_cast<const char*>(memory),
            [memory, size](const char*) { munmap(memory, size); }};
  }

 private:
  // A stale NFS handle never recovers. The new one takes its number, which other threads may be
  // using.
  void reopen() const {
    const std::unique_ptr<LocalFile> again = at(path_);
    check_unchanged(opened_version(), again->opened_version());
    if (dup3(again->descriptor_, descriptor_, O_CLOEXEC) < 0)
      fail_system(errno, "cannot reopen the file");
  }

  std::string path_;
  int descriptor_;
};

// Links count as what they point to.
bool is_folder_entry(DIR* folder, const dirent& entry) {
  if (entry.d_type != DT_LNK && entry.d_type != DT_UNKNOWN) return entry.d_type == DT_DIR;
  struct stat status{};
  return fstatat(dirfd(folder), entry.d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
}

class LocalFileSystem final : public FileSystem {
 public:
  FileStatus status(const std::string& path) const override {
    using Kind = FileStatus::Kind;
    struct stat found{};
    if (stat(path.c_str(), &found) == 0) {
      if (S_ISDIR(found.st_mode))
        return {.kind = Kind::kFolder, .folder_id = split_mix(found.st_dev, found.st_ino) | 1};
      return {S_ISREG(found.st_mode) ? Kind::kFile : Kind::kOther, version_in(found)};
    }
    if (lstat(path.c_str(), &found) == 0) return {Kind::kOther};  // A link to nothing.
    if (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG) return {};
    fail_system(errno, "cannot look for the file");
  }

  std::vector<FolderEntry> list(const std::string& folder) const override {
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
    if (stream == nullptr) fail_system(errno, "cannot list the folder");
    std::vector<FolderEntry> entries;
    while (true) {
      errno = 0;
      const dirent* entry = readdir(stream.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..")
        entries.push_back({std::string(name), is_folder_entry(stream.get(), *entry)});
    }
    if (errno != 0) fail_system(errno, "cannot list the folder");
    return entries;
  }

  std::unique_ptr<ReadableFile> open(const std::string& path) const override {
    return LocalFile::at(path);
  }

  std::unique_ptr<WritableFile> create(const std::string& path) override {
    return begin_atomic_file(path);
  }
};

}  // namespace

const std::shared_ptr<FileSystem>& local_file_system() {
  // Leaked, since pipelines may outlive static destructors.
  static const auto& local = *new std::shared_ptr<FileSystem>(std::make_shared<LocalFileSystem>());
  return local;
}

void await_next_tick(const FileVersion& version) {
  const auto is_this_tick = [&] {
    const std::int64_t ahead = version.modified - file_clock();
    return ahead >= 0 && ahead < kSecond / 100;
  };
  while (is_this_tick()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace headrace::internal
