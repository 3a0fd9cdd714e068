#include <algorithm>

#include "core/errors.h"
#include "core/file.h"
#include "stages/slices.h"

namespace headrace {

using namespace internal;

Dataset Dataset::list_files(const Files& files, const ListFilesOptions& options) {
  std::vector<std::string> paths = in_stage("list_files", [&] { return expand(files); });
  std::ranges::sort(paths);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  const Dataset sorted = slices("list_files", paths, paths);
  return options.shuffle ? sorted.shuffle({.seed = options.seed}) : sorted;
}

}  // namespace headrace
