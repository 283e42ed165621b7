// A program that starts and ends MPI itself, and uses it beside Tare.
#include <mpi.h>
#include <tare/tare.h>

#include <iostream>

using namespace tare;

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, argc > 1 ? MPI_THREAD_SINGLE : MPI_THREAD_SERIALIZED, &provided);
  const distributed::MultiWorkerMirroredStrategy strategy;
  int ours = strategy.run([](const nn::Replica& replica) { return replica.sum(ones({})).item<int>(); })[0];
  MPI_Allreduce(MPI_IN_PLACE, &ours, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (strategy.is_chief()) std::cout << ours << '\n';
  MPI_Finalize();
}
