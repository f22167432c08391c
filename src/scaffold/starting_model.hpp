// The model that a new run is drafted from, and the weights that come with it.
#pragma once

#include "scaffold/draft.hpp"

namespace lungo::scaffold {

struct StartingModel {
  Draft draft;
  std::string weights;                  ///< Empty for a model of the zoo.
  std::optional<EarlierModel> earlier;  ///< Of those weights, if finding the draft has shown it.
};

/// `name` is as RunOptions::model. A name that the zoo has means the zoo's model, and `./NAME` a
/// path.
StartingModel starting_model(const std::string& name);

}  // namespace lungo::scaffold
