#include <algorithm>

#include "core/errors.h"
#include "core/tensors.h"
#include "stages/sources/from_tensor_slices.h"
#include "storage/file.h"
#include "storage/patterns.h"

namespace headrace {

using namespace internal;

Dataset Dataset::list_files(const Files& files, const ListFilesOptions& options) {
  std::vector<std::string> paths = in_stage("list_files", [&] { return expand(files); });
  std::ranges::sort(paths);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  const Tensor names = Tensors::as(DType::kText, paths);
  const Dataset sorted =
      slices("list_files", names, FileList(names, versions_of(paths), /*gives_paths=*/true));
  return options.shuffle ? sorted.shuffle({.seed = options.seed}) : sorted;
}

}  // namespace headrace
