find_package(nlohmann_json REQUIRED)

lungo_folder(eval
  SOURCES coco_evaluator.cpp voc_evaluator.cpp analysis/matching.cpp analysis/metrics.cpp
  COLD evaluator.cpp prediction_tap.cpp score.cpp score_json.cpp scoring.cpp stored_images.cpp
       test_passes.cpp analysis/analysis.cpp analysis/analysis_json.cpp analysis/analysis_text.cpp
       analysis/bootstrap.cpp analysis/collector.cpp analysis/lost_ap.cpp analysis/suspects.cpp
  USES runtime
  PUBLIC_LIBRARIES nlohmann_json::nlohmann_json)
