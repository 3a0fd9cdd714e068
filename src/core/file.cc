#include "core/file.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/random.h"

namespace headrace::internal {
namespace {

constexpr std::int64_t kMaxAlternatives = 1 << 24;
constexpr std::size_t kSampledPieces = 64;  // Few enough for slow storage.

// What the inside of braces stands for: "a,b", or "08..11". Nothing if it is neither.
std::vector<std::string> alternatives(const std::string& inside) {
  if (inside.find(',') != std::string::npos) return absl::StrSplit(inside, ',');
  const std::pair<std::string, std::string> ends = absl::StrSplit(inside, absl::MaxSplits("..", 1));
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  if (!absl::SimpleAtoi(ends.first, &first) || !absl::SimpleAtoi(ends.second, &last)) return {};
  if (last < first || last - first >= kMaxAlternatives) {
    fail(Code::kInvalidArgument, "{", inside, "} must ascend, through at most ", kMaxAlternatives,
         " numbers");
  }
  const int width = ends.first.starts_with('0') ? static_cast<int>(ends.first.size()) : 0;
  std::vector<std::string> numbers;
  for (std::int64_t number = first; number <= last; ++number) {
    numbers.push_back(absl::StrFormat("%0*d", width, number));
  }
  return numbers;
}

std::vector<std::string> matches(const std::string& pattern) {
  std::error_code ignored;
  if (std::filesystem::exists(pattern, ignored)) return {pattern};
  for (std::size_t close = pattern.find('}'); close != std::string::npos;
       close = pattern.find('}', close + 1)) {
    const std::size_t open = pattern.rfind('{', close);
    if (open == std::string::npos) continue;
    std::vector<std::string> paths;
    for (const std::string& choice : alternatives(pattern.substr(open + 1, close - open - 1))) {
      std::ranges::move(matches(pattern.substr(0, open) + choice + pattern.substr(close + 1)),
                        std::back_inserter(paths));
    }
    if (!paths.empty()) return paths;
  }
  glob_t found{};
  const absl::Cleanup cleanup = [&] { globfree(&found); };
  if (glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) != 0) {
    fail(Code::kNotFound, "no file matches \"", pattern, "\"");
  }
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::ranges::sort(paths);  // By bytes: glob's own order depends on the locale.
  return paths;
}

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

File::File(std::string path) : path_(std::move(path)) {
  struct stat status{};
  descriptor_ = open_to_read(path_, status);
  if (!S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail(Code::kInvalidArgument, "this is not a regular file");
  }
  size_ = status.st_size;
  modified_ = status.st_mtime;
}

File::~File() { close(descriptor_); }

std::shared_ptr<const char> File::map() const {
  if (size_ == 0) return nullptr;
  void* memory = mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor_, 0);
  if (memory == MAP_FAILED) fail_system(errno, "cannot map the file");
  return {static_cast<const char*>(memory),
          [memory, size = size_](const char*) { munmap(memory, size); }};
}

void File::read(std::int64_t offset, std::span<std::byte> out) const {
  for (Attempts attempts("cannot read the file"); !out.empty();) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), offset);
    if (count == 0) fail(Code::kDataLoss, "the file ends early, at byte ", offset);
    if (count > 0) {
      offset += count;
      out = out.subspan(count);
    } else {
      const int error = errno;
      attempts.failed(error);
      if (error == ESTALE) reopen();
    }
  }
}

// A stale NFS handle never recovers. The new one takes its number, which other threads may be
// using.
void File::reopen() const {
  const File again(path_);
  if (again.size_ != size_ || again.modified_ != modified_) {
    fail(Code::kDataLoss, "the file was replaced while it was being read");
  }
  if (dup3(again.descriptor_, descriptor_, O_CLOEXEC) < 0)
    fail_system(errno, "cannot reopen the file");
}

std::vector<std::string> expand(const Files& files) {
  if (files.patterns().empty()) fail(Code::kInvalidArgument, "the list of files is empty");
  std::vector<std::string> paths;
  for (const std::string& pattern : files.patterns()) {
    std::ranges::move(matches(pattern), std::back_inserter(paths));
  }
  return paths;
}

std::vector<std::int64_t> sizes_of(const std::vector<std::string>& paths) {
  std::vector<std::int64_t> sizes(paths.size());
  std::ranges::transform(paths, sizes.begin(), [](const std::string& path) {
    std::error_code ignored;
    return static_cast<std::int64_t>(std::filesystem::file_size(path, ignored));
  });
  return sizes;
}

std::uint64_t fingerprint_files(const std::vector<std::string>& paths,
                                std::span<const std::int64_t> sizes) {
  std::string_view shared = paths.empty() ? std::string_view() : paths.front();
  for (const std::string& path : paths) {
    shared = shared.substr(0, std::ranges::mismatch(shared, path).in1 - shared.begin());
  }
  const std::size_t root = shared.rfind('/') + 1;  // 0 if there is no slash.
  std::uint64_t hash = 0;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    hash = stable_hash(std::string_view(paths[i]).substr(root), split_mix(hash, sizes[i]));
  }
  return hash;
}

std::vector<std::string> sample_of(const std::vector<std::string>& paths) {
  std::vector<std::string> sample(std::min(paths.size(), kSampledPieces));
  for (std::size_t i = 0; i < sample.size(); ++i)
    sample[i] = paths[i * paths.size() / sample.size()];
  return sample;
}

std::uint64_t hash_contents(const std::vector<std::string>& sample, std::uint64_t hash) {
  constexpr std::int64_t kPieceBytes = 1 << 20;
  std::string piece;
  for (const std::string& path : sample) {
    try {
      const File file(path);
      const auto pieces = static_cast<std::int64_t>(kSampledPieces / sample.size());
      const std::int64_t step = std::max(kPieceBytes, divide_up(file.size(), pieces));
      for (std::int64_t at = 0; at < file.size(); at += step) {
        piece.resize(std::min(kPieceBytes, file.size() - at));
        file.read(at, std::as_writable_bytes(std::span(piece)));
        hash = stable_hash(piece, hash);
      }
    } catch (const Error& error) {
      // A folder or a bad file is for its reader to report. A passing fault must not change the
      // hash.
      if (error.code() == Code::kUnavailable || error.code() == Code::kResourceExhausted)
        throw located(error, {}, {path});
    }
  }
  return hash;
}

}  // namespace headrace::internal
