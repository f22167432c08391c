// From a dataset to the LMDBs that a run trains and tests on.
#pragma once

#include "datasets/convert.hpp"
#include "format/stored_files.hpp"

namespace lungo::scaffold {

constexpr const char* kTrainDatabase = "train_lmdb";
constexpr const char* kTestDatabase = "test_lmdb";

/// As `lungo convert` takes it, or an LMDB.
struct DataOptions {
  std::string path;
  datasets::ReadOptions read;
  datasets::ConvertOptions convert;
  double fraction = 1;
};

/// What a model asks of its images, where the options leave that open.
struct ImageNeeds {
  Shape stored_shape;  ///< As in DataDescription.
  int usual_side = 0;  ///< Of a classifier's input, to which large or unlike images are brought.
  std::optional<PixelRange> pixel_range;  ///< Of a model that is trained on.
};

/// The model's range, by which its weights know brightness, if images of the range `own` suit it.
/// Nothing if it would clip them or leave them little contrast, as it would another camera's.
std::optional<PixelRange> kept_range(const std::optional<PixelRange>& of_model,
                                     const std::optional<PixelRange>& own);

/// Writes kTrainDatabase and kTestDatabase in `folder`: the dataset's own splits, or else four
/// fifths and one. `read.split` may name the first, or both with a comma.
void convert_for_training(const DataOptions& options, const ImageNeeds& needs,
                          const std::string& folder);

/// The dataset's test split, or all of it if it has none, with the model's numbers for the classes.
/// Returns the LMDB, which is written in `folder` unless the dataset is one. Throws Error if a
/// choice that is not the dataset's own would take in images of `trained_on`, which is the
/// model's training LMDB or empty.
std::string convert_for_testing(DataOptions options, const DataDescription& model,
                                const std::string& trained_on, const std::string& folder);

}  // namespace lungo::scaffold
