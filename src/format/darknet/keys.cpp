#include "format/darknet/keys.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "base/number.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"

namespace lungo::darknet {
namespace {

enum class Fate {
  kRead,      // The code that translates its section honours it, or says why not.
  kInert,     // It changes no result in Darknet either.
  kSolver,    // Lungo's solver has its like.
  kAugment,   // How training varies images.
  kTraining,  // Anything else that only training feels.
  kTracking,  // Darknet's tracking of objects in video.
  kRefused,
};

// `key=value` marks the value at which a key does nothing.
struct KeyList {
  Fate fate;
  std::string keys;
};
using KeyLists = std::vector<KeyList>;

KeyLists operator+(KeyLists a, const KeyLists& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

KeyLists keys_of_net() {
  return {
      {Fate::kRead,
       "width height channels inputs letter_box flip mosaic hue saturation exposure resize_step"},
      {Fate::kInert,
       "use_cuda_graph optimized_memory workspace_size_limit_MB show_receptive_field "
       "max_chart_loss seen max_epochs"},
      {Fate::kSolver,
       "batch subdivisions max_batches learning_rate learning_rate_min momentum decay policy "
       "burn_in=0 power step scale steps scales gamma sgdr_cycle sgdr_mult adam=0 B1 B2 eps "
       "ema_alpha=0 loss_scale=1"},
      {Fate::kAugment,
       "angle=0 aspect=1 min_crop max_crop blur=0 gaussian_noise=0 mixup=0 cutmix=0 "
       "mosaic_bound=0 attention=0 adversarial_lr=0"},
      {Fate::kTraining,
       "label_smooth_eps=0 time_steps=1 track=0 augment_speed sequential_subdivisions "
       "seq_scales try_fix_nan=0 dynamic_minibatch=0 weights_reject_freq=0 equidistant_point=0 "
       "badlabels_rejection_percentage=0 num_sigmas_reject_badlabels=0 contrastive=0 "
       "contrastive_jit_flip=0 contrastive_color=0 unsupervised=0"}};
}

const std::map<std::string, KeyLists>& keys_by_section() {
  static const std::map<std::string, KeyLists> kSections = [] {
    const KeyLists head = {{Fate::kRead, "classes num anchors random"},
                           {Fate::kAugment, "jitter=0 resize=1"},
                           {Fate::kTraining, "max map"}};
    // `beta1` is what published cfgs still call `beta_nms`. Darknet does not read it.
    const KeyLists anchored =
        head +
        KeyLists{
            {Fate::kRead,
             "mask scale_x_y nms_kind beta_nms ignore_thresh iou_thresh iou_loss iou_normalizer "
             "obj_normalizer delta_normalizer label_smooth_eps objectness_smooth max_delta"},
            {Fate::kInert, "beta1"},
            {Fate::kTraining,
             "cls_normalizer=1 uc_normalizer=1 counters_per_class truth_thresh=1 "
             "iou_thresh_kind=iou"},
            {Fate::kRefused, "yolo_point=center"}};
    const KeyLists pool = {{Fate::kRead, "size stride stride_x stride_y padding"}};
    std::map<std::string, KeyLists> sections = {
        {"convolutional",
         {{Fate::kRead,
           "filters size stride stride_x stride_y pad padding groups dilation activation "
           "batch_normalize cbn antialiasing share_index"},
          {Fate::kInert, "stream wait_stream dot bin_output"},
          {Fate::kTraining,
           "assisted_excitation=0 sway=0 rotate=0 stretch=0 stretch_sway=0 angle grad_centr=0 "
           "reverse=0"},
          {Fate::kRefused, "binary=0 xnor=0 flipped=0 coordconv=0"}}},
        {"connected", {{Fate::kRead, "output activation"}, {Fate::kRefused, "batch_normalize=0"}}},
        {"maxpool", pool + KeyLists{{Fate::kRead, "antialiasing"},
                                    {Fate::kInert, "out_channels"},
                                    {Fate::kRefused, "maxpool_depth=0 maxpool_zero_nonmax=0"}}},
        {"local_avgpool", pool},
        {"avgpool", {{Fate::kInert, "size"}}},
        {"crop",
         {{Fate::kRead, "crop_height crop_width noadjust"},
          {Fate::kAugment, "flip=0 angle=0 saturation=1 exposure=1 shift=0"}}},
        {"implicit", {{Fate::kRead, "filters atoms mean std"}}},
        {"route", {{Fate::kRead, "layers groups group_id"}, {Fate::kInert, "stream wait_stream"}}},
        {"shortcut", {{Fate::kRead, "from activation weights_type weights_normalization"}}},
        {"scale_channels", {{Fate::kRead, "from activation scale_wh"}}},
        {"sam", {{Fate::kRead, "from activation"}}},
        {"upsample", {{Fate::kRead, "stride scale"}}},
        {"reorg", {{Fate::kRead, "stride reverse"}}},
        {"reorg3d", {{Fate::kRead, "stride"}, {Fate::kRefused, "reverse=0"}}},
        {"dropout",
         {{Fate::kRead, "probability"},
          {Fate::kTraining, "dropblock=0 dropblock_size_rel=0 dropblock_size_abs=0"}}},
        {"activation", {{Fate::kRead, "activation"}}},
        {"empty", {}},
        {"yolo", anchored + KeyLists{{Fate::kRead, "new_coords focal_loss"},
                                     {Fate::kInert, "show_details"},
                                     {Fate::kTracking,
                                      "embedding_layer track_history_size sim_thresh "
                                      "dets_for_track dets_for_show track_ciou_norm"}}},
        {"Gaussian_yolo", anchored},
        {"region", head + KeyLists{{Fate::kRead, "softmax thresh focal_loss classfix"},
                                   {Fate::kInert, "absolute log sqrt"},
                                   {Fate::kTraining,
                                    "bias_match=1 rescore=0 coord_scale=1 object_scale=1 "
                                    "noobject_scale=1 class_scale=1 mask_scale=1"},
                                   {Fate::kRefused, "coords=4 tree"}}},
        {"softmax",
         {{Fate::kRead, "temperature"},
          {Fate::kTraining, "noloss=0"},
          {Fate::kRefused, "groups=1 spatial=0 tree"}}},
        {"cost", {{Fate::kTraining, "type=sse scale=1 ratio=0"}}},
        {"contrastive",
         {{Fate::kRead,
           "classes yolo_layer temperature cls_normalizer max_delta contrastive_neg_max"}}}};
    const KeyLists of_any_layer = {
        {Fate::kRead, "stopbackward learning_rate dont_update"},
        {Fate::kTraining, "clip=0 onlyforward=0 burnin_update=0 train_only_bn=0"},
        {Fate::kRefused, "dontload=0 dontloadscales=0"}};
    for (auto& [type, lists] : sections) lists = lists + of_any_layer;
    return sections;
  }();
  return kSections;
}

struct KeyRule {
  Fate fate;
  std::string neutral;

  bool is_neutral(const std::string& value) const {
    const std::optional<double> number = parse_number<double>(neutral);
    return !neutral.empty() &&
           (value == neutral || (number && number == parse_number<double>(value)));
  }
};

std::map<std::string, KeyRule> rules_in(const KeyLists& lists) {
  std::map<std::string, KeyRule> rules;
  for (const KeyList& list : lists) {
    std::istringstream words(list.keys);
    for (std::string word; words >> word;) {
      const std::size_t equals = word.find('=');
      rules[word.substr(0, equals)] = {list.fate,
                                       equals == std::string::npos ? "" : word.substr(equals + 1)};
    }
  }
  return rules;
}

template <typename Value>
std::vector<std::string> names_in(const std::map<std::string, Value>& table) {
  std::vector<std::string> names;
  for (const auto& entry : table) names.push_back(entry.first);
  return names;
}

void review_section(const Section& section, const KeyLists& lists, Omissions& omissions) {
  static const std::map<Fate, std::string> kRemedies = {
      {Fate::kSolver, "to train, set the schedule in a solver, and the variable `batch`"},
      {Fate::kAugment, "training varies images as the net's data layer says"},
      {Fate::kTraining, "predictions are the same, and training differs from Darknet's"},
      {Fate::kTracking, "Lungo detects objects, and does not track them"}};
  const std::map<std::string, KeyRule> rules = rules_in(lists);
  for (const std::string& key : section.keys()) {
    const auto found = rules.find(key);
    if (found == rules.end()) {
      throw Error(section.where(key),
                  fmt::format("Lungo knows no `{}` in `[{}]`", visible(key), section.type()),
                  suggest(key, names_in(rules),
                          "remove it: AlexeyAB's Darknet does not read it there either"));
    }
    const KeyRule& rule = found->second;
    if (rule.is_neutral(section.text(key, ""))) continue;
    if (rule.fate == Fate::kRefused) {
      throw Error(section.where(key),
                  fmt::format("Lungo cannot import `{}={}` in `[{}]`", key,
                              visible(section.text(key, "")), section.type()),
                  "remove it if you will train anew; weights that were trained with it need it");
    }
    if (kRemedies.contains(rule.fate)) omissions.add(section, key, kRemedies.at(rule.fate));
  }
}

}  // namespace

void review_keys(const std::vector<Section>& sections, Omissions& omissions) {
  const std::map<std::string, KeyLists>& known = keys_by_section();
  const auto unknown =
      std::find_if(sections.begin() + 1, sections.end(),
                   [&](const Section& section) { return !known.contains(section.type()); });
  if (unknown != sections.end()) {
    throw Error(unknown->where(),
                fmt::format("Lungo cannot import `[{}]`", visible(unknown->type())),
                "it takes " + quoted_list(names_in(known), "and"));
  }
  review_section(sections[0], keys_of_net(), omissions);
  for (std::size_t i = 1; i < sections.size(); ++i)
    review_section(sections[i], known.at(sections[i].type()), omissions);
}

}  // namespace lungo::darknet
