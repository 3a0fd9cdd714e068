#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "core/errors.h"
#include "core/file.h"
#include "headrace/image.h"
#include "stages/slices.h"

namespace headrace::image {
namespace {

namespace fs = std::filesystem;
using namespace internal;

// The entries of `directory` that are not hidden, in order. __MACOSX is what unzipping leaves.
std::vector<fs::directory_entry> list(const fs::path& directory) {
  std::vector<fs::directory_entry> entries;
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
      const std::string name = entry.path().filename();
      if (!name.starts_with('.') && name != "__MACOSX") entries.push_back(entry);
    }
  } catch (const fs::filesystem_error& error) {
    fail_system(error.code().value(), "cannot list " + directory.string());
  }
  std::ranges::sort(entries, {},
                    [](const auto& entry) -> const auto& { return entry.path().native(); });
  return entries;
}

bool is_directory(const fs::directory_entry& entry) {
  std::error_code ignored;
  return entry.is_directory(ignored);
}

bool is_image(const fs::path& path) {
  constexpr std::string_view kExtensions[] = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp"};
  return std::ranges::count(kExtensions, absl::AsciiStrToLower(path.extension().string())) > 0;
}

// `parents` is what keeps a link to a folder above from being followed for ever.
void collect(const fs::path& directory, std::vector<fs::path>& parents,
             std::vector<std::string>& paths) {
  std::error_code ignored;
  const auto same = [&](const fs::path& parent) {
    return fs::equivalent(parent, directory, ignored);
  };
  if (std::ranges::any_of(parents, same)) return;
  parents.push_back(directory);
  for (const fs::directory_entry& entry : list(directory)) {
    if (is_directory(entry)) {
      collect(entry.path(), parents, paths);
    } else if (is_image(entry.path())) {
      paths.push_back(entry.path());
    }
  }
  parents.pop_back();
}

}  // namespace

std::vector<std::string> class_names(const fs::path& directory) {
  return in_stage("image::folder", [&] {
    std::vector<std::string> names;
    for (const fs::directory_entry& entry : list(directory)) {
      if (is_directory(entry)) names.push_back(entry.path().filename());
    }
    if (names.empty()) {
      fail(Code::kNotFound, directory.string(), " has no class folders; expected images such as ",
           (directory / "cats" / "1.jpg").string());
    }
    return names;
  });
}

Dataset folder(const fs::path& directory, const FolderOptions& options) {
  return in_stage("image::folder", [&] {
    const std::vector<std::string> classes =
        options.classes.empty() ? class_names(directory) : options.classes;
    std::vector<std::string> paths;
    std::vector<std::int64_t> labels;
    std::vector<fs::path> parents = {directory};
    std::set<std::string_view> seen;
    for (std::int64_t label = 0; label < std::ssize(classes); ++label) {
      if (!seen.insert(classes[label]).second)
        fail(Code::kInvalidArgument, "the class \"", classes[label], "\" is named twice");
      collect(directory / classes[label], parents, paths);
      if (labels.size() == paths.size() && options.classes.empty()) {
        fail(Code::kNotFound, "the class folder ", (directory / classes[label]).string(),
             " holds no images (JPEG, PNG or WebP), and would shift the labels; remove it, or list "
             "the classes");
      }
      labels.resize(paths.size(), label);
    }
    if (paths.empty())
      fail(Code::kNotFound, "the class folders of ", directory.string(), " hold no images");
    return slices("image::folder", Element::dict({{"image", paths}, {"label", std::move(labels)}}),
                  paths);
  });
}

}  // namespace headrace::image
