#include "tools/train/backend/cpu_jobs.h"

#include "core/numbers.h"

namespace headrace::train {
namespace {

struct Half {
  Half() = default;
  explicit Half(float number) : value(internal::to_float16(number)) {}
  explicit operator float() const { return internal::widen(value); }

  Float16 value;
};

// Below this, waking the threads costs more than it saves.
constexpr int kParallelCount = 1 << 14;

// Each thread has its own copy of the job, whose fields the compiler then knows to be constant.
template <typename T, typename Kind>
void run_items(Kind job) {
  const bool long_items = std::is_same_v<Kind, SumChunks> && job.count > 512;
#pragma omp parallel for simd firstprivate(job) if (parallel : long_items || \
                                                        job.count > kParallelCount)
  for (int i = 0; i < job.count; ++i) job.template run<T>(i);
}

}  // namespace

void run_on_cpu(const Job& job, bool half) {
  std::visit([&](const auto& kind) { half ? run_items<Half>(kind) : run_items<float>(kind); }, job);
}

}  // namespace headrace::train
