// Stands in for Nsight: NVTX loads it through NVTX_INJECTION64_PATH, and it prints each range.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cstdio>

namespace {

int push(nvtxDomainHandle_t /*domain*/, const nvtxEventAttributes_t* range) {
  return std::printf("push %s\n", range->message.ascii);
}

int pop(nvtxDomainHandle_t /*domain*/) { return std::puts("pop"); }

nvtxRangeId_t start(nvtxDomainHandle_t /*domain*/, const nvtxEventAttributes_t* range) {
  return std::printf("start %s\n", range->message.ascii);
}

void end(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t /*range*/) { std::puts("end"); }

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size) == 0) return 0;
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = reinterpret_cast<NvtxFunctionPointer>(push);
  *table[NVTX_CBID_CORE2_DomainRangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
  *table[NVTX_CBID_CORE2_DomainRangeStartEx] = reinterpret_cast<NvtxFunctionPointer>(start);
  *table[NVTX_CBID_CORE2_DomainRangeEnd] = reinterpret_cast<NvtxFunctionPointer>(end);
  return 1;
}
