#include "inspect_augmented.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/progress.hpp"
#include "data/drawing.hpp"
#include "data/feeds/annotated_feed.hpp"
#include "flags.hpp"
#include "inspect_objects.hpp"
#include "layer/registry.hpp"
#include "net_flags.hpp"
#include "output_files.hpp"

namespace lungo::tool {
namespace {

LayerSpec annotated_layer(const Params& net, Phase phase) {
  const NetState state = net_options(net, phase).state;
  for (const Params& layer : net.children("layer")) {
    if (role_of(layer) == LayerRole::kObjectDatabase && state.includes(layer))
      return {layer, phase, 0, layer.size("top")};
  }
  throw Error(net.where(), "the net has no AnnotatedData layer in this phase",
              "name a detector's training file, or choose the other `--phase`");
}

Image drawn_scene(const augment::Scene& scene, const std::vector<std::string>& class_names) {
  AnnotatedRecord record;
  for (const augment::SceneObject& each : scene.objects) {
    Object& object = record.objects.emplace_back(each.object);
    if (!object.has_outline()) continue;
    object.mask =
        Mask::from_pixels(each.pixels(scene.size()), scene.image.width, scene.image.height);
  }
  return with_objects(scene.image, record, class_names);
}

}  // namespace

void inspect_augmented(const Params& net, const std::string& database, Index count) {
  const LayerSpec layer = annotated_layer(net, chosen_phase().value_or(Phase::kTrain));
  const AnnotatedDataset dataset(annotated_source_of(layer, database));
  require_writable_folder(FLAGS_out, "the output folder");
  std::vector<std::string> files;
  Progress progress("Drawing", "samples", count);
  for (Index sample = 0; sample < count; ++sample) {
    const Index record = sample * dataset.size() / count;
    const Random random(sample);
    const augment::Scene scene = dataset.augmented({{&record, 1}, random.fork(0)}, record, random);
    files.push_back(std::filesystem::path(FLAGS_out) /
                    fmt::format("sample{:03}_of_{:06}.jpg", sample, record));
    write_drawing(files.back(), drawn_scene(scene, dataset.class_names()));
    progress.update(sample + 1);
  }
  const auto counts = count_objects(Database(dataset.path()), dataset.class_names(), files);
  if (FLAGS_json) print_json(counts);
}

}  // namespace lungo::tool
