#include "tools/train/data/splits.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/errors.h"
#include "storage/paths.h"

namespace headrace::train {

namespace fs = std::filesystem;
using internal::fail;

// The fifth is chosen by a shuffle that is the same in every epoch, so that it never leaks.
Splits split(const Dataset& train, const std::optional<Dataset>& test) {
  if (test) return {train.shuffle(), *test, false};
  const std::int64_t fifth = train.cardinality() / 5;
  if (fifth == 0) {
    fail(Code::kInvalidArgument, "there are only ", train.cardinality(),
         " examples, and holding out a fifth takes at least 5");
  }
  const Dataset mixed = train.shuffle({.reshuffle_each_iteration = false});
  return {mixed.skip(fifth).shuffle(), mixed.take(fifth), true};
}

std::string lower_name(const fs::path& path) {
  return absl::AsciiStrToLower(path.filename().string());
}

std::vector<fs::path> list(const fs::path& directory) {
  std::vector<fs::path> paths;
  for (const FolderEntry& entry : internal::list_folder(directory)) {
    if (!entry.name.starts_with('.')) paths.push_back(directory / entry.name);
  }
  return paths;
}

std::optional<fs::path> find_split(const std::vector<fs::path>& paths, const char* prefix) {
  std::vector<fs::path> found;
  for (const fs::path& path : paths) {
    const std::vector<std::string> words =
        absl::StrSplit(lower_name(path), absl::ByAnyChar("_-. "));
    const auto matches = [&](const std::string& word) { return word.starts_with(prefix); };
    if (std::ranges::any_of(words, matches)) found.push_back(path);
  }
  if (found.size() > 1) {
    fail(Code::kInvalidArgument, "both ", found[0].string(), " and ", found[1].string(),
         " could be meant; keep one of them in the folder");
  }
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

}  // namespace headrace::train
