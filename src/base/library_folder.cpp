#include "base/library_folder.hpp"

#include <dlfcn.h>

#include <fmt/core.h>
#include <filesystem>
#include "base/full_library.hpp"
#include "lungo/error.hpp"

namespace lungo {

std::string library_folder() {
  static const char kInThisLibrary = 0;
  Dl_info library{};
  if (dladdr(&kInThisLibrary, &library) == 0) return ".";
  std::error_code failure;
  const std::filesystem::path path = std::filesystem::canonical(library.dli_fname, failure);
  return failure ? "." : path.parent_path().string();
}

void* module_function(const std::string& file, const char* name) {
  void* library = dlopen((library_folder() + "/" + file).c_str(), RTLD_NOW);
  return library != nullptr ? dlsym(library, name) : nullptr;
}

const void* find_in_full_library(const char* symbol, const char* purpose) {
  if (const void* found = dlsym(RTLD_DEFAULT, symbol)) return found;
  if (const void* found = module_function("liblungo.so", symbol)) return found;
  throw Error(fmt::format("Lungo's runtime cannot {} by itself: {}", purpose, dlerror()),
              "install liblungo.so and its libraries beside liblungo_runtime.so");
}

}  // namespace lungo
