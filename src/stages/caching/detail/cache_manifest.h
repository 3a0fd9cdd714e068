// What a cache file says of the pipeline and the files that filled it, so that it is never stale.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/identity/fingerprint.h"
#include "stages/caching/detail/cache_store.h"

namespace headrace::internal {

// Thread-safe. Its errors leave out the cache's path.
class CacheManifest {
 public:
  explicit CacheManifest(CacheSubject subject) : subject_(std::move(subject)) {}

  const CacheSubject& subject() const { return subject_; }

  // For a pass that has just ended. It reads each file in `log` again, to hash it, and throws if
  // one has changed since it went into the pass.
  std::string encode(FileLog& log, const Context& context) const;

  // Throws, naming what differs, unless a pass that was stored with `encoded` is still current.
  void check(std::string_view encoded, const Context& context) const;

  // Makes a few elements of `input` again, and throws unless `stored` has the same.
  static void check_elements(CacheStore::Reader& stored, const Node& input, Context context);

 private:
  const Fingerprint& fingerprint() const;
  void check_functions(WireReader& in) const;
  void check_files(WireReader& in, const Relocation& relocation, const Context& context) const;

  const CacheSubject subject_;
  mutable std::once_flag fingerprinted_;
  mutable std::optional<Fingerprint> fingerprint_;
};

}  // namespace headrace::internal
