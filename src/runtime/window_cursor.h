// The cursor that runs a stage's Work in a Window, and adds what a checkpoint needs.
#pragma once

#include "runtime/work.h"

namespace headrace::internal {

CursorPtr open_window(std::unique_ptr<Work> work, const Schedule& schedule, InputOpener input,
                      const Context& context);

}  // namespace headrace::internal
