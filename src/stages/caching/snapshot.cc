#include "absl/strings/str_format.h"
#include "runtime/identity/fingerprint.h"
#include "stages/caching/detail/cache_store.h"

namespace headrace {

using namespace internal;

Dataset internal::snapshotted(const Dataset& input, const std::filesystem::path& folder,
                              const CacheOptions& options, std::vector<FunctionDigest> functions) {
  require(!folder.empty(), "snapshot", "the folder's name is empty");
  WireWriter pipeline;
  Fingerprint(*Node::of(input), Fingerprint::Of::kOutput).write(pipeline);
  pipeline.string(options.version.value_or(""));
  for (const FunctionDigest& function : functions) pipeline.string(function.digest);
  in_file("snapshot", folder, [&] { make_folder(folder); });
  const std::string name = absl::StrFormat("%016x.cache", stable_hash(pipeline.bytes()));
  return cached(input, folder / name, options, std::move(functions));
}

Dataset Dataset::snapshot(const std::filesystem::path& folder, const CacheOptions& options) const {
  return snapshotted(*this, folder, options, {});
}

}  // namespace headrace
