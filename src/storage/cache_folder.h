// What the library keeps in the folder of set_cache_dir().
#pragma once

#include <optional>

#include "storage/content_store.h"
#include "storage/disk_cache.h"

namespace headrace::internal {

// Null if there is no cache folder. The store lasts as long as the process.
const ContentStore* shared_content_store();

// For blocks of remote files, and indexes of records. Nothing if there is no cache folder.
std::optional<DiskCache> shared_disk_cache();

}  // namespace headrace::internal
