// Fits a line with data-parallel gradient descent: mpirun -n 3 example_mpi_train
#include <headrace/headrace.h>
#include <mpi.h>

#include <array>
#include <cstdio>
#include <vector>

namespace hr = headrace;

int main(int argc, char** argv) {
  int threading = 0;  // Headrace has threads, which make no MPI calls.
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  std::vector<double> xs;
  std::vector<double> ys;
  for (int i = 0; i < 1003; ++i) ys.push_back(3 * xs.emplace_back(i / 500.0 - 1) + 2);

  // Every rank builds the same pipeline, with batches of the global size.
  const hr::Dataset train = hr::Dataset::from_tensor_slices(hr::Element::tuple({xs, ys}))
                                .shuffle()
                                .batch(20)
                                .for_replica()
                                .prefetch();

  double slope = 0;
  double offset = 0;
  for (int epoch = 0; epoch < 3; ++epoch) {
    int steps = 0;
    double samples = 0;
    for (const hr::Element& batch : train.iterator(epoch)) {
      const auto x = batch[0].tensor().values<double>();
      const auto y = batch[1].tensor().values<double>();
      std::array<double, 3> sums = {0, 0, static_cast<double>(x.size())};
      for (std::size_t i = 0; i < x.size(); ++i) {
        const double error = slope * x[i] + offset - y[i];
        sums[0] += error * x[i];
        sums[1] += error;
      }
      // No rank is ever missing here, as they all take the same number of steps.
      MPI_Allreduce(MPI_IN_PLACE, sums.data(), sums.size(), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
      slope -= 0.5 * sums[0] / sums[2];
      offset -= 0.5 * sums[1] / sums[2];
      samples += sums[2];
      ++steps;
    }
    if (rank == 0) std::printf("epoch %d: %d steps, %.0f samples\n", epoch, steps, samples);
  }
  if (rank == 0) std::printf("y = %.3f x + %.3f\n", slope, offset);
  MPI_Finalize();
}
