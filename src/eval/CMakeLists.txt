find_package(nlohmann_json REQUIRED)

lungo_folder(eval
  SOURCES coco_evaluator.cpp voc_evaluator.cpp
  COLD evaluator.cpp score.cpp score_json.cpp scoring.cpp test_passes.cpp
  USES runtime
  PUBLIC_LIBRARIES nlohmann_json::nlohmann_json)
