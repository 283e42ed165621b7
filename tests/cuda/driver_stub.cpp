// A stub of libcuda.so.1. While planning, cuDNN loads the kernels that it compiles, and these are the only
// driver functions it needs for that. No kernel is ever run.
namespace {

int give_handle(void** handle) {
  static char object = 0;
  *handle = &object;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int cuLibraryLoadData(void** library) { return give_handle(library); }
int cuLibraryGetKernel(void** kernel) { return give_handle(kernel); }
int cuLibraryGetModule(void** module) { return give_handle(module); }
int cuKernelGetFunction(void** function) { return give_handle(function); }
int cuModuleLoadData(void** module) { return give_handle(module); }
int cuModuleLoadDataEx(void** module) { return give_handle(module); }
int cuModuleGetFunction(void** function) { return give_handle(function); }
int cuLibraryUnload() { return 0; }
int cuModuleUnload() { return 0; }
int cuKernelSetAttribute() { return 0; }
int cuFuncSetAttribute() { return 0; }
}
// NOLINTEND(readability-identifier-naming)
