#include "scaffold/import_darknet.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "data/class_names.hpp"
#include "data/database_writer.hpp"
#include "data/label_map.hpp"
#include "format/darknet/to_prototxt.hpp"
#include "format/prototxt.hpp"
#include "format/run_names.hpp"
#include "scaffold/run_folder.hpp"
#include "scaffold/template_file.hpp"
#include "scaffold/zoo_models.hpp"

namespace lungo::scaffold {
namespace {

std::vector<std::string> class_names_in(const std::string& path, const TemplateFile& net) {
  if (!net.has("label_map")) {
    throw Error("a classifier's net does not hold the names of its classes",
                "give `--labels` to `lungo predict` instead");
  }
  std::vector<std::string> names = read_class_names(path);
  if (static_cast<double>(names.size()) != net.number("classes")) {
    throw Error(fmt::format("`{}` has {}, and the cfg has `classes={}`", path,
                            counted(std::ssize(names), "name"), *net.value("classes")),
                "give the .names file that goes with this cfg");
  }
  names.insert(names.begin(), kBackgroundName);
  return names;
}

// A classifier's data layer takes its shape from an LMDB, and there is none yet.
std::string without_data(TemplateFile net) {
  net.declare("synthetic");
  net.set("synthetic", "true");
  net.set("batch", "1");
  return net.text();
}

}  // namespace

void import_darknet(const ImportOptions& options) {
  const std::filesystem::path folder = options.folder;
  TemplateFile net(darknet::cfg_to_prototxt(options.cfg));
  Texts texts = net.imports(required_zoo());
  texts[kNetFile] = net.text();
  require_room(folder, texts, {kImportedWeightsFile, kLabelMapFile});

  const std::unique_ptr<Backend> device = open_cpu({});
  Model model(*device);
  model.add(PrototxtReader().parse_net(without_data(net), options.cfg + " as prototxt"),
            {.state = {Phase::kTest}});
  std::optional<StoredWeights> weights;
  if (!options.weights.empty()) {
    const MatchedWeights matched = match_weights(model, {options.weights}, OnMismatch::kLeaveFresh);
    if (!matched.report.fresh.empty()) {
      throw Error(fmt::format("`{}` has no weights that fit layer `{}` of `{}`", options.weights,
                              matched.report.fresh[0], options.cfg),
                  "use the cfg that they were trained with; to fine-tune, give them to `lungo new "
                  "--weights`");
    }
    weights = loaded_layers(model, matched);
  }
  std::vector<std::string> names;
  if (!options.names.empty()) names = class_names_in(options.names, net);

  require_writable_folder(folder, "the output folder");
  if (!names.empty()) {
    texts[kLabelMapFile] = label_map_text(names);
    net.set("label_map", fmt::format("\"${{here}}/{}\"", kLabelMapFile));
  }
  if (weights) write_weights(folder / kImportedWeightsFile, *weights);
  texts[kNetFile] = net.text();
  write_texts(folder, texts);
}

}  // namespace lungo::scaffold
