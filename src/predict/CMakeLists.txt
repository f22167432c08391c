lungo_folder(predict
  SOURCES classes.cpp coco_ids.cpp detector.cpp net_runner.cpp image_input.cpp predictor.cpp
          image_lanes.cpp trained_model.cpp
  USES base boxes format device data runtime)
