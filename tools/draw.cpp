// lungo draw: a net for Graphviz.
#include <fmt/core.h>

#include "net_flags.hpp"
#include "report/net_drawing.hpp"

DEFINE_int32(depth, 0, "How many levels of blocks and repeats to open");

namespace lungo::tool {
namespace {

void run_draw(const Arguments& /*arguments*/) {
  require_flag("model");
  if (FLAGS_depth < 0) throw UsageError("`--depth` must be 0 or more");
  const Phase phase = chosen_phase().value_or(Phase::kTest);
  const Params net = read_model();
  fmt::print("{}", report::dot_of(net, net_options(net, phase), FLAGS_depth));
}

const RegisterVerb kDraw(
    {.name = "draw",
     .summary = "Prints a net for Graphviz, with its shapes and with each block as one box.",
     .synopsis = "--model=FILE [--phase=TRAIN] [--depth=N]",
     .example = "lungo draw --model=run/net.prototxt | dot -Tsvg > net.svg",
     .flags = {"model", "phase", "depth", "set", "plugin", "ignore_unknown_fields", "stage",
               "level"},
     .run = run_draw});

}  // namespace
}  // namespace lungo::tool
