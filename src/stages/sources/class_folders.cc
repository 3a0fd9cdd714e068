#include "headrace/class_folders.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "core/errors.h"
#include "stages/sources/from_tensor_slices.h"
#include "storage/errand.h"
#include "storage/file.h"
#include "storage/secrets.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;
using namespace internal;

// The entries of `directory` that are not hidden, in order. __MACOSX is what unzipping leaves.
std::vector<FolderEntry> visible_entries(const fs::path& directory) {
  std::vector<FolderEntry> entries = list_folder(directory);
  std::erase_if(entries, [](const FolderEntry& entry) {
    return entry.name.starts_with('.') || entry.name == "__MACOSX";
  });
  return entries;
}

bool is_of(const FileKind& kind, const std::string& name) {
  const std::string extension = name.substr(std::min(name.rfind('.'), name.size()));
  return std::ranges::count(kind.extensions, absl::AsciiStrToLower(extension)) > 0;
}

void collect_files(const fs::path& directory, const FileKind& kind, FolderTrail& trail,
                   FoundFiles& files) {
  trail.enter(directory, [&] {
    const std::string folder = directory / "";
    for (const FolderEntry& entry : visible_entries(directory)) {
      if (entry.is_folder) collect_files(directory / entry.name, kind, trail, files);
      if (!entry.is_folder && is_of(kind, entry.name)) files.add(folder, entry.name, entry.version);
    }
  });
}

using ClassNames = std::vector<std::string>;

ClassNames folders_in(const fs::path& directory) {
  ClassNames names;
  for (const FolderEntry& entry : visible_entries(directory)) {
    if (entry.is_folder) names.push_back(entry.name);
  }
  return names;
}

bool has(const ClassNames& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

bool mentions(const fs::path& path, std::initializer_list<const char*> words) {
  const std::string name = absl::AsciiStrToLower(path.filename().string());
  return std::ranges::any_of(words,
                             [&](const char* word) { return absl::StrContains(name, word); });
}

// A folder's name in lower case, with "*" for any word that says which part of the data it holds.
std::string name_without_part(const fs::path& path) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(path.filename().string()), {{"training", "*"},
                                                                               {"train", "*"},
                                                                               {"validation", "*"},
                                                                               {"valid", "*"},
                                                                               {"val", "*"},
                                                                               {"testing", "*"},
                                                                               {"test", "*"},
                                                                               {"dev", "*"},
                                                                               {"holdout", "*"},
                                                                               {"heldout", "*"}});
}

bool is_for_judging(const fs::path& path) {
  return !mentions(path, {"train"}) && mentions(path, {"val", "test", "dev", "holdout", "heldout"});
}

std::vector<fs::path> training_folders_beside(const fs::path& own) {
  std::vector<fs::path> found;
  if (!is_for_judging(own)) return found;
  try {
    for (const std::string& name : folders_in(own.parent_path())) {
      if (mentions(name, {"train"})) found.push_back(own.parent_path() / name);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // What may not be listed has no say.
  }
  return found;
}

// The folder that a model was trained on, if `directory` is one to judge it by, and they have a
// class in common. It is "train" for "val", "train/images" for "val/images", and "train/train" for
// "val/val". Of several, it is the one with the shortest name.
std::optional<fs::path> training_folder(const fs::path& directory) {
  const fs::path whole = fs::path(absolute_path(directory)) / "";
  const fs::path own =
      (scheme_size(whole.native()) > 0 ? whole : whole.lexically_normal()).parent_path();
  const fs::path outer = own.parent_path();
  std::vector<fs::path> candidates = training_folders_beside(own);
  for (const fs::path& other : training_folders_beside(outer)) {
    if (name_without_part(other) == name_without_part(outer))
      candidates.push_back(other / (own.filename() == outer.filename() ? other : own).filename());
  }
  const ClassNames classes = folders_in(directory);
  std::erase_if(candidates, [&](const fs::path& path) {
    return std::ranges::none_of(classes,
                                [&](const std::string& name) { return is_folder(path / name); });
  });
  if (candidates.empty()) return std::nullopt;
  return std::ranges::min(candidates, {},
                          [](const fs::path& one) { return std::pair(one.native().size(), one); });
}

// A class may be absent, unless a folder that nothing names suggests that it is misspelt.
void check_absent(const fs::path& directory, const ClassNames& classes, const std::string& absent) {
  const std::optional<fs::path> training = training_folder(directory);
  if (training && has(folders_in(*training), absent)) return;
  for (const std::string& name : folders_in(directory)) {
    if (has(classes, name)) continue;
    fail(Code::kNotFound, "there is no folder ", (directory / absent).string(),
         ", though there is \"", name,
         "\"; correct the name or, if the class has no files, make an empty folder");
  }
}

}  // namespace

std::vector<std::string> folder_classes(const fs::path& directory, const FileKind& kind) {
  return in_stage(kind.field + "::folder", [&] {
    ClassNames names = folders_in(directory);
    if (names.empty()) {
      fail(Code::kNotFound, directory.string(), " has no class folders; expected ", kind.plural,
           " in folders such as ", (directory / "cats").string());
    }
    const std::optional<fs::path> training = training_folder(directory);
    if (!training) return names;
    ClassNames trained = folders_in(*training);
    if (std::ranges::includes(trained, names)) return trained;
    if (std::ranges::mismatch(trained, names).in1 == trained.end()) return names;
    fail(Code::kFailedPrecondition, directory.string(), " has the class \"",
         *std::ranges::find_if(names, [&](const std::string& name) { return !has(trained, name); }),
         "\", which ", training->string(),
         " lacks, so their labels would disagree; give both the same classes");
  });
}

Dataset class_folders(const fs::path& directory, const FileKind& kind, const ClassNames& given) {
  return in_stage(kind.field + "::folder", [&] {
    const fs::path root = conceal(directory);
    const ClassNames classes = given.empty() ? folder_classes(root, kind) : given;
    std::set<std::string_view> seen;
    for (const std::string& name : classes) {
      if (!seen.insert(name).second)
        fail(Code::kInvalidArgument, "the class \"", name, "\" is named twice");
    }
    std::vector<FoundFiles> by_class(classes.size());
    visit_in_parallel(classes.size(), calls_at_once(root), [&](std::size_t label) {
      const fs::path own = root / classes[label];
      if (is_missing_path(own)) return check_absent(root, classes, classes[label]);
      FolderTrail trail;
      trail.enter(root, [&] { collect_files(own, kind, trail, by_class[label]); });
      if (by_class[label].size() == 0 && given.empty()) {
        fail(Code::kNotFound, "the class folder ", own.string(), " holds no ", kind.plural,
             ", and would shift the labels; remove it, or list the classes");
      }
    });
    FoundFiles files;
    std::vector<std::int64_t> labels;
    for (std::int64_t label = 0; label < std::ssize(classes); ++label) {
      files.append(std::move(by_class[label]));
      labels.resize(files.size(), label);
    }
    if (labels.empty())
      fail(Code::kNotFound, "the class folders of ", root.string(), " hold no ", kind.plural);
    files.measure();
    const FileList list(std::exchange(files, {}));
    return slices(kind.field + "::folder",
                  Element::dict({{kind.field, list.as_tensor()}, {"label", std::move(labels)}}),
                  list);
  });
}

}  // namespace headrace
