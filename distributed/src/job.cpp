#include "job.h"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/environment.h"
#include "host/back_end_library.h"
#include "host/parallel.h"
#include "watchdog.h"

namespace tare::distributed {
namespace {

/// Returns the number of processes according to Open MPI's mpirun, MPICH's mpirun or srun. Slurm comes last,
/// because mpirun may itself be running inside a Slurm step.
std::optional<long long> processes_launched() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const auto value = environment(name)) return parse_integer(*value);
  }
  return std::nullopt;
}

bool program_has_started_mpi() {
  int has = 0;
  if (void* ask = dlsym(RTLD_DEFAULT, "MPI_Initialized")) reinterpret_cast<int (*)(int*)>(ask)(&has);
  return has != 0;
}

Transport* connect(std::chrono::duration<double> timeout) {
  const std::optional<long long> launched = processes_launched();
  if (launched ? launched == 1 : !environment("PMIX_RANK") && !program_has_started_mpi()) return nullptr;
  const std::string path = beside_this_library("libtare_mpi.so");
  if (is_missing(path)) {
    fail<ValueError>(
        "MultiWorkerMirroredStrategy: the program was launched as a job, but Tare was built without MPI "
        "({} does not exist); install MPI, as with libopenmpi-dev, and build again",
        path);
  }
  // RTLD_GLOBAL is needed because MPI's plug-ins may look up MPI's symbols.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = library != nullptr ? dlsym(library, "tare_transport") : nullptr;
  if (entry == nullptr) fail<ValueError>("MultiWorkerMirroredStrategy: MPI did not load ({})", dlerror());
  const std::jthread deadline = end_job_after(timeout, "the start of MPI");
  Transport* transport = reinterpret_cast<Transport* (*)()>(entry)();
  if (launched && transport->ranks() != launched) {
    fail<ValueError>(
        "MultiWorkerMirroredStrategy: {} processes were launched, but MPI has connected {}; use the mpirun "
        "of the MPI that Tare was built with, or srun --mpi=pmix",
        *launched, transport->ranks());
  }
  return transport;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

/// Divides the cores among the ranks that have the same CPU affinity, and returns this process's local rank.
int share_machine(Ranks& ranks) {
  const std::string host = host_name();
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof(allowed), &allowed);
  const std::string cores = host + std::string(reinterpret_cast<const char*>(&allowed), sizeof(allowed));
  share_cores_among(static_cast<int>(std::ranges::count(ranks.gather("the start of the job", cores), cores)));
  const std::vector<std::string> hosts = ranks.gather("the start of the job", host);
  return static_cast<int>(std::count(hosts.begin(), hosts.begin() + ranks.index(), host));
}

}  // namespace

Membership join_job(std::chrono::duration<double> timeout) {
  static const int local_rank = [&] {
    Transport* transport = connect(timeout);
    if (transport == nullptr || transport->ranks() == 1) return 0;
    Ranks::join(*transport);
    Ranks::of_job().set_timeout(timeout);
    return share_machine(Ranks::of_job());
  }();
  if (Ranks::of_job().are_several()) Ranks::of_job().set_timeout(timeout);
  return {Ranks::of_job(), local_rank};
}

}  // namespace tare::distributed
