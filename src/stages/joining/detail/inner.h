// One of the datasets that an interleave has open.
#pragma once

#include <string>

#include "runtime/tuning/permits.h"
#include "stages/mapping/detail/user_function.h"

namespace headrace::internal {

// A cursor over `function(outer)`, which it calls at the first next(). If `outer` has failed, or
// the call does, it gives that error and ends. All but `outer` must outlive it. `permits` may be
// null.
CursorPtr open_inner(const UserFunction<Dataset>& function, Item outer, const std::string& stage,
                     Permits* permits, const Context& context);

}  // namespace headrace::internal
