#include "libraries/nvrtc.h"

#include <nvrtc.h>

#include <map>

#include "base/fail.h"
#include "base/log.h"
#include "device/check.h"
#include "libraries/disk_cache.h"

namespace tare::cuda {

static void check(nvrtcResult result, std::string_view call) {
  if (result != NVRTC_SUCCESS) fail<DeviceError>("{} failed with {}", call, nvrtcGetErrorString(result));
}

namespace {

// Turn off FMA contraction, because it would make fused kernels round differently from the eager ops.
constexpr const char *standard = "--std=c++20", *no_contraction = "--fmad=false";

std::string cubin_of(const std::string& source, const cudaDeviceProp& gpu) {
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "generated.cu", 0, nullptr, nullptr),
        "nvrtcCreateProgram");
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);

  const std::string architecture = text("--gpu-architecture=sm_{}{}", gpu.major, gpu.minor);
  const char* const options[] = {architecture.c_str(), standard, no_contraction};
  std::size_t size = 0;
  if (const nvrtcResult result = nvrtcCompileProgram(program, std::size(options), options);
      result != NVRTC_SUCCESS) {
    check(nvrtcGetProgramLogSize(program, &size), "nvrtcGetProgramLogSize");
    std::string log(size, '\0');
    check(nvrtcGetProgramLog(program, log.data()), "nvrtcGetProgramLog");
    fail<DeviceError>(
        "nvrtcCompileProgram failed with {}; set TARE_DISABLE=fuse to run without generated kernels. {}",
        nvrtcGetErrorString(result), log.c_str());
  }
  check(nvrtcGetCUBINSize(program, &size), "nvrtcGetCUBINSize");
  std::string cubin(size, '\0');
  check(nvrtcGetCUBIN(program, cubin.data()), "nvrtcGetCUBIN");
  return cubin;
}

struct Loaded {
  explicit Loaded(Gpu& /*gpu*/) {}
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<const GeneratedKernel>> by_source;
};

}  // namespace

std::shared_ptr<const GeneratedKernel> GeneratedKernel::of(const std::string& source, const char* name,
                                                           Gpu& gpu) {
  auto& loaded = gpu.library<Loaded>();
  const std::lock_guard lock(loaded.mutex);
  if (auto known = loaded.by_source[source].lock()) return known;
  std::erase_if(loaded.by_source, [](const auto& entry) { return entry.second.expired(); });
  auto made = std::make_shared<const GeneratedKernel>(source, name, gpu);
  loaded.by_source[source] = made;
  return made;
}

GeneratedKernel::GeneratedKernel(const std::string& source, const char* name, Gpu& gpu)
    : library_(nullptr, {&gpu}) {
  const OnDevice current(gpu.index());
  const auto load = [&](const std::string& cubin) {
    cudaLibrary_t library = nullptr;
    check(cudaLibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
          "cudaLibraryLoadData");
    library_.reset(library);
    check(cudaLibraryGetKernel(&kernel_, library, name), "cudaLibraryGetKernel");
  };
  const std::string key =
      text("{}; {} {}\n{}", platform_key(gpu.properties()), standard, no_contraction, source);
  try {
    if (const auto cubin = read_cached(key)) {
      load(*cubin);
      return;
    }
  } catch (const DeviceError& error) {
    write_log(LogLevel::debug, text("compiling a cached kernel again: {}", error.what()));
  }
  const std::string cubin = cubin_of(source, gpu.properties());
  load(cubin);
  write_cached(key, cubin);
}

void GeneratedKernel::Unload::operator()(cudaLibrary_t library) const {
  gpu->stream().destroy_when_idle([&] { check(cudaLibraryUnload(library), "cudaLibraryUnload"); });
}

void GeneratedKernel::launch(dim3 blocks, dim3 threads, void* argument, void* stream) const {
  check(cudaLaunchKernel(static_cast<const void*>(kernel_), blocks, threads, &argument, 0,
                         static_cast<cudaStream_t>(stream)),
        "cudaLaunchKernel");
}

}  // namespace tare::cuda
