#include "stages/joining/interleave.h"

namespace headrace {

using namespace internal;

Dataset Dataset::flat_map(Function<Dataset> function) const {
  return interleaved(*this, "flat_map", std::move(function), {.cycle_length = 1});
}

}  // namespace headrace
