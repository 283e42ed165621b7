// Generated source goes to the real NVRTC, whose verdict counts, and then to the C++ compiler. What stands
// for the cubin is the path of the resulting library. Libraries are kept in the build folder, under a hash of
// all that went into them.
#include <dlfcn.h>
#include <nvrtc.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "simulator/control.h"
#include "simulator/kernels/launch.h"
#include "simulator/runtime/call.h"
#include "simulator/runtime/joint.h"
#include "simulator/runtime/submit.h"

namespace tare::simulator {
namespace {

struct Program {
  std::string source, log = {}, cubin = {};
};

struct Kernel {
  void (*thread)(const void*);
  std::size_t argument_bytes;
};

struct Library {
  void* handle;
  Kernel kernel = {};
  std::shared_ptr<bool> is_loaded = std::make_shared<bool>(true);
};

template <class Function>
Function* real(const char* name) {
  static void* library = dlopen(TARE_NVRTC, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) violation("the real NVRTC did not load");
  return reinterpret_cast<Function*>(dlsym(library, name));
}
#define REAL(call) real<decltype(call)>(#call)

/// Where the real cubin of the latest program goes, for a test that reads its instructions.
const char* cubin_path() { return std::getenv("TARE_SIMULATED_CUBIN"); }

nvrtcResult compile_for_a_gpu(Program& program, int count, const char* const* options) {
  nvrtcProgram handle = nullptr;
  REAL(nvrtcCreateProgram)(&handle, program.source.c_str(), "generated.cu", 0, nullptr, nullptr);
  const nvrtcResult result = REAL(nvrtcCompileProgram)(handle, count, options);
  std::size_t size = 0;
  REAL(nvrtcGetProgramLogSize)(handle, &size);
  program.log.resize(size);
  REAL(nvrtcGetProgramLog)(handle, program.log.data());
  if (const char* path = cubin_path(); path != nullptr && result == NVRTC_SUCCESS) {
    REAL(nvrtcGetCUBINSize)(handle, &size);
    std::string cubin(size, '\0');
    REAL(nvrtcGetCUBIN)(handle, cubin.data());
    std::ofstream(path, std::ios::binary) << cubin;
  }
  REAL(nvrtcDestroyProgram)(&handle);
  return result;
}

void compile_for_the_simulator(const std::string& source, const std::filesystem::path& library) {
  std::filesystem::create_directories(library.parent_path());
  const std::string own = library.string() + "." + std::to_string(gettid());  // Tests run side by side.
  std::ofstream(own + ".cpp") << source << "TARE_EXPORT_KERNEL(tare_fused)\n";
  Dl_info simulator{};
  dladdr(reinterpret_cast<void*>(&settings), &simulator);
  const std::string command =
      TARE_COMPILE " -std=c++20 -w -ffp-contract=off -shared -fPIC -include '" TARE_GENERATED_H "' '" + own +
      ".cpp' '" + simulator.dli_fname + "' -o '" + own + "'";
  if (std::system(command.c_str()) != 0) violation("generated code did not compile as C++: " + own + ".cpp");
  std::filesystem::remove(own + ".cpp");
  std::filesystem::rename(own, library);
}

/// All that goes into a library besides its source and options.
std::string toolchain() {
  std::ostringstream all;
  all << TARE_COMPILE << TARE_GENERATED_FOLDER << std::ifstream(TARE_GENERATED_H).rdbuf()
      << std::ifstream(TARE_BUILTINS_H).rdbuf();
  return all.str();
}

Program& program_of(nvrtcProgram handle) { return *reinterpret_cast<Program*>(handle); }

}  // namespace
}  // namespace tare::simulator

using namespace tare::simulator;

const char* nvrtcGetErrorString(nvrtcResult result) { return REAL(nvrtcGetErrorString)(result); }

