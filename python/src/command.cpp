// The module lungo._command.
#include "command.hpp"

#include <nanobind/nanobind.h>

#include <cstdio>

namespace nb = nanobind;

NB_MODULE(_command, module) {
  module.def("run", [](const nb::list& arguments) {
    std::vector<std::string> words;
    for (const nb::handle argument : arguments) {
      const auto bytes = nb::cast<nb::bytes>(argument);
      words.emplace_back(bytes.c_str(), bytes.size());
    }
    const nb::gil_scoped_release released;
    const int status = lungo::tool::run_command(words);
    std::fflush(stdout);
    return status;
  });
}
