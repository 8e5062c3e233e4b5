// A libnvrtc for rehearsals. The real one does all the work, so its errors and its counts of registers are
// true. Only the cubin is another: it holds the source, which the stand-in driver then runs on the host.

#include <dlfcn.h>
#include <nvrtc.h>

#include <cstring>
#include <map>
#include <mutex>
#include <string>

#include "tests/stand_in/emulator.h"

namespace {

void* real_function(const char* name) {
  static void* const library = (dlopen(RUNNEL_REAL_BUILTINS, RTLD_NOW), dlopen(RUNNEL_REAL_NVRTC, RTLD_NOW));
  return dlsym(library, name);
}

std::string& cubin_of(nvrtcProgram program) {
  static std::mutex mutex;
  static std::map<nvrtcProgram, std::string> cubins;
  const std::scoped_lock lock(mutex);
  return cubins[program];
}

}  // namespace

#define REAL(name) reinterpret_cast<decltype(&(name))>(real_function(#name))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): nvrtc.h has its own style of names.
nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name, int count,
                               const char* const* headers, const char* const* header_names) {
  const nvrtcResult result = REAL(nvrtcCreateProgram)(program, source, name, count, headers, header_names);
  if (result == NVRTC_SUCCESS) cubin_of(*program) = std::string(runnel::testing::kEmulatedCubin) + source;
  return result;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  *size = cubin_of(program).size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  std::memcpy(cubin, cubin_of(program).c_str(), cubin_of(program).size() + 1);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcVersion(int* major, int* minor) { return REAL(nvrtcVersion)(major, minor); }
const char* nvrtcGetErrorString(nvrtcResult result) { return REAL(nvrtcGetErrorString)(result); }
nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return REAL(nvrtcGetNumSupportedArchs)(count); }
nvrtcResult nvrtcGetSupportedArchs(int* list) { return REAL(nvrtcGetSupportedArchs)(list); }
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) { return REAL(nvrtcDestroyProgram)(program); }
nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  return REAL(nvrtcCompileProgram)(program, count, options);
}
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return REAL(nvrtcGetProgramLogSize)(program, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return REAL(nvrtcGetProgramLog)(program, log);
}
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* size) {
  return REAL(nvrtcGetPTXSize)(program, size);
}
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* ptx) { return REAL(nvrtcGetPTX)(program, ptx); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