// Another toolchain counts as another version, so that a caller's cache does not keep stale libraries.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  static const auto hash = static_cast<int>(std::hash<std::string>()(toolchain()) % INT32_MAX);
  const nvrtcResult result = REAL(nvrtcVersion)(major, minor);
  *minor = hash;
  return result;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* prog, const char* src, const char* /*name*/, int numHeaders,
                               const char* const* /*headers*/, const char* const* /*includeNames*/) {
  if (numHeaders != 0) violation("headers of generated code are not simulated");
  *prog = reinterpret_cast<nvrtcProgram>(new Program{src});
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* prog) {
  delete &program_of(std::exchange(*prog, nullptr));
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char* const* options) {
  Program& program = program_of(prog);
  if (must_fail(__func__)) program.source += "an injected mistake";
  std::ostringstream all;
  all << program.source << toolchain();
  for (int i = 0; i < numOptions; ++i) all << options[i];
  const std::string library =
      TARE_GENERATED_FOLDER "/" + std::to_string(std::hash<std::string>()(all.str())) + ".so";
  if (!std::filesystem::exists(library) || cubin_path() != nullptr) {
    if (const nvrtcResult result = compile_for_a_gpu(program, numOptions, options); result != NVRTC_SUCCESS)
      return result;
    compile_for_the_simulator(program.source, library);
  }
  program.cubin = library;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram prog, size_t* logSizeRet) {
  *logSizeRet = program_of(prog).log.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram prog, char* log) {
  std::memcpy(log, program_of(prog).log.c_str(), program_of(prog).log.size() + 1);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t* cubinSizeRet) {
  *cubinSizeRet = program_of(prog).cubin.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char* cubin) {
  std::memcpy(cubin, program_of(prog).cubin.c_str(), program_of(prog).cubin.size() + 1);
  return NVRTC_SUCCESS;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption* /*jitOptions*/,
                                void** /*jitOptionsValues*/, unsigned numJitOptions,
                                cudaLibraryOption* /*libraryOptions*/, void** /*libraryOptionValues*/,
                                unsigned numLibraryOptions) {
  return runtime_call(__func__, [&] {
    require_whole_launches("cudaLibraryLoadData");
    if (!std::filesystem::exists(static_cast<const char*>(code))) return cudaErrorInvalidKernelImage;
    void* handle = dlopen(static_cast<const char*>(code), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) violation(dlerror());
    if (numJitOptions + numLibraryOptions > 0) violation("options for loading are not simulated");
    *library = reinterpret_cast<cudaLibrary_t>(new Library{handle});
    return cudaSuccess;
  });
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* pKernel, cudaLibrary_t library, const char* name) {
  return runtime_call(__func__, [&] {
    auto& loaded = *reinterpret_cast<Library*>(library);
    void* thread = dlsym(loaded.handle, (std::string(name) + "_thread").c_str());
    if (thread == nullptr) return cudaErrorSymbolNotFound;
    loaded.kernel = {
        reinterpret_cast<void (*)(const void*)>(thread),
        *static_cast<unsigned long*>(dlsym(loaded.handle, (std::string(name) + "_argument_bytes").c_str()))};
    *pKernel = reinterpret_cast<cudaKernel_t>(library);
    return cudaSuccess;
  });
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  return runtime_call(__func__, [&] {
    require_whole_launches("cudaLibraryUnload");
    const std::unique_ptr<Library> loaded(reinterpret_cast<Library*>(library));
    *loaded->is_loaded = false;  // The code itself stays, as libraries share inline variables.
    return cudaSuccess;
  });
}

cudaError_t cudaLaunchKernel(const void* func, dim3 gridDim, dim3 blockDim, void** args, size_t sharedMem,
                             cudaStream_t stream) {
  const auto& library = *static_cast<const Library*>(func);
  const auto* argument = static_cast<const std::byte*>(args[0]);
  const std::vector<std::byte> frozen(argument, argument + library.kernel.argument_bytes);
  return launch(__func__, {gridDim, blockDim, sharedMem, stream, nullptr, 0}, {frozen.size()},
                [frozen, thread = library.kernel.thread, is_loaded = library.is_loaded] {
                  if (!*is_loaded) violation("a kernel ran after its library was unloaded");
                  thread(frozen.data());
                });
}
