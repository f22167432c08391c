// lungo expand: a net or solver as plain prototxt.
#include <fmt/core.h>

#include "flags.hpp"
#include "format/prototxt.hpp"
#include "predict/trained_model.hpp"
#include "verb.hpp"

namespace lungo::tool {
namespace {

Params read(PrototxtReader& reader, const Arguments& arguments) {
  if (!arguments.empty() && read_description(arguments[0]))
    return open_model(arguments[0], FLAGS_set).net;
  if (!arguments.empty()) return reader.read_net_or_solver(arguments[0]);
  return FLAGS_model.empty() ? reader.read_solver(FLAGS_solver) : reader.read_net(FLAGS_model);
}

void expand(const Arguments& arguments) {
  if (arguments.size() + (FLAGS_model.empty() ? 0 : 1) + (FLAGS_solver.empty() ? 0 : 1) != 1) {
    throw UsageError("`lungo expand` takes one file");
  }
  PrototxtReader reader(FLAGS_set, FLAGS_ignore_unknown_fields);
  const Params file = read(reader, arguments);
  reader.require_settings_used();
  fmt::print("{}", to_prototxt(file));
}

const RegisterVerb kExpand({
    .name = "expand",
    .summary = "Prints a net, a solver or a model file's net as plain prototxt, which Caffe reads.",
    .synopsis = "[--set=NAME=VALUE,...] FILE",
    .example = "lungo expand --set=classes=3 models/resnet18/net.prototxt",
    .flags = {"model", "solver", "set", "plugin", "ignore_unknown_fields"},
    .max_arguments = 1,
    .run = expand,
});

}  // namespace
}  // namespace lungo::tool
