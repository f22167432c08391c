// What a file of any format says about one image.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/annotated_record.hpp"
#include "datasets/shapes.hpp"

namespace lungo::datasets {

constexpr Index kMaxAnnotationBytes = Index{256} << 20;

struct MarkedObject {
  /// "line 12: object 2 (cat)"
  std::string describe() const;
  /// Its box becomes the one around `polygon`.
  void set_outline(Polygon polygon);
  /// Clockwise about its centre. Its outline is then the turned box.
  void rotate_box(double degrees);

  std::string place;  ///< "line 12: object 2"
  std::string class_name;
  Corners corners{};
  /// The file's four numbers, in pixels, where they stand for a position and a size.
  std::optional<Corners> as_written;
  std::string group;  ///< Shapes of one class and one group are parts of one object.
  Object object;      ///< All but the label and the box.
};

/// What a reader throws for a shape that is no object, such as a line: "is a `line`, which ...".
struct NoObject {
  std::string reason;
};
NoObject shape_without_area(std::string_view type);

struct Annotation {
  /// Runs `read` on a new object, and keeps the object or what `read` throws: a NoObject, or an
  /// Error whose message follows the object's description, as "has no `xmin`" does.
  void add(std::string place, const std::function<void(MarkedObject&)>& read);

  ImageSize size;  ///< At which it was labelled, if the file says.
  std::vector<MarkedObject> objects;
  std::vector<std::string> faults;
  std::vector<std::string> dropped;
  bool clips = false;             ///< Boxes are cut to the image.
  bool may_be_stretched = false;  ///< The image need not have the proportions of `size`.
  bool has_keypoints = false;
  std::string image_name;    ///< A reader gives the one in the file, which is often wrong.
  std::string image_base64;  ///< The image's file, if the annotation holds it.
  std::string image_id;      ///< As JSON; by default the image's name, less folder and ending.
  std::map<std::pair<std::string, std::string>, std::size_t> groups;  ///< Their `objects`.
};

/// Reads the file of one image. Without the size, only the names of classes and of the image
/// mean anything. Throws Error, in the form that faults.hpp describes.
using AnnotationReader = std::function<Annotation(const std::string& path, ImageSize upright)>;

/// A finite number, and nothing else.
std::optional<double> number_in(std::string_view text);

/// Throws "has `12,5` for <what>, ..." if it is none.
double require_number(std::string_view text, std::string_view what);

/// A stated size. One that is absent or 0 is not known. Throws Error past the limit on pixels.
ImageSize stated_size(std::optional<double> width, std::optional<double> height);

/// Composed, and without the blanks around it. Throws Error unless it is a line of UTF-8.
std::string class_name_in(std::string_view text);

/// True for "true", "yes" and a number other than 0, in any case.
bool says_yes(std::string_view text);

/// Takes in a named value that a labelling tool keeps with an object, if it is one that changes
/// what the object is. Call it once the box is known. Throws as Annotation::add describes.
void apply_attribute(std::string_view name, std::string_view value, MarkedObject& marked);

}  // namespace lungo::datasets
