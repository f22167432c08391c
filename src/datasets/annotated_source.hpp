// Datasets whose images have objects.
#pragma once

#include "data/source.hpp"
#include "datasets/annotation.hpp"

namespace lungo::datasets {

/// Thread-safe. Its Datums have no label.
class AnnotatedSource : public Source {
 public:
  /// Throws Error, in the form that faults.hpp describes.
  virtual Annotation annotation(Index i, ImageSize upright) const = 0;
  virtual std::string describe_annotation(Index i) const { return describe(i); }
};

struct AnnotatedImage {
  std::string name;        ///< Within the dataset.
  std::string image;       ///< Its path; empty if the annotation holds it, or with `fault`.
  std::string annotation;  ///< Its path; empty if there is none.
  std::string fault;       ///< Why it cannot be used, if that is known already.
};

/// Images and annotations that lie in files.
class AnnotatedFiles final : public AnnotatedSource {
 public:
  using Reader = std::function<Annotation(Index i, ImageSize upright)>;

  /// For files that each describe many images.
  AnnotatedFiles(std::vector<AnnotatedImage> images, Reader reader);
  /// For a file of annotations for each image.
  AnnotatedFiles(std::vector<AnnotatedImage> images, AnnotationReader reader);
  AnnotatedFiles(const AnnotatedFiles&) = delete;
  AnnotatedFiles& operator=(const AnnotatedFiles&) = delete;

  Index size() const override { return std::ssize(images_); }
  Datum read(Index i) const override;
  std::string describe(Index i) const override;
  std::string file(Index i) const override;
  std::string name(Index i) const override { return images_[i].name; }
  Annotation annotation(Index i, ImageSize upright) const override;
  std::string describe_annotation(Index i) const override;

  const std::vector<AnnotatedImage>& images() const { return images_; }

 private:
  std::vector<AnnotatedImage> images_;
  Reader reader_;
  bool share_files_ = true;
};

}  // namespace lungo::datasets
