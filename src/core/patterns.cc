#include "core/patterns.h"

#include <dirent.h>
#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <iterator>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/errors.h"
#include "core/new_file.h"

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

// The first error in listing a folder or looking into one. glob's callbacks take no argument of
// ours.
thread_local std::pair<int, std::string> listing_failure;

int note_failure(const char* path, int error) {
  if (error == ENOENT || error == ENOTDIR) return 0;
  listing_failure = {error, path};
  return 1;
}

// glob never lists a folder for a name with no wildcard, and takes any failure to mean no such
// file.
int noting_lstat(const char* path, struct stat* status) {
  const int result = lstat(path, status);
  if (result != 0 && errno == EACCES) note_failure(path, errno);
  return result;
}

// Without an error, a folder that cannot be listed would just lose its files.
std::vector<std::string> globbed(const std::string& pattern, int flags = 0) {
  listing_failure = {};
  glob_t found{};
  const absl::Cleanup cleanup = [&] { globfree(&found); };
  found.gl_opendir = [](const char* path) -> void* { return opendir(path); };
  found.gl_readdir = [](void* folder) { return readdir(static_cast<DIR*>(folder)); };
  found.gl_closedir = [](void* folder) { closedir(static_cast<DIR*>(folder)); };
  found.gl_stat = stat;
  found.gl_lstat = noting_lstat;
  const int status =
      glob(pattern.c_str(), GLOB_NOSORT | GLOB_ALTDIRFUNC | flags, note_failure, &found);
  if (const auto& [error, path] = listing_failure; error != 0)
    fail_system(error, "cannot list " + path);
  if (status == GLOB_NOSPACE) throw std::bad_alloc();
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

std::string as_pattern(const std::string& path) {
  return absl::StrReplaceAll(path, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
}

void add_matches(const std::string& pattern, std::vector<std::string>& paths);

// Matches `rest` in `folder`, which is empty or ends in a slash, and in every folder below it.
// `parents` is what keeps a link to a folder above from being followed for ever.
void add_matches_below(const std::string& folder, const std::string& rest,
                       std::vector<std::string>& parents, std::vector<std::string>& paths) {
  const auto is_this = [&](const std::string& parent) {
    std::error_code ignored;
    return std::filesystem::equivalent(parent + ".", folder + ".", ignored);
  };
  if (std::ranges::any_of(parents, is_this)) return;
  parents.push_back(folder);
  if (!rest.empty()) add_matches(as_pattern(folder) + rest, paths);
  for (const std::string& entry : globbed(as_pattern(folder) + "*", GLOB_MARK)) {
    if (entry.ends_with('/')) {
      add_matches_below(entry, rest, parents, paths);
    } else if (rest.empty()) {
      paths.push_back(entry);
    }
  }
  parents.pop_back();
}

// `pattern` has no braces left to expand.
void add_matches(const std::string& pattern, std::vector<std::string>& paths) {
  const std::size_t stars = ("/" + pattern + "/").find("/**/");
  if (stars == std::string::npos) {
    std::ranges::move(globbed(pattern), std::back_inserter(paths));
    return;
  }
  const std::string rest = pattern.substr(std::min(stars + 3, pattern.size()));
  for (const std::string& top :
       stars == 0 ? std::vector<std::string>{""} : globbed(pattern.substr(0, stars))) {
    std::vector<std::string> parents;
    add_matches_below(top, rest, parents, paths);
  }
}

std::vector<std::string> matches(const std::string& pattern) {
  std::error_code ignored;
  if (std::filesystem::exists(pattern, ignored)) return {pattern};
  std::vector<std::string> paths;
  for (std::size_t close = pattern.find('}'); close != std::string::npos;
       close = pattern.find('}', close + 1)) {
    const std::size_t open = pattern.rfind('{', close);
    if (open == std::string::npos) continue;
    for (const std::string& choice : alternatives(pattern.substr(open + 1, close - open - 1))) {
      std::ranges::move(matches(pattern.substr(0, open) + choice + pattern.substr(close + 1)),
                        std::back_inserter(paths));
    }
    if (!paths.empty()) return paths;
  }
  add_matches(pattern, paths);
  std::erase_if(paths, NewFile::is_partial);
  if (paths.empty()) fail(Code::kNotFound, "no file matches \"", pattern, "\"");
  std::ranges::sort(paths);  // By bytes: glob's own order depends on the locale.
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

}  // namespace

std::vector<std::string> expand(const Files& files) {
  if (files.patterns().empty()) fail(Code::kInvalidArgument, "the list of files is empty");
  std::vector<std::string> paths;
  for (const std::string& pattern : files.patterns())
    std::ranges::move(matches(pattern), std::back_inserter(paths));
  return paths;
}

}  // namespace headrace::internal
