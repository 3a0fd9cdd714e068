#include "headrace/device.h"

#include "core/memory/accelerator.h"

namespace headrace {

int Device::index() const { return is_cpu() ? 0 : accelerator_->index(); }

std::string Device::name() const { return is_cpu() ? "cpu" : accelerator_->name(); }

}  // namespace headrace
