#include "engine/backend/cuda/nvrtc_library.h"

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <sstream>

#include "engine/support/process.h"

namespace runnel {
namespace {

using Folders = std::vector<std::filesystem::path>;

constexpr int kCudaMajor = CUDA_VERSION / 1000;

/// The empty one leaves the search to the system's loader.
Folders toolkit_folders() {
  Folders folders{"", RUNNEL_TOOLKIT_LIBRARIES, "/usr/local/cuda/lib64"};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    for (const char* part : {"lib64", "lib"}) {
      if (const char* root = std::getenv(variable)) folders.push_back(std::filesystem::path(root) / part);
    }
  }
  return folders;
}

/// Where pip puts NVRTC for the user's Python: one folder up to CUDA 12, and another from 13 on.
Folders pip_folders() {
  constexpr double kPatienceS = 20;
  Folders folders;
  try {
    std::istringstream lines(
        run_tool({python_or(), "-c", "import sys; print(*sys.path, sep='\\n')"}, kPatienceS));
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with('/')) continue;
      folders.emplace_back(line + "/nvidia/cuda_nvrtc/lib");
      folders.emplace_back(fmt::format("{}/nvidia/cu{}/lib", line, kCudaMajor));
    }
  } catch (const SystemError&) {
    return {};  // Without Python, pip has installed nothing.
  }
  return folders;
}

void* find_nvrtc() {
  const std::string file = fmt::format("libnvrtc.so.{}", kCudaMajor);
  for (const auto list : {toolkit_folders, pip_folders}) {
    for (const std::filesystem::path& folder : list()) {
      if (void* library = dlopen((folder / file).c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    }
  }
  return nullptr;
}

/// NVRTC opens its builtins by their bare name, which finds nothing in a folder that the loader does not
/// know. It does find them once they are loaded.
void load_builtins(const NvrtcLibrary& nvrtc) {
  int major = 0;
  int minor = 0;
  Dl_info place{};
  nvrtc.nvrtcVersion(&major, &minor);
  dladdr(reinterpret_cast<void*>(nvrtc.nvrtcVersion), &place);
  const std::string file = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
  const std::filesystem::path beside = std::filesystem::path(place.dli_fname).replace_filename(file);
  if (dlopen(beside.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr &&
      dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) {
    throw SystemError(fmt::format("NVRTC lacks its builtins: {} does not load", beside.string()));
  }
}

}  // namespace

const NvrtcLibrary& NvrtcLibrary::get() {
  static void* const library = find_nvrtc();
  if (library == nullptr) {
    throw SystemError(fmt::format(
        "NVRTC {0} is not installed: neither a CUDA Toolkit nor {2}'s packages have libnvrtc.so.{0}; "
        "`pip install {1}` brings it",
        kCudaMajor,
        kCudaMajor == 12 ? "nvidia-cuda-nvrtc-cu12" : fmt::format("'nvidia-cuda-nvrtc=={}.*'", kCudaMajor),
        python_or()));
  }
  static const NvrtcLibrary nvrtc = [] {
    NvrtcLibrary found;
#define RUNNEL_NVRTC_FIND(name)                                               \
  found.name = reinterpret_cast<decltype(found.name)>(dlsym(library, #name)); \
  if (found.name == nullptr) throw SystemError("NVRTC lacks " #name);
    RUNNEL_NVRTC_FUNCTIONS(RUNNEL_NVRTC_FIND)
    load_builtins(found);
    return found;
  }();
  return nvrtc;
}

}  // namespace runnel
