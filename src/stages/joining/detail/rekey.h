// Giving the copies of an element random numbers of their own.
#pragma once

#include "runtime/node.h"

namespace headrace::internal {

// The elements of `dataset`, each with a key that depends on its position there too. It keeps
// random access.
Dataset keyed_by_position(const Dataset& dataset);

}  // namespace headrace::internal
