// When preloaded, this makes a machine look as if only pip could have installed NVRTC: outside pip's folders,
// its files are found only once they are loaded.

#include <dlfcn.h>

#include <cstring>

extern "C" void* dlopen(const char* file, int mode) noexcept {
  static const auto real = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"));
  const bool is_hidden = file != nullptr && std::strstr(file, "libnvrtc") != nullptr &&
                         std::strstr(file, "/site-packages/") == nullptr;
  return real(file, is_hidden ? mode | RTLD_NOLOAD : mode);
}
