#include "support/detectors.hpp"

#include "base/overwrite.hpp"
#include "data/database_writer.hpp"
#include "support/shapes.hpp"
#include "support/testing.hpp"

namespace lungo::test {
namespace {

const std::string kImages = R"(
  var { batch: 4  test_batch: 4  mirror: false }
  layer { name: "data" type: "AnnotatedData" top: ["data", "label"] include { phase: TRAIN }
          data_param { source: "db" batch_size: "${batch}" }
          transform_param { std_value: 255 mirror: "${mirror}" resize_param { height: 32 width: 32 } } }
  layer { name: "data" type: "AnnotatedData" top: ["data", "label"] include { phase: TEST }
          data_param { source: "db" batch_size: "${test_batch}" }
          transform_param { std_value: 255 resize_param { height: 32 width: 32 } } })";

}  // namespace

std::string tiny_ssd() {
  return kImages + R"(
    import: "blocks/ssd.prototxt"
    var { classes: 2  size: 32 }
    layer { name: "f" type: "ConvBN" bottom: "data" top: "f" repeat: 3 with { channels: 16 stride: 2 } }
    layer { name: "f" type: "SsdHead" with { priors: 4 small: 35 large: 60 } }
    layer { name: "mbox" type: "SsdOutputs"
            bottom: ["f_mbox_loc_flat", "f_mbox_conf_flat", "f_mbox_priorbox", "label"] })";
}

std::string tiny_yolo() {
  return kImages + R"(
    import: "blocks/yolo.prototxt"
    var { classes: 2  score: "CocoScore"
          anchor_width0: 10  anchor_width1: 12  anchor_width2: 13  anchor_width3: 26
          anchor_width4: 28  anchor_width5: 30
          anchor_height0: 10  anchor_height1: 14  anchor_height2: 18  anchor_height3: 26
          anchor_height4: 28  anchor_height5: 30 }
    layer { name: "f" type: "ConvBN" bottom: "data" top: "f" repeat: 4 with { channels: 24 stride: 2 } }
    layer { name: "g" type: "ConvBN" bottom: "f" top: "g" with { channels: 32 stride: 2 } }
    layer { name: "coarse" type: "DarkLinear" bottom: "g" }
    layer { name: "fine" type: "DarkLinear" bottom: "f" }
    layer { name: "yolo" type: "YoloOutputs2" bottom: ["coarse", "fine", "label"] })";
}

std::string tiny_anchor_free() {
  return R"(
    import: "blocks/anchor_free.prototxt"
    import: "blocks/convolution.prototxt"
    var { classes: 2  train_data: "db"  test_data: "db"  batch: 4  test_batch: 4  size: 32
          masks: true  score: "CocoScore" }
    layer { name: "data" type: "AnchorFreeImages" with { largest_stride: 8 } }
    layer { name: "f" type: "ConvBN" bottom: "data" top: "f" repeat: 2 with { channels: 16 stride: 2 } }
    layer { name: "g" type: "ConvBN" bottom: "f" top: "g" with { channels: 24 stride: 2 } }
    block { type: "Level"
      layer { name: "${name}/m" type: "ConvBN" bottom: "${bottom}" top: "${name}/m" with { channels: 24 } }
      layer { name: "cv2.${name}" type: "YoloPrediction" bottom: "${name}/m" top: "cv2.${name}" with { channels: 32 } }
      layer { name: "cv3.${name}" type: "YoloPrediction" bottom: "${name}/m" top: "cv3.${name}"
              with { channels: 2 bias: -3 } }
      layer { name: "cv4.${name}" type: "YoloPrediction" bottom: "${name}/m" top: "cv4.${name}" with { channels: 4 } } }
    layer { name: "0" type: "Level" bottom: "f" }
    layer { name: "1" type: "Level" bottom: "g" }
    layer { name: "proto" type: "ConvBN" bottom: "f.0" top: "proto" with { channels: 4 } }
    layer { name: "loss" type: "AnchorFreeLosses" with { head: "" levels: 2 } }
    layer { name: "detections" type: "AnchorFreeDetections" with { head: "" levels: 2 } })";
}

std::string tiny_mask_rcnn() {
  return R"(
    import: "blocks/rcnn.prototxt"
    var { classes: 2  train_data: "db"  test_data: "db"  batch: 2  test_batch: 1  size: 64
          channels: 8  hidden: 32  anchor: 16  proposals: 32  rois: 16  test_proposals: 16
          detections: 4 }
    layer { name: "data" type: "RcnnPictures" }
    layer { name: "c${index + 1}" type: "ConvBN" bottom: "data" top: "c${index + 1}" repeat: 5
            with { channels: 8 stride: 2 } }
    layer { name: "heads" type: "MaskRcnnHeads" bottom: ["c2", "c3", "c4", "c5"] })";
}

void put_detector_job(const std::string& net, int with_objects) {
  constexpr int kImagesInAll = 12;
  const CommandFiles replacing(/*overwrite*/ true);
  DatabaseWriter writer("db");
  for (int i = 0; i < kImagesInAll; ++i) {
    AnnotatedRecord record = shapes(64, 64, i);
    if (i >= with_objects) record.objects.clear();
    writer.put(record_key(i, kImagesInAll, ""), serialize(record));
  }
  writer.commit({.class_names = {"background", "red box", "green"}});
  put("net.prototxt", net);
  put("solver.prototxt",
      "net: 'net.prototxt' base_lr: 0.01 momentum: 0.9 lr_policy: 'fixed' max_iter: 1 "
      "random_seed: 1 snapshot_prefix: 'run'");
}

}  // namespace lungo::test
