#include "storage/patterns.h"

#include <fnmatch.h>

#include <algorithm>
#include <iterator>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/errors.h"
#include "storage/atomic_file.h"
#include "storage/paths.h"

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

// Finds the paths that a pattern with no braces matches, a name between slashes at a time. A folder
// that cannot be listed or looked into is an error, since it would otherwise just lose its files.
class Matcher {
 public:
  explicit Matcher(const std::string& pattern) {
    const std::size_t start = scheme_size(pattern);
    const std::vector<std::string> names = absl::StrSplit(pattern.substr(start), '/');
    match(pattern.substr(0, start), names);
  }

  std::vector<std::string> paths() && { return std::move(paths_); }

 private:
  using Names = std::span<const std::string>;

  // `folder` is empty, or ends in a slash.
  void match(const std::string& folder, Names names) {
    const std::string& name = names.front();
    const Names rest = names.subspan(1);
    if (name == "**") {
      FolderTrail trail;
      return match_below(folder, rest, trail);
    }
    if (name.find_first_of("*?[\\") == std::string::npos) {
      const std::string path = folder + name;
      if (!rest.empty()) return match(path + "/", rest);
      const FileStatus status =
          in_file({}, path, [&] { return file_system_of(path)->status(path); });
      if (status.kind != FileStatus::Kind::kMissing) paths_.push_back(path);
      return;
    }
    for (const FolderEntry& entry : entries_of(folder)) {
      if (fnmatch(name.c_str(), entry.name.c_str(), FNM_PERIOD) != 0) continue;
      if (rest.empty()) paths_.push_back(folder + entry.name);
      if (!rest.empty() && entry.is_folder) match(folder + entry.name + "/", rest);
    }
  }

  // Matches `rest` in `folder`, and in every folder below it. With no names, every file matches.
  void match_below(const std::string& folder, Names rest, FolderTrail& trail) {
    const bool takes_all = rest.empty() || rest.front().empty();
    trail.enter(folder, [&] {
      if (!takes_all) match(folder, rest);
      for (const FolderEntry& entry : entries_of(folder)) {
        if (entry.name.starts_with('.')) continue;
        if (entry.is_folder) match_below(folder + entry.name + "/", rest, trail);
        if (!entry.is_folder && takes_all) paths_.push_back(folder + entry.name);
      }
    });
  }

  static std::vector<FolderEntry> entries_of(const std::string& folder) {
    file_system_of(folder);  // An unknown scheme is no mere absence.
    try {
      return list_folder(folder);
    } catch (const Error& error) {
      if (error.code() != Code::kNotFound) throw;
      return {};
    }
  }

  std::vector<std::string> paths_;
};

std::vector<std::string> matches(const std::string& pattern) {
  if (!is_missing_path(pattern)) return {pattern};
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
  paths = Matcher(pattern).paths();
  std::erase_if(paths, is_partial_file);
  if (paths.empty()) fail(Code::kNotFound, "no file matches \"", pattern, "\"");
  std::ranges::sort(paths);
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
