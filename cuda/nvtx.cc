// Part of headrace::core. NVTX is only headers, and needs neither the runtime nor a driver.
#include "runtime/metrics/nvtx.h"

#include <nvtx3/nvToolsExt.h>

#include <cstdlib>

namespace headrace::internal {
namespace {

nvtxDomainHandle_t domain() {
  static const nvtxDomainHandle_t handle = nvtxDomainCreateA("Headrace");
  return handle;
}

nvtxEventAttributes_t named(const char* name) {
  nvtxEventAttributes_t range{.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  range.messageType = NVTX_MESSAGE_TYPE_ASCII;
  range.message.ascii = name;
  return range;
}

}  // namespace

bool nvtx_enabled() {
  static const bool enabled = std::getenv("NVTX_INJECTION64_PATH") != nullptr;
  return enabled;
}

void nvtx_push(const char* name) {
  if (!nvtx_enabled()) return;
  const nvtxEventAttributes_t range = named(name);
  nvtxDomainRangePushEx(domain(), &range);
}

void nvtx_pop() {
  if (nvtx_enabled()) nvtxDomainRangePop(domain());
}

std::uint64_t nvtx_begin(const char* name) {
  if (!nvtx_enabled()) return 0;
  const nvtxEventAttributes_t range = named(name);
  return nvtxDomainRangeStartEx(domain(), &range);
}

void nvtx_end(std::uint64_t range) {
  if (nvtx_enabled()) nvtxDomainRangeEnd(domain(), range);
}

}  // namespace headrace::internal
