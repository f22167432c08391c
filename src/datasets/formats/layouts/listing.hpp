// Datasets whose files each describe many images: one file, or one for each split.
#pragma once

#include "datasets/annotated_source.hpp"
#include "datasets/part.hpp"

namespace lungo::datasets {

/// One such file.
struct Listing {
  struct Entry {
    std::string name;    ///< The image's path, as the file gives it.
    std::string subset;  ///< If the file itself divides its images.
  };

  std::vector<Entry> entries;
  std::vector<Category> categories;
  AnnotatedFiles::Reader annotation;  ///< By the entry's place.
  std::vector<Diagnostic> warnings;
};

struct ListingFormat {
  std::string name;                                       ///< For messages.
  std::string extension;                                  ///< With the dot.
  bool (*is_listing)(const std::string& file) = nullptr;  ///< By a glance at its start.
  /// Throws Error, in the form that faults.hpp describes.
  Listing (*read)(const std::string& file) = nullptr;
  /// The files name no classes but those of their objects, which then go in the order of the names.
  bool sorts_classes = false;
};

Part open_listings(const std::string& path, const ListingFormat& format,
                   const ReadOptions& options);

}  // namespace lungo::datasets
