// lungo import: a YOLO checkpoint or Darknet's files, as a net and its weights.
#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "flags.hpp"
#include "format/pytorch/checkpoint.hpp"
#include "image_flags.hpp"
#include "scaffold/checkpoint_model.hpp"
#include "scaffold/import_darknet.hpp"
#include "verb.hpp"

namespace lungo::tool {
namespace {

void run_import(const Arguments& arguments) {
  require_flag("out");
  pytorch::refuse_missing_checkpoint(arguments[0]);
  const bool is_checkpoint = pytorch::is_checkpoint(arguments[0]);
  const bool has_weights = is_checkpoint || arguments.size() > 1;
  if (!is_checkpoint) {
    scaffold::import_darknet(
        {arguments[0], has_weights ? arguments[1] : "", FLAGS_labels, FLAGS_out});
  } else if (arguments.size() > 1) {
    throw UsageError("a checkpoint holds its own weights", "give no file after it");
  } else {
    scaffold::import_checkpoint(arguments[0], FLAGS_labels, FLAGS_out);
  }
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
     .summary = "Makes a net and its weights from a YOLO checkpoint or from Darknet's files.",
     .synopsis = "--out=DIR [--labels=NAMES] CHECKPOINT | CFG [WEIGHTS]",
     .example = "lungo import yolo11n.pt --out=imported",
     .flags = {"out", "labels", "overwrite", "json"},
     .min_arguments = 1,
     .max_arguments = 2,
     .run = run_import});

}  // namespace
}  // namespace lungo::tool
