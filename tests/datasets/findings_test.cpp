// `lungo inspect` finds what would spoil training, and names its files.
#include <map>

#include "converted_objects.hpp"
#include "small_datasets.hpp"
#include "support/json.hpp"

namespace lungo::test {
namespace {

// A dataset without a fault.
class Findings : public ConvertedObjects {
 protected:
  Findings() {
    for (const std::string& name : numbered("v/train/a", 5)) put_labelled(name, voc_object("cat"));
    put_labelled("v/test/t", voc_object("cat"));
  }

  static void put_labelled(const std::string& name, const std::string& objects) {
    put_photos({name + ".png"});
    put(name + ".xml", voc(objects));
  }

  using FilesByKind = std::map<std::string, std::set<std::string>>;

  static FilesByKind findings_in(const std::string& arguments) {
    FilesByKind files;
    const Json result = json_of("inspect " + arguments);
    for (const Json& finding : result["findings"]) {
      std::set<std::string>& of_kind = files[finding["kind"]];
      for (const Json& one : finding["cases"])
        of_kind.merge(one["files"].get<std::set<std::string>>());
    }
    return files;
  }
};

TEST_F(Findings, NoneInASoundDataset) {
  EXPECT_EQ(findings_in("v"), FilesByKind{});
  EXPECT_TRUE(mentions(run_lungo("inspect v").out, {"Nothing was found"}));
}

TEST_F(Findings, CopiesWithinAndAcrossSplits) {
  put("v/train/a1.png", contents("v/train/a0.png"));
  put("v/test/t.png", contents("v/train/a2.png"));
  EXPECT_EQ(findings_in("v"), (FilesByKind{{"copies", {"v/train/a0.png", "v/train/a1.png"}},
                                           {"leaks", {"v/test/t.png", "v/train/a2.png"}}}));
  json_of("convert v out --split=all");
  EXPECT_TRUE(mentions(run_lungo("inspect out/train_lmdb out/test_lmdb").out,
                       {"1 of the 1 image in `test` also stands in `train`", "a2.png"}));
}

TEST_F(Findings, RareMissingAndMisspeltClasses) {
  put_labelled("v/test/odd", voc_object("C at"));
  const FilesByKind found = findings_in("v");
  ASSERT_EQ(found.size(), 3);
  for (const char* kind : {"rare_classes", "missing_classes"})
    EXPECT_EQ(found.at(kind), std::set<std::string>{"v/test/odd.png"});
  EXPECT_TRUE(found.at("similar_names").contains("v/test/odd.png"));
}

TEST_F(Findings, BoxesThatCannotBeLearned) {
  put_labelled("v/train/thin", voc_object("cat", "1", "1.499"));
  put_labelled("v/train/empty", voc_object("cat", "1", "1"));
  put_labelled("v/train/broken", voc_object("cat", "x"));
  put_labelled("v/train/fractions",
               "<object><name>cat</name><bndbox><xmin>0.1</xmin><ymin>0.2</ymin><xmax>0.5</xmax>"
               "<ymax>0.8</ymax></bndbox></object>");
  EXPECT_EQ(findings_in("v"), (FilesByKind{{"small_boxes", {"v/train/thin.png"}},
                                           {"dropped_objects", {"v/train/empty.png"}},
                                           {"bad_pictures", {"v/train/broken.png"}},
                                           {"fractions", {"v/train/fractions.png"}}}));
  EXPECT_TRUE(mentions(run_lungo("inspect v").out, {"cat of 3.9x48"}));
  EXPECT_FALSE(findings_in("v --input_size=640").contains("small_boxes"));
}

TEST_F(Findings, CornersWhereACentreAndASizeAreDue) {
  put_yolo_photos("y", numbered("p", 5), "0 0.6 0.6 0.95 0.95");
  EXPECT_EQ(findings_in("y").at("corners").size(), 5);
}

TEST_F(Findings, ThePageShowsImagesAndKeepsNamesAsText) {
  put_labelled("v/test/<img src=x>", voc_object("&lt;script&gt;alert(1)"));
  EXPECT_EQ(json_of("inspect v --out=seen")["page"], "seen/dataset.html");
  const std::string page = contents("seen/dataset.html");
  EXPECT_TRUE(mentions(
      page, {"&#60;script&#62;alert(1)", "&#60;img src=x&#62;", "data:image/jpeg;base64,"}));
  for (const char* markup : {"<script>alert", "<img src=x"})
    EXPECT_EQ(page.find(markup), page.npos);

  EXPECT_EQ(run_lungo("inspect v --out=seen").status, 0);
  EXPECT_EQ(run_lungo("inspect v --out=" + put("mine.html", "mine")).status, 1);
  EXPECT_EQ(contents("mine.html"), "mine");
}

}  // namespace
}  // namespace lungo::test
