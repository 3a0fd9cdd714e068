#include "storage/patterns.h"

#include <fnmatch.h>

#include <algorithm>
#include <functional>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/errors.h"
#include "storage/atomic_file.h"
#include "storage/errand.h"
#include "storage/paths.h"
#include "storage/secrets.h"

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

using Names = std::span<const std::string>;

bool has_wildcard(std::string_view text) {
  return text.find_first_of("*?[\\") != std::string_view::npos;
}

std::vector<FolderEntry> entries_of(const std::string& folder) {
  file_system_of(folder);  // An unknown scheme is no mere absence.
  try {
    std::vector<FolderEntry> entries = list_folder(folder);
    std::erase_if(entries, [](const FolderEntry& entry) {
      return entry.name.ends_with(kIndexSuffix) || is_partial_file(entry.name);
    });
    return entries;
  } catch (const Error& error) {
    if (error.code() != Code::kNotFound) throw;
    return {};
  }
}

// Adds what `search` finds in each of `folders`. Remote ones are searched many at a time.
void search_each(const std::vector<std::string>& folders, FoundFiles& out,
                 const std::function<void(const std::string&, FoundFiles&)>& search) {
  if (folders.empty()) return;
  std::vector<FoundFiles> found(folders.size());
  visit_in_parallel(folders.size(), is_remote(folders[0]) ? calls_at_once(folders[0]) : 1,
                    [&](std::size_t i) { search(folders[i], found[i]); });
  for (FoundFiles& part : found) out.append(std::move(part));
}

void match_below(const std::string& folder, Names rest, FolderTrail trail, FoundFiles& out);

// Finds the paths that a pattern with no braces matches, a name between slashes at a time. `folder`
// is empty, or ends in a slash. One that cannot be listed or looked into is an error, since it
// would otherwise just lose its files.
void match(const std::string& folder, Names names, FoundFiles& out) {
  const std::string& name = names.front();
  const Names rest = names.subspan(1);
  if (name == "**") return match_below(folder, rest, {}, out);
  if (!has_wildcard(name)) {
    const std::string path = folder + name;
    if (!rest.empty()) return match(path + "/", rest, out);
    const FileStatus status = in_file({}, path, [&] { return file_system_of(path)->status(path); });
    if (status.kind != FileStatus::Kind::kMissing) out.add(folder, name, status.version);
    return;
  }
  std::vector<std::string> folders;
  for (const FolderEntry& entry : entries_of(folder)) {
    if (fnmatch(name.c_str(), entry.name.c_str(), FNM_PERIOD) != 0) continue;
    if (rest.empty()) out.add(folder, entry.name, entry.version);
    if (!rest.empty() && entry.is_folder) folders.push_back(folder + entry.name + "/");
  }
  search_each(folders, out,
              [&](const std::string& inner, FoundFiles& part) { match(inner, rest, part); });
}

// Matches `rest` in `folder`, and in every folder below it. With no names, every file matches.
void match_below(const std::string& folder, Names rest, FolderTrail trail, FoundFiles& out) {
  const bool takes_all = rest.empty() || rest.front().empty();
  trail.enter(folder, [&] {
    if (!takes_all) match(folder, rest, out);
    std::vector<std::string> folders;
    for (const FolderEntry& entry : entries_of(folder)) {
      if (entry.name.starts_with('.')) continue;
      if (entry.is_folder) folders.push_back(folder + entry.name + "/");
      if (!entry.is_folder && takes_all) out.add(folder, entry.name, entry.version);
    }
    search_each(folders, out, [&](const std::string& inner, FoundFiles& part) {
      match_below(inner, rest, trail, part);
    });
  });
}

// The patterns that the first braces stand for, or none if there are no braces.
std::vector<std::string> choices_in(const std::string& pattern) {
  std::vector<std::string> patterns;
  for (std::size_t close = pattern.find('}'); close != std::string::npos && patterns.empty();
       close = pattern.find('}', close + 1)) {
    const std::size_t open = pattern.rfind('{', close);
    if (open == std::string::npos) continue;
    for (const std::string& choice : alternatives(pattern.substr(open + 1, close - open - 1)))
      patterns.push_back(pattern.substr(0, open) + choice + pattern.substr(close + 1));
  }
  return patterns;
}

// The version of a remote file whose very name looks like a pattern, if there is one.
FileVersion version_of_odd_key(const std::string& pattern) {
  const bool is_odd = has_wildcard(pattern) || pattern.find('{') != std::string::npos;
  if (!is_odd || is_web_url(pattern) || !is_remote(pattern)) return {};
  try {
    return version_of(pattern);
  } catch (const Error& error) {
    // Without the right to list a bucket, a missing key is refused.
    if (error.code() == Code::kCancelled || error.code() == Code::kUnavailable) throw;
    return {};
  }
}

void add_matches(const std::string& pattern, FoundFiles& out) {
  // Asking for each remote name in turn would take long, so FoundFiles::measure() does that.
  const bool is_far = is_remote(pattern);
  if (const FileStatus status = is_far ? FileStatus{} : status_of(pattern);
      status.kind != FileStatus::Kind::kMissing) {
    return out.add({}, pattern, status.version);
  }
  const std::vector<std::string> choices = choices_in(pattern);
  for (const std::string& choice : choices) add_matches(choice, out);
  if (!choices.empty()) return;

  const std::string name = conceal(pattern);
  if (is_web_url(name) && name.find('*') != std::string::npos) {
    fail(Code::kInvalidArgument, "a web server cannot be asked what matches \"", name,
         "\"; name the files with braces, as in train-{000..127}.tar");
  }
  if (is_web_url(name) || (is_far && !has_wildcard(name))) return out.add({}, name);
  FoundFiles found;
  const std::size_t start = scheme_size(name);
  const std::vector<std::string> names = absl::StrSplit(name.substr(start), '/');
  match(name.substr(0, start), names, found);
  if (found.size() == 0 && is_far) return out.add({}, name);  // For measure() to report.
  if (found.size() == 0) fail(Code::kNotFound, "no file matches \"", pattern, "\"");
  found.sort();
  out.append(std::move(found));
}

}  // namespace

std::string as_pattern(std::string_view path) {
  std::string pattern;
  for (const char& letter : path) {
    if (has_wildcard({&letter, 1})) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

FoundFiles find_files(const Files& files) {
  if (files.patterns().empty()) fail(Code::kInvalidArgument, "the list of files is empty");
  FoundFiles found;
  for (const std::string& pattern : files.patterns()) {
    if (const FileVersion version = version_of_odd_key(pattern); version.size >= 0) {
      found.add({}, conceal(pattern), version);
    } else {
      add_matches(pattern, found);
    }
  }
  found.measure();
  return found;
}

}  // namespace headrace::internal
