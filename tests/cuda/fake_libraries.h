// Stand-ins for the calls of cuDNN, cuBLAS and NCCL that need a GPU. They read cuDNN's real
// descriptors, compute on the CPU in the order of fake_runtime.h, and report misuse to it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <set>

namespace headrace::testing::fake {

// The algorithms that every pass of every convolution has, fastest first. cuDNN's guess is
// kGuessed.
enum class Algorithm : std::uint8_t { kGreedy, kWinogradNonfused, kNondeterministic, kGuessed };

// The workspace that kGreedy needs, which is more than a backend starts with.
inline constexpr std::size_t kGreedyWorkspace = std::size_t{1} << 30;

struct LibraryUse {
  int timings = 0;
  std::set<Algorithm> algorithms;
  std::set<int> input_channels;  // Of convolutions.
  int persistent_batch_norms = 0;
  int plain_batch_norms = 0;
};

// What has been called since the last time.
LibraryUse take_library_use();

}  // namespace headrace::testing::fake
