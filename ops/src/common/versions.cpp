#include "common/versions.h"

#include <oneapi/dnnl/dnnl.h>

#include "base/fail.h"
#include "common/instruction_set.h"

namespace tare {

std::vector<Version> library_versions() {
  const dnnl_version_t& dnnl = *dnnl_version();
  return {{"Tare", TARE_VERSION},
          {"oneDNN", text("{}.{}.{}", dnnl.major, dnnl.minor, dnnl.patch)},
          {"Eigen", TARE_EIGEN_VERSION},
          {"Highway", text("{}, for {}", TARE_HIGHWAY_VERSION, name_of(instruction_set()))}};
}

}  // namespace tare
