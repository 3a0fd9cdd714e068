// Ranges for NVIDIA's Nsight tools. They do nothing unless one of those started the process.
#pragma once

#include <cstdint>

namespace headrace::internal {

#ifdef HEADRACE_NVTX

bool nvtx_enabled();

// Ranges nest on a thread.
void nvtx_push(const char* name);
void nvtx_pop();

// A range that may end on another thread.
std::uint64_t nvtx_begin(const char* name);
void nvtx_end(std::uint64_t range);

#else

inline bool nvtx_enabled() { return false; }
inline void nvtx_push(const char* /*name*/) {}
inline void nvtx_pop() {}
inline std::uint64_t nvtx_begin(const char* /*name*/) { return 0; }
inline void nvtx_end(std::uint64_t /*range*/) {}

#endif

}  // namespace headrace::internal
