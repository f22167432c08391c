find_package(nlohmann_json REQUIRED)

file(GLOB log_sources CONFIGURE_DEPENDS logs/*.cpp)
lungo_folder(train
  SOURCES best_weights.cpp coco_evaluator.cpp debug_info.cpp evaluator.cpp gradient_pass.cpp
          loss_window.cpp non_finite_search.cpp place.cpp preflight.cpp resume.cpp score.cpp scoring.cpp signals.cpp
          skipped_steps.cpp snapshot.cpp snapshot_folder.cpp snapshot_keeper.cpp
          solver.cpp solver_nets.cpp starting_point.cpp
          step_log.cpp team_start.cpp test_passes.cpp training.cpp voc_evaluator.cpp
          weight_average.cpp score_json.cpp ${log_sources}
  KERNELS statistics_copy.cpp step_guard.cpp updater.cpp
  USES base team format device data boxes graph solvers
  PUBLIC_LIBRARIES nlohmann_json::nlohmann_json)
