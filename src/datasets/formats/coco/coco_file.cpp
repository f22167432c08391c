#include "datasets/formats/coco/coco_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <istream>
#include <set>

#include "base/text.hpp"
#include "base/unicode.hpp"
#include "data/label_map.hpp"
#include "datasets/formats/coco/coco_object.hpp"

namespace lungo::datasets {
namespace {

// A stream that knows, without a system call, how far it has been read.
class BlockBuffer : public std::streambuf {
 public:
  using Read = std::function<std::string(CocoFile::Span)>;
  BlockBuffer(Read read, Index size) : read_(std::move(read)), size_(size) {}

  Index position() const { return end_ - (egptr() - gptr()); }

 private:
  int_type underflow() override {
    constexpr Index kBlockBytes = Index{1} << 20;
    if (end_ == size_) return traits_type::eof();
    block_ = read_({end_, std::min(kBlockBytes, size_ - end_)});
    end_ += std::ssize(block_);
    setg(block_.data(), block_.data(), block_.data() + block_.size());
    return traits_type::to_int_type(block_[0]);
  }

  Read read_;
  Index size_;
  Index end_ = 0;
  std::string block_;
};

struct ListedCategory {
  Category category;
  std::string key;
  std::string parent;
};

std::string id_as_json(const Json& id) {
  return id.is_string() ? id.dump() : text_of(id);
}

}  // namespace

// Takes each entry of the file's lists from the parser, which then forgets it.
class CocoFile::Scan {
 public:
  explicit Scan(CocoFile& file)
      : file_(file),
        buffer_([&file](Span span) { return file.bytes(span); },
                file.decoded_.empty() ? file.file_.size() : std::ssize(file.decoded_)) {}

  void run() {
    std::istream stream(&buffer_);
    try {
      const Json rest =
          Json::parse(stream, [this](int depth, Json::parse_event_t event, Json& value) {
            return keeps(depth, event, value);
          });
      for (const char* list : {"images", "annotations", "categories"}) {
        if (!member(rest, list).is_array())
          throw Error(fmt::format("it has no list of `{}`", list));
        if (!member(rest, list).empty())
          throw Error(fmt::format("an entry of its `{}` is not an object", list));
      }
    } catch (const Json::exception& fault) {
      throw json_fault(fault);
    }
    if (file_.images_.empty()) throw Error("its list of `images` is empty");
    settle_images();
    settle_categories();
  }

 private:
  bool keeps(int depth, Json::parse_event_t event, const Json& value) {
    using Event = Json::parse_event_t;
    if (depth == 0 && event == Event::array_start)
      throw Error("it is a list, as a file of results is, and not a dataset");
    if (depth == 1 && event == Event::key) list_ = text_of(value);
    if (depth == 2 && event == Event::object_start) start_ = buffer_.position() - 1;
    if (depth != 2 || event != Event::object_end) return true;
    if (list_ == "images") add_image(value);
    if (list_ == "categories") add_category(value);
    if (list_ == "annotations") {
      spans_[text_of(member(value, "image_id"))].push_back({start_, buffer_.position() - start_});
      used_.insert(text_of(member(value, "category_id")));
    }
    return false;
  }

  void add_image(const Json& image) {
    const std::string key = text_of(member(image, "id"));
    const std::string name = text_of(member(image, "file_name"));
    if (key.empty() || name.empty()) {
      throw Error(fmt::format("entry {} of its `images` has no `{}`", file_.images_.size() + 1,
                              key.empty() ? "id" : "file_name"));
    }
    const auto [first, is_new] = image_of_.emplace(key, file_.images_.size());
    if (!is_new) {
      const std::string& other = file_.images_[first->second].file_name;
      if (other == name) return;
      throw Error(fmt::format("`{}` and `{}` both have the id {}", visible(other), visible(name),
                              visible(key)));
    }
    file_.images_.push_back({id_as_json(member(image, "id")), name,
                             number_in(text_of(member(image, "width"))),
                             number_in(text_of(member(image, "height")))});
  }

