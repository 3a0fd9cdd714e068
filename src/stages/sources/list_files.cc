#include <utility>

#include "core/errors.h"
#include "stages/sources/from_tensor_slices.h"
#include "storage/file.h"
#include "storage/patterns.h"

namespace headrace {

using namespace internal;

Dataset Dataset::list_files(const Files& files, const ListFilesOptions& options) {
  FoundFiles found = in_stage("list_files", [&] { return find_files(files); });
  found.sort();
  const FileList list(std::exchange(found, {}));
  const Dataset sorted = slices("list_files", list.as_tensor(), list);
  return options.shuffle ? sorted.shuffle({.seed = options.seed}) : sorted;
}

}  // namespace headrace
