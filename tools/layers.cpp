#include <fmt/core.h>

#include <limits>

#include "layer/layer_reference.hpp"
#include "verb.hpp"

namespace lungo::tool {
namespace {

void run_layers(const Arguments& types) {
  fmt::print("{}", layer_reference(types));
}

const RegisterVerb kLayers({.name = "layers",
                            .summary = "Shows the layer types and their options.",
                            .synopsis = "[TYPE...]",
                            .example = "lungo layers Convolution",
                            .flags = {"plugin"},
                            .max_arguments = std::numeric_limits<int>::max(),
                            .run = run_layers});

}  // namespace
}  // namespace lungo::tool