  void add_category(const Json& category) {
    const std::string key = text_of(member(category, "id"));
    try {
      if (key.empty()) throw Error("has no `id`");
      listed_.push_back(
          {{class_name_in(text_of(member(category, "name"))), id_as_json(member(category, "id"))},
           key,
           text_of(member(category, "supercategory"))});
    } catch (const Error& fault) {
      throw Error(fmt::format("entry {} of its `categories` {}", listed_.size() + 1,
                              fault.diagnostics().front().message));
    }
  }

  void settle_images() {
    for (auto& [key, spans] : spans_) {
      if (const auto image = image_of_.find(key); image != image_of_.end()) {
        file_.images_[image->second].annotations = std::move(spans);
      } else {
        file_.strays_.insert(file_.strays_.end(), spans.size(), key.empty() ? "null" : key);
      }
    }
    std::sort(file_.strays_.begin(), file_.strays_.end());
  }

  // Roboflow puts a parent of all classes first, and LabelMe the background.
  bool is_no_class(const ListedCategory& entry) const {
    const auto is_child = [&](const ListedCategory& other) {
      return other.key != entry.key && other.parent == entry.category.name;
    };
    return !used_.contains(entry.key) && (means_background(entry.category.name) ||
                                          (entry.key == "0" && entry.parent == "none" &&
                                           std::any_of(listed_.begin(), listed_.end(), is_child)));
  }

  void settle_categories() {
    std::stable_sort(listed_.begin(), listed_.end(),
                     [](const ListedCategory& a, const ListedCategory& b) {
                       return number_in(a.key) < number_in(b.key);
                     });
    std::map<std::string, std::string> names;
    std::vector<std::string> keys;
    for (const ListedCategory& entry : listed_) {
      const auto [first, is_new] = names.emplace(entry.key, entry.category.name);
      if (first->second != entry.category.name) {
        throw Error(fmt::format("categories `{}` and `{}` both have the id {}", first->second,
                                entry.category.name, visible(entry.key)));
      }
      if (!is_new || is_no_class(entry)) continue;
      file_.categories_.push_back(entry.category);
      keys.push_back(entry.key);
    }
    make_names_distinct(file_.categories_);
    for (std::size_t i = 0; i < keys.size(); ++i)
      file_.names_by_id_[keys[i]] = file_.categories_[i].name;
  }

  CocoFile& file_;
  BlockBuffer buffer_;
  std::string list_;
  Index start_ = 0;
  std::unordered_map<std::string, std::size_t> image_of_;
  std::unordered_map<std::string, std::vector<Span>> spans_;
  std::vector<ListedCategory> listed_;
  std::set<std::string> used_;
};

CocoFile::CocoFile(const std::string& path) : file_(path) {
  if (const std::string marked = marked_encoding(first_bytes(path, 4));
      !marked.empty() && marked != "UTF-8")
    decoded_ = read_text_file(path, "COCO file", kMaxAnnotationBytes)->text;
  Scan(*this).run();
}

std::string CocoFile::bytes(Span span) const {
  return decoded_.empty() ? file_.read(span.start, span.size)
                          : decoded_.substr(span.start, span.size);
}

Annotation CocoFile::annotation(Index image, ImageSize upright) const {
  Annotation annotation{.size = stated_size(images_[image].width, images_[image].height),
                        .image_id = images_[image].id};
  for (const Span& span : images_[image].annotations) {
    const Json entry = Json::parse(bytes(span), nullptr, /*allow_exceptions*/ false);
    const std::string id = visible(text_of(member(entry, "id")));
    const std::string place = id.empty() ? fmt::format("the annotation at byte {}", span.start)
                                         : fmt::format("annotation {}", id);
    annotation.add(place, [&](MarkedObject& marked) {
      const std::string category = text_of(member(entry, "category_id"));
      const auto name = names_by_id_.find(category);
      if (name == names_by_id_.end()) {
        throw Error(category.empty() ? "has no `category_id`"
                                     : fmt::format("has category {}, which `categories` lacks",
                                                   visible(category)));
      }
      marked.class_name = name->second;
      read_coco_object(entry, annotation.size.known() ? annotation.size : upright, marked);
      annotation.has_keypoints |= !member(entry, "keypoints").empty();
    });
  }
  return annotation;
}

}  // namespace lungo::datasets
