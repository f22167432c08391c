#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/unique_ptr.h>

#include "bindings.hpp"
#include "lungo/predictor.hpp"

namespace lungo::python {
namespace {

using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

std::unique_ptr<Predictor> open_predictor(
    const Path& model, const std::optional<Path>& weights, std::optional<int> gpu, int threads,
    std::string settings, std::optional<float> threshold, int top, std::vector<float> mean,
    std::optional<float> scale, bool rgb, std::optional<std::array<double, 2>> pixel_range,
    std::optional<float> nms, std::vector<std::string> keep, std::optional<int> max_detections,
    std::optional<std::array<int, 2>> resize) {
  const PredictorOptions options{
      gpu,         threads, std::move(settings), threshold,      top,   std::move(mean), scale, rgb,
      pixel_range, nms,     std::move(keep),     max_detections, resize};
  return weights ? std::make_unique<Predictor>(model, *weights, options)
                 : std::make_unique<Predictor>(model, options);
}

template <typename Image>
nb::list objects_in(Predictor& predictor, const Image& image) {
  Prediction prediction;
  {
    const nb::gil_scoped_release released;
    prediction = predictor.predict(image);
  }
  nb::list objects;
  for (Prediction::Object& object : prediction.objects) {
    const nb::object mask = object.mask.empty() ? nb::none()
                                                : to_numpy(std::move(object.mask),
                                                           {prediction.height, prediction.width});
    objects.append(
        nb::make_tuple(object.label, to_text(object.name), object.score, object.box, mask));
  }
  return objects;
}

nb::list objects_in_pixels(Predictor& predictor, const Bytes& array) {
  const auto side = [&](int axis) { return static_cast<int>(array.shape(axis)); };
  return objects_in(predictor,
                    Predictor::Pixels{{array.data(), array.size()}, side(1), side(0), side(2)});
}

nb::dict run(Predictor& predictor, const std::map<std::string, Floats>& arrays) {
  std::map<std::string, Predictor::Blob> blobs;
  for (const auto& [name, array] : arrays)
    blobs[name] = {shape_of(array), {array.data(), array.data() + array.size()}};
  {
    const nb::gil_scoped_release released;
    blobs = predictor.run(std::move(blobs));
  }
  nb::dict outputs;
  for (auto& [name, blob] : blobs)
    outputs[to_text(name)] = to_numpy(std::move(blob.values), blob.shape.dims());
  return outputs;
}

}  // namespace

void bind_predictor(nb::module_& module) {
  module.def("open_predictor", open_predictor, "model"_a, "weights"_a.none(), "gpu"_a.none(),
             "threads"_a, "settings"_a, "threshold"_a.none(), "top"_a, "mean"_a, "scale"_a.none(),
             "rgb"_a, "pixel_range"_a.none(), "nms"_a.none(), "keep"_a, "max_detections"_a.none(),
             "resize"_a.none(), WithoutGil());
  nb::class_<Predictor>(module, "Predictor")
      .def("predict_file",
           [](Predictor& self, const Path& path) { return objects_in(self, path.string()); })
      .def("predict_pixels", objects_in_pixels)
      .def("run", run);
}

}  // namespace lungo::python
