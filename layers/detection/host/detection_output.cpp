#include "base/log.hpp"
#include "boxes/detection_rows.hpp"
#include "layer/detection_states.hpp"
#include "layers/detection/heads.hpp"
#include "layers/detection/result_files.hpp"

namespace lungo {
namespace {

constexpr int kFirstExtra = 3;

struct Results : DetectorState {
  std::optional<ResultFiles> files;
};

// Of one class in one image.
struct Findings {
  std::vector<ScoredBox> boxes;
  float best_score = -INFINITY;
};

// The fork takes the images as a fourth bottom, to show them.
std::size_t heads_among(std::size_t inputs, const Shape& last) {
  return inputs == kFirstExtra + 1 && last.rank() == 4 ? kFirstExtra : inputs;
}

class DetectionOutput : public Layer {
 public:
  explicit DetectionOutput(const LayerSpec& spec)
      : params_(spec.params.child("detection_output_param")),
        options_(params_, "variance_encoded_in_target", kFirstExtra),
        nms_(nms_in(params_.child("nms_param"))),
        background_(params_.get<int>("background_label_id")),
        threshold_(params_.has("confidence_threshold") ? params_.get<float>("confidence_threshold")
                                                       : -INFINITY),
        clips_(params_.get<bool>("clip")) {
    nms_.most_kept = params_.get<Index>("keep_top_k");
    ResultFiles::check(params_.child("save_output_param"));
    if (params_.get<bool>("visualize")) {
      log_warning_once({"DetectionOutput opens no window, so `visualize` does nothing",
                        params_.where("visualize"),
                        {},
                        "`lungo predict --out=DIR` draws the detections"});
    }
  }

  void declare(Declaration& d) const override {
    const auto inputs = std::span(d.inputs).first(heads_among(d.inputs.size(), d.inputs.back()));
    const Heads heads = options_.fit(inputs);
    const auto limited = [](Index count, Index most) {
      return most < 0 ? count : std::min(count, most);
    };
    const Index classes = heads.classes - (background_ >= 0 && background_ < heads.classes ? 1 : 0);
    const Index each = limited(classes * limited(heads.priors, nms_.top_k), nms_.most_kept);
    d.outputs.push_back(
        {{1, 1, heads.images * std::max<Index>(each, 1), DetectionRow::kValues}, true});
    d.host_values = d.outputs[0].shape.count();
    for (const Shape& input : inputs) d.host_values += input.count();
    d.inputs_without_gradient = {0, 1, 2, 3, 4};
    d.samples_apart = !writes_files();
  }

  std::unique_ptr<State> make_state(Device& /*device*/, const Seeds& /*seeds*/) const override {
    auto state = std::make_unique<Results>();
    state->files =
        ResultFiles::open(params_.child("save_output_param"), options_.classes(), background_);
    return state;
  }

  void forward(const Context& c) const override {
    auto& state = static_cast<Results&>(*c.state);
    const HostHeads host(c.device, options_,
                         c.inputs.first(heads_among(c.inputs.size(), c.inputs.back().shape)), true,
                         true);
    const Heads& heads = host.heads();
    std::vector<Findings> findings(heads.images * heads.classes);
    for_each_on_host(c.device, std::ssize(findings), [&](Index task) {
      const auto label = static_cast<int>(task % heads.classes);
      if (label != background_) findings[task] = find(heads, task / heads.classes, label);
    });

    std::vector<std::vector<ScoredBox>> images(heads.images);
    for_each_on_host(c.device, heads.images, [&](Index image) {
      for (const Findings& some :
           std::span(findings).subspan(image * heads.classes, heads.classes)) {
        images[image].insert(images[image].end(), some.boxes.begin(), some.boxes.end());
      }
      keep_highest(images[image], nms_.most_kept);
      sort_by_label(images[image]);
    });
    const std::vector<DetectionRow> rows = detection_rows(images);
    c.shrink_output(0, {1, 1, std::ssize(rows), DetectionRow::kValues});
    write_rows(c.device, rows, c.outputs[0].data);

    for (const Findings& some : findings) {
      if (some.best_score > state.best_score.value_or(-INFINITY))
        state.best_score = some.best_score;
    }
    for (Index image = 0; state.files && image < std::min(heads.images, state.fresh); ++image) {
      state.files->add(state.first + image, images[image]);
    }
    state.first += heads.images;
  }

 private:
  bool writes_files() const {
    return !params_.child("save_output_param").get<std::string>("output_directory").empty();
  }

  Findings find(const Heads& heads, Index image, int label) const {
    Findings found;
    const float* scores = heads.scores + image * heads.priors * heads.classes + label;
    for (int prior = 0; prior < heads.priors; ++prior) {
      if (!heads.may_hold_object(image, prior)) continue;
      const float score = scores[prior * heads.classes];
      found.best_score = std::max(found.best_score, score);
      if (score > threshold_) found.boxes.push_back({score, label, prior});
    }
    keep_highest(found.boxes, nms_.top_k);
    for (ScoredBox& one : found.boxes) {
      one.box = heads.predicted_box(image, one.index, heads.slot_of(label));
      if (clips_) one.box = one.box.clipped();
    }
    found.boxes = suppress(std::move(found.boxes), nms_);
    return found;
  }

  Params params_;
  HeadOptions options_;
  Nms nms_;
  int background_;
  float threshold_;
  bool clips_;
};

const RegisterLayer<DetectionOutput> kDetectionOutput(
    {.name = "DetectionOutput",
     .summary = "SSD's detections, from offsets, probabilities and priors: rows of image, class, "
                "score and box. RefineDet adds objectness and refining offsets.",
     .inputs = {3, 5},
     .options = {"detection_output_param", "transform_param"}});

}  // namespace
}  // namespace lungo
