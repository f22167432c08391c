#include "datasets/annotated_source.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "data/image_files.hpp"
#include "data/text_codes.hpp"

namespace lungo::datasets {

AnnotatedFiles::AnnotatedFiles(std::vector<AnnotatedImage> images, Reader reader)
    : images_(std::move(images)), reader_(std::move(reader)) {}

AnnotatedFiles::AnnotatedFiles(std::vector<AnnotatedImage> images, AnnotationReader reader)
    : images_(std::move(images)),
      reader_([this, read_file = std::move(reader)](Index i, ImageSize upright) {
        const std::string& file = images_[i].annotation;
        return file.empty() ? Annotation{} : read_file(file, upright);
      }),
      share_files_(false) {}

Datum AnnotatedFiles::read(Index i) const {
  const AnnotatedImage& image = images_[i];
  if (!image.fault.empty()) throw Error(image.fault);
  return {.bytes = image.image.empty() ? from_base64(reader_(i, {}).image_base64)
                                       : read_image_file(image.image),
          .label = -1,  // As the fork writes it.
          .encoded = true};
}

std::string AnnotatedFiles::describe(Index i) const {
  return fmt::format("`{}`", visible(file(i)));
}

std::string AnnotatedFiles::file(Index i) const {
  return images_[i].image.empty() ? images_[i].annotation : images_[i].image;
}

Annotation AnnotatedFiles::annotation(Index i, ImageSize upright) const {
  Annotation annotation = reader_(i, upright);
  annotation.image_name = images_[i].name;
  return annotation;
}

std::string AnnotatedFiles::describe_annotation(Index i) const {
  const std::string file = fmt::format("`{}`", visible(images_[i].annotation));
  return share_files_ ? fmt::format("{}, for {}", file, describe(i)) : file;
}

}  // namespace lungo::datasets
