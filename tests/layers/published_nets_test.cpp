// `lungo check` on the published nets and solvers of the shared corpus.
#include <nlohmann/json.hpp>
#include <regex>

#include "data/fixtures.hpp"
#include "format/hdf5_file.hpp"
#include "format/prototxt.hpp"
#include "format/stored_files.hpp"
#include "support/tables.hpp"

namespace lungo::test {
namespace {

constexpr const char* kMisfit = "ChenYingpeng--caffe-yolov3--yolov3-tiny.prototxt";

std::string corpus_path(const std::string& file) {
  return shared_path("corpus/prototxt/" + file);
}

bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

bool has_detection_or_python(const std::string& text) {
  static const std::regex kTypes(
      "Python|AnnotatedData|PriorBox|DetectionOutput|ROIPooling|ROIAlignment|Proposal");
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (contains(line, "type:") && std::regex_search(line, kTypes)) return true;
  }
  return false;
}

// The size of the images that a net was published for.
Image image_for(const std::string& file) {
  if (contains(file, "mnist") || contains(file, "--lenet")) return noise(28, 28, 1);
  return contains(file, "cifar") ? noise(32, 32, 3) : noise(256, 256, 3);
}

void supply_database(const std::string& file, const Params& layer) {
  Datum datum = raw_datum(image_for(file), 0);
  if (contains(file, "siamese")) {
    datum.shape = datum.shape.with(0, 2);
    datum.bytes += datum.bytes;
  }
  write_datums(layer.child("data_param").get<std::string>("source"), {datum, datum});
}

void supply_hdf5(const Params& layer) {
  const auto list = layer.child("hdf5_data_param").get<std::string>("source");
  put(list, list + ".h5\n");
  Hdf5File file = Hdf5File::create(list + ".h5", "test data");
  for (const std::string& top : layer.list<std::string>("top")) {
    // LRCN's rows are the steps of 100 sentences.
    const Shape shape = top == "label" ? Shape{20} : Shape{20, 100};
    file.append_rows(top, shape, std::vector<float>(shape.count()).data());
  }
}

// Writes a little data at every path that the net's layers name. Returns whether there were any.
bool supply_data(const std::string& file, const Params& net) {
  const std::string image = shared_path("corpus/pretrained/yolo_fastest_1.1/input.png");
  bool reads_data = false;
  for (const Params& layer : net.children("layer")) {
    const auto type = layer.get<std::string>("type");
    reads_data |= type.ends_with("Data");
    if (type == "Data") supply_database(file, layer);
    if (type == "HDF5Data") supply_hdf5(layer);
    if (type == "ImageData") {
      put(layer.child("image_data_param").get<std::string>("source"), image + " 0\n");
    }
    if (type == "WindowData") {
      put(layer.child("window_data_param").get<std::string>("source"),
          "# 0\n" + image + "\n3\n320\n320\n2\n1 0.9 5 5 90 90\n0 0.1 50 50 200 200\n");
    }
    if (const Params transform = layer.child("transform_param"); transform.has("mean_file")) {
      const Shape shape = Shape{1}.append(raw_datum(image_for(file), 0).shape);
      write_blob(put(transform.get<std::string>("mean_file"), ""),
                 {shape, std::vector<float>(shape.count())});
    }
  }
  return reads_data;
}

// Those that its solver gives it.
std::string stages_for(const std::string& file, const std::string& phase) {
  const bool tests = phase == "TEST";
  if (contains(file, "autoencoder") && tests) return " --stage=test-on-test";
  if (!contains(file, "lrcn")) return "";
  return std::string(" --stage=freeze-convnet,factored,2-layer") + (tests ? ",test-on-val" : "");
}

// Returns how many rows there were.
int expect_shapes(const std::string& file, const nlohmann::json& report) {
  int rows = 0;
  for (const Row& row : read_table(corpus_path("SHAPES.tsv"))) {
    if (row.at("file") != file) continue;
    const Shape shape(report.at("blobs").at(row.at("blob")).get<std::vector<Index>>());
    EXPECT_EQ(shape.str(), row.at("shape")) << row.at("blob");
    EXPECT_EQ(report.at("learnable").dump(), row.at("learnable_values"));
    ++rows;
  }
  return rows;
}

// Returns whether SHAPES.tsv describes it.
bool check_net(const std::string& file) {
  const ScratchFolder folder;
  // One net names its author's home folder.
  put("net.prototxt",
      std::regex_replace(contents(corpus_path(file)), std::regex("\"/home/"), "\"home/"));
  std::vector<std::string> phases = {"TEST"};
  if (supply_data(file, PrototxtReader().read_net("net.prototxt"))) phases.emplace_back("TRAIN");
  bool described = false;
  for (const std::string& phase : phases) {
    const Outcome outcome =
        run_lungo("check --json --model=net.prototxt --phase=" + phase + stages_for(file, phase));
    EXPECT_EQ(outcome.status, 0) << phase << ": " << outcome.err;
    if (outcome.status != 0 || phase != "TEST") continue;
    described = expect_shapes(file, nlohmann::json::parse(outcome.out)) > 0;
  }
  return described;
}

TEST(PublishedNets, PassCheckWithTheirShapesAndCounts) {
  LUNGO_NEEDS_SHARED();
  int checked = 0;
  int described = 0;
  for (const Row& row : read_table(corpus_path("INDEX.tsv"))) {
    const std::string& file = row.at("file");
    if (row.at("kind") != "net" || file == kMisfit) continue;
    if (has_detection_or_python(contents(corpus_path(file)))) continue;
    SCOPED_TRACE(file);
    EXPECT_EQ(error_of([&] { described += check_net(file) ? 1 : 0; }), "no error");
    ++checked;
  }
  EXPECT_EQ(checked, 36);
  EXPECT_EQ(described, 20);
}

TEST(PublishedNets, ThatCannotRunAreRefusedWithTheCause) {
  LUNGO_NEEDS_SHARED();
  const std::vector<std::pair<std::string, std::vector<std::string>>> refusals = {
      {kMisfit, {"layer21-route", "1x128x24x24", "1x256x26x26"}},
      {"eric612--MobileNet-YOLO--mobilenetv2_yolo_lite_train.prototxt", {"layer type `Yolov3`"}},
      {"eric612--MobileNet-YOLO--yolov2_darknet19_train.prototxt", {"`RegionLoss`"}},
      {"nqanh--affordance-net--mask_branch_train.prototxt", {"`ROIAlignment`"}},
      {"BVLC--caffe--linreg.prototxt", {"`Python`"}}};
  for (const auto& [file, parts] : refusals) {
    const Outcome outcome = run_lungo("check --phase=TRAIN --model=" + corpus_path(file));
    EXPECT_EQ(outcome.status, 1) << file;
    EXPECT_TRUE(mentions(outcome.err, parts)) << file;
  }
}

TEST(PublishedSolvers, AllParse) {
  LUNGO_NEEDS_SHARED();
  int parsed = 0;
  for (const Row& row : read_table(corpus_path("INDEX.tsv"))) {
    if (row.at("kind") != "solver") continue;
    EXPECT_EQ(error_of([&] { PrototxtReader().read_solver(corpus_path(row.at("file"))); }),
              "no error");
    ++parsed;
  }
  EXPECT_EQ(parsed, 17);
}

}  // namespace
}  // namespace lungo::test
