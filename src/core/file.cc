#include "core/file.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/errors.h"
#include "core/random.h"

namespace headrace::internal {
namespace {

constexpr std::int64_t kMaxAlternatives = 1 << 24;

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

}  // namespace

// O_NONBLOCK keeps a named pipe from hanging the open. It has no effect on a regular file.
File::File(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail_system(errno, "cannot open the file");
  absl::Cleanup on_error = [&] { close(descriptor_); };
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_system(errno, "cannot read the file");
  if (!S_ISREG(status.st_mode)) fail(Code::kInvalidArgument, "this is not a regular file");
  size_ = status.st_size;
  std::move(on_error).Cancel();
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
  while (!out.empty()) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system(errno, "cannot read the file");
    if (count == 0) fail(Code::kDataLoss, "the file ends early, at byte ", offset);
    offset += count;
    out = out.subspan(count);
  }
}

std::vector<std::string> expand(const Files& files) {
  if (files.patterns().empty()) fail(Code::kInvalidArgument, "the list of files is empty");
  std::vector<std::string> paths;
  for (const std::string& pattern : files.patterns()) {
    std::ranges::move(matches(pattern), std::back_inserter(paths));
  }
  return paths;
}

std::uint64_t fingerprint_files(const std::vector<std::string>& paths) {
  std::string_view shared = paths.empty() ? std::string_view() : paths.front();
  for (const std::string& path : paths) {
    shared = shared.substr(0, std::ranges::mismatch(shared, path).in1 - shared.begin());
  }
  const std::size_t root = shared.rfind('/') + 1;  // 0 if there is no slash.
  std::uint64_t hash = 0;
  for (const std::string& path : paths) {
    std::error_code ignored;  // A missing file is reported when it is read.
    hash = split_mix(hash, std::filesystem::file_size(path, ignored));
    hash = stable_hash(std::string_view(path).substr(root), hash);
  }
  return hash;
}

}  // namespace headrace::internal
