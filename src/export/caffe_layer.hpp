// One layer of a deploy file, as it is being rewritten.
#pragma once

#include "format/prototxt/tree.hpp"
#include "format/stored_files.hpp"

namespace lungo::deploy {

struct CaffeLayer {
  StoredLayer stored;         ///< Its name, type, bottoms, tops and weights.
  prototxt::Message options;  ///< The `..._param` fields.

  /// Copies those that a deploy file for Caffe 1.0 can use.
  void take_options_of(const Params& layer);
  /// Replaces a field of one `..._param`, which is added if need be.
  CaffeLayer& set(const std::string& option, const std::string& field, const std::string& word);
  CaffeLayer& set(const std::string& option, const std::string& field, Index number);

  prototxt::Message message() const;
};

/// Of the layers that compute.
bool is_in_caffe(const std::string& type);
/// Whether Caffe lets the type's top have the name of its bottom.
bool caffe_runs_in_place(const std::string& type);

}  // namespace lungo::deploy
