lungo_folder(predict RUNTIME
  SOURCES classes.cpp detector.cpp net_runner.cpp image_input.cpp predictor.cpp image_lanes.cpp
          selection.cpp shared_runner.cpp trained_model.cpp
  USES base boxes format device data runtime)
lungo_full_part(predict SOURCES coco_ids.cpp)
