// What `headrace doctor` checks.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace headrace::doctor {

// What this program was built with, and what it finds here. A version is 0 if the thing is absent.
struct Facts {
  struct Gpu {
    std::string name;
    int capability;  // 90 for 9.0.
    std::size_t memory;
  };

  int runtime = 0;  // CUDA's versions are 13010 for 13.1.
  int driver = 0;   // The newest CUDA that it supports.
  int cudnn_built = 0;
  int cudnn = 0;  // 91900 for 9.19.0.
  int cudnn_runtime = 0;
  int nccl = 0;  // 22809 for 2.28.9.
  std::string cuda_error{};
  std::vector<Gpu> gpus{};
  bool hides_gpus = false;  // Whether CUDA_VISIBLE_DEVICES is set.

  int cores = 0;  // That the process may use, and that the machine has.
  int all_cores = 0;
  std::size_t memory = 0;

  bool has_trainer = false;  // Only the trainer uses cuDNN and NCCL.
};

Facts gather_facts();

// Only in a build with CUDA.
void add_cuda_facts(Facts& facts);

std::string as_table(const Facts& facts);

// What is wrong, each with its cure.
std::vector<std::string> diagnose(const Facts& facts);

}  // namespace headrace::doctor
