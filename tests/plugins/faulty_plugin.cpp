// A plugin that must be refused, in the way that the variable FAULT names.
#include <cstdlib>

#include "lungo/layer.hpp"

namespace {

using namespace lungo;

class Nothing : public Layer {
 public:
  void declare(Declaration& /*declaration*/) const override {}
  void forward(const Context& /*context*/) const override {}
};

bool register_faultily() {
  const char* variable = std::getenv("FAULT");
  const std::string fault = variable != nullptr ? variable : "";
  if (fault == "version") detail::register_layer("0.0.1", {.name = "Old"}, nullptr);
  if (fault == "name") RegisterLayer<Nothing>({.name = "ReLU"});
  if (fault == "field")
    RegisterLayer<Nothing>(
        {.name = "A", .options = {"relu_param"}, .schema = "optional bool a = 1;"});
  if (fault == "syntax")
    RegisterLayer<Nothing>({.name = "A", .options = {"a_param"}, .schema = "optional bool a"});
  if (fault == "type")
    RegisterLayer<Nothing>({.name = "A", .options = {"a_param"}, .schema = "optional flot a = 1;"});
  if (fault == "none but a familiar name") {  // Lungo has a ResizeParameter of its own.
    RegisterLayer<Nothing>({.name = "Resize",
                            .options = {"resize_param"},
                            .schema = "enum Engine { MINE = 0; } optional Engine engine = 1;"});
  }
  if (fault.empty()) {
    RegisterLayer<Nothing>({.name = "Sink",
                            .outputs = {0},
                            .options = {"sink_param"},
                            .schema = "enum Way { UP = 0; DOWN = 1; } optional Way way = 1; "
                                      "optional FillerParameter filler = 2;"});
  }
  return true;
}

const bool kRegistered = register_faultily();

}  // namespace
