// How liblungo_runtime.so calls the few functions that it leaves to liblungo.so, since they need a
// large library. A program that links only the runtime loads the rest when it first needs one.
#pragma once

namespace lungo {

/// Throws Error, which says that it takes liblungo.so to do `purpose`, if that is not installed.
const void* find_in_full_library(const char* symbol, const char* purpose);

}  // namespace lungo

/// In the runtime, a pointer to a function that is declared here and offered there.
#define LUNGO_FULL(function, purpose)                                   \
  [] {                                                                  \
    static const auto found = *static_cast<decltype(&function) const*>( \
        ::lungo::find_in_full_library("lungo_" #function, purpose));    \
    return found;                                                       \
  }()

/// After that function's definition.
#define LUNGO_OFFER(function) extern "C" const auto lungo_##function = &function
