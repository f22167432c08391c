// lungo import: Darknet's files as a net and its weights.
#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "flags.hpp"
#include "image_flags.hpp"
#include "scaffold/import_darknet.hpp"
#include "verb.hpp"

namespace lungo::tool {
namespace {

void run_import(const Arguments& arguments) {
  require_flag("out");
  const bool has_weights = arguments.size() > 1;
  scaffold::import_darknet(
      {arguments[0], has_weights ? arguments[1] : "", FLAGS_labels, FLAGS_out});
  const std::string net = std::filesystem::path(FLAGS_out) / "net.prototxt";
  const std::string weights = std::filesystem::path(FLAGS_out) / "net.caffemodel";
  if (FLAGS_json) {
    return print_json(
        {{"net", net}, {"weights", has_weights ? nlohmann::ordered_json(weights) : nullptr}});
  }
  fmt::print("Wrote {}{}\n", visible(net), has_weights ? " and " + visible(weights) : "");
}

const RegisterVerb kImport(
    {.name = "import",
     .summary = "Makes a net and its weights from Darknet's files.",
     .synopsis = "--out=DIR [--labels=NAMES] CFG [WEIGHTS]",
     .example = "lungo import yolov3.cfg yolov3.weights --labels=coco.names --out=yolov3",
     .flags = {"out", "labels", "overwrite", "json"},
     .min_arguments = 1,
     .max_arguments = 2,
     .run = run_import});

}  // namespace
}  // namespace lungo::tool
