// The mean of an LMDB's records.
#pragma once

#include <string>
#include <vector>

#include "format/stored_files.hpp"

namespace lungo {

struct MeanOptions {
  bool per_pixel = true;  ///< Then all records must be of one size.
  bool gray = false;      ///< Decodes encoded images to grey. Otherwise one in colour makes all so.
  int threads = 0;
};

struct Mean {
  Index records = 0;
  std::vector<double> channels;  ///< Over all pixels of all records.
  StoredBlob pixels;             ///< 1xCxHxW, as a mean file holds it, if `per_pixel`.
};

Mean compute_mean(const std::string& database_path, const MeanOptions& options);

}  // namespace lungo
