#include "data/feeds/transform_options.hpp"

#include <fmt/core.h>

namespace lungo {

Transform normalization_of(const LayerSpec& spec) {
  const Params params = spec.params.child("transform_param");
  return {.scale = params.get<float>("scale"),
          .mean_file = params.has("mean_file") ? params.path("mean_file") : "",
          .mean_values = params.list<float>("mean_value"),
          .deviations = params.list<float>("std_value"),
          .rgb = params.get<bool>("rgb"),
          .force_color = params.get<bool>("force_color"),
          .force_gray = params.get<bool>("force_gray"),
          .training = spec.phase == Phase::kTrain,
          .where = params.where("mean_file")};
}

Transform transform_of(const LayerSpec& spec) {
  const Params params = spec.params.child("transform_param");
  for (const char* field : {"resize_param", "noise_param", "expand_param", "affine_param",
                            "emit_constraint", "crop_h", "crop_w"}) {
    if (!params.has(field)) continue;
    throw Error(params.where(field), fmt::format("only AnnotatedData applies `{}`", field),
                "remove the field; `lungo convert --resize` stores images at one size");
  }
  Transform transform = normalization_of(spec);
  transform.mirror = params.get<bool>("mirror");
  transform.crop_size = params.get<Index>("crop_size");
  transform.photo = augment::photo_options_of(params);
  if (!transform.training) transform.photo.reset();
  return transform;
}

}  // namespace lungo
