#include "cuda/train/kernels.h"

namespace headrace::train {
namespace {

constexpr unsigned kThreads = 256;

unsigned blocks_for(std::size_t count) {
  return static_cast<unsigned>((count + kThreads - 1) / kThreads);
}

__device__ std::size_t thread_index() { return std::size_t{blockIdx.x} * kThreads + threadIdx.x; }

__global__ void score_rows(CrossEntropy batch) {
  if (thread_index() < static_cast<std::size_t>(batch.rows)) score_row(batch, thread_index());
}

__global__ void update_weights(Update update) {
  if (thread_index() < update.count) update_weight(update, thread_index());
}

__global__ void look_up_values(Lookup batch) {
  if (thread_index() < batch.count * batch.channels) look_up(batch, thread_index());
}

__global__ void add_up_rows(Lookup batch) {
  const auto i = static_cast<int>(thread_index());
  if (i < batch.lanes * batch.channels) add_to_rows(batch, i);
}

}  // namespace

cudaError_t launch(const CrossEntropy& batch, cudaStream_t stream) {
  score_rows<<<blocks_for(batch.rows), kThreads, 0, stream>>>(batch);
  return cudaGetLastError();
}

cudaError_t launch(const Update& update, cudaStream_t stream) {
  update_weights<<<blocks_for(update.count), kThreads, 0, stream>>>(update);
  return cudaGetLastError();
}

cudaError_t launch_forward(const Lookup& batch, cudaStream_t stream) {
  look_up_values<<<blocks_for(batch.count * batch.channels), kThreads, 0, stream>>>(batch);
  return cudaGetLastError();
}

cudaError_t launch_backward(const Lookup& batch, cudaStream_t stream) {
  add_up_rows<<<blocks_for(batch.lanes * batch.channels), kThreads, 0, stream>>>(batch);
  return cudaGetLastError();
}

}  // namespace headrace::train
