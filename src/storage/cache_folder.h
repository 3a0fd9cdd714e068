// What the library keeps in the folder of set_cache_dir().
#pragma once

#include "storage/content_store.h"

namespace headrace::internal {

// Null if there is no cache folder. The store lasts as long as the process.
const ContentStore* shared_content_store();

}  // namespace headrace::internal
