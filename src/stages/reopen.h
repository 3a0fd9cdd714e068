// Stages that reach back through maps to a source of files, and have it made another way.
#pragma once

#include <cstdint>
#include <string>

#include "headrace/dataset.h"

namespace headrace::internal {

// `dataset` with random access, if an index of its files gives that, or else as it is.
Dataset with_index(const Dataset& dataset, std::string_view stage);

// Dataset::shard with by_file, as a stage called `name`.
Dataset shard_files(const Dataset& dataset, std::string name, std::int64_t count,
                    std::int64_t index);

}  // namespace headrace::internal
