#include "core/file.h"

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
#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/random.h"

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

}  // namespace

FileVersion version_of(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? version_in(status) : FileVersion{};
}

std::vector<FileVersion> versions_of(const std::vector<std::string>& paths) {
  std::vector<FileVersion> versions(paths.size());
  std::ranges::transform(paths, versions.begin(), version_of);
  for (const FileVersion& version : versions) {
    const auto is_this_tick = [&] {
      const std::int64_t ahead = version.modified - file_clock();
      return ahead >= 0 && ahead < kSecond / 100;
    };
    while (is_this_tick()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return versions;
}

void check_unchanged(const FileVersion& first, const FileVersion& now) {
  if (now == first && (!first.recent || now.inode == first.inode)) return;
  fail(Code::kDataLoss, "the file was ",
       now.size < first.size ? "cut short or replaced" : "changed or replaced",
       " while in use; to read it as it is now, make the dataset again");
}

File::File(std::string path, const std::optional<FileVersion>& expected) : path_(std::move(path)) {
  struct stat status{};
  descriptor_ = open_to_read(path_, status);
  absl::Cleanup close_on_error = [this] { close(descriptor_); };
  if (!S_ISREG(status.st_mode)) fail(Code::kInvalidArgument, "this is not a regular file");
  version_ = version_in(status);
  if (expected) check_unchanged(*expected, version_);
  std::move(close_on_error).Cancel();
}

File::~File() { close(descriptor_); }

std::shared_ptr<const char> File::map() const {
  if (size() == 0) return nullptr;
  void* memory = mmap(nullptr, size(), PROT_READ, MAP_SHARED, descriptor_, 0);
  if (memory == MAP_FAILED) fail_system(errno, "cannot map the file");
  return {static_cast<const char*>(memory),
          [memory, size = size()](const char*) { munmap(memory, size); }};
}

void File::read(std::int64_t offset, std::span<std::byte> out) const {
  for (Attempts attempts("cannot read the file"); !out.empty();) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), offset);
    if (count == 0) {
      check_version();
      fail(Code::kDataLoss, "the file ends early, at byte ", offset);
    }
    if (count > 0) {
      offset += count;
      out = out.subspan(count);
    } else {
      const int error = errno;
      attempts.failed(error);
      if (error == ESTALE) reopen();
    }
  }
  check_version();  // Afterwards, since a write during the read would have spoiled it too.
}

void File::check_version() const {
  struct stat status{};
  if (fstat(descriptor_, &status) == 0) check_unchanged(version_, version_in(status));
}

// A stale NFS handle never recovers. The new one takes its number, which other threads may be
// using.
void File::reopen() const {
  const File again(path_, version_);
  if (dup3(again.descriptor_, descriptor_, O_CLOEXEC) < 0)
    fail_system(errno, "cannot reopen the file");
}

std::uint64_t hash_file(const File& file) {
  constexpr std::int64_t kPieceBytes = 1 << 20;
  std::string piece;
  std::uint64_t hash = 0;
  for (std::int64_t at = 0; at < file.size(); at += kPieceBytes) {
    piece.resize(std::min(kPieceBytes, file.size() - at));
    file.read(at, std::as_writable_bytes(std::span(piece)));
    hash = bulk_hash(piece, hash);
  }
  return hash;
}

std::uint64_t glance_at(const std::vector<std::string>& paths) {
  constexpr std::size_t kFiles = 4;
  constexpr std::int64_t kPieces = 4;
  constexpr std::int64_t kPieceBytes = 16 << 10;
  std::string piece;
  std::uint64_t hash = 0;
  for (std::size_t i = 0; i < paths.size(); i += divide_up(paths.size(), kFiles)) {
    in_file({}, paths[i], [&] {
      const File file(paths[i]);
      const std::int64_t step = std::max(kPieceBytes, divide_up(file.size(), kPieces));
      for (std::int64_t at = 0; at < file.size(); at += step) {
        piece.resize(std::min(kPieceBytes, file.size() - at));
        file.read(at, std::as_writable_bytes(std::span(piece)));
        hash = bulk_hash(piece, hash);
      }
    });
  }
  return hash;
}

}  // namespace headrace::internal
