// lungo export: a trained net for another runtime.
#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "export/caffe_pair.hpp"
#include "export/folding.hpp"
#include "export/onnx_model.hpp"
#include "flags.hpp"
#include "image_flags.hpp"
#include "model_argument.hpp"
#include "net_flags.hpp"
#include "output_files.hpp"

DECLARE_string(blobs);
DECLARE_string(format);
DEFINE_bool(preprocess, false, "Have the ONNX model take images as bytes, and prepare them itself");
DEFINE_bool(fold_batch_norm, false, "Fold BatchNorm and Scale into the convolution before them");

namespace lungo::tool {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

bool out_names_a_pair() {
  return FLAGS_out.ends_with(".prototxt") || FLAGS_out.ends_with(".caffemodel");
}

bool wants_caffe() {
  for (const char* ending :
       {".engine", ".mlmodel", ".mlpackage", ".pb", ".pt", ".tflite", ".torchscript", ".xml"}) {
    if (!flag_was_given("format") && FLAGS_out.ends_with(ending))
      throw UsageError(fmt::format("Lungo writes no {} file", ending),
                       "export to .onnx, and convert that with the runtime's own tool");
  }
  if (!flag_was_given("format")) return out_names_a_pair();
  if (FLAGS_format == "onnx" || FLAGS_format == "caffe") return FLAGS_format == "caffe";
  throw UsageError(fmt::format("`--format` takes onnx or caffe, not `{}`", FLAGS_format));
}

bool wants_preprocessing(bool caffe) {
  bool wanted = false;
  for (const char* flag : {"preprocess", "mean", "scale", "rgb"}) {
    if (!flag_was_given(flag)) continue;
    if (caffe) {
      throw UsageError(fmt::format("`--{}` is for ONNX: a deploy file prepares no images", flag),
                       "leave it out, and give the toolchain the values that the log shows");
    }
    if (flag_was_given("preprocess")) return FLAGS_preprocess;
    wanted = true;
  }
  return wanted;
}

constexpr const char* kExportNote = "# Written by `lungo export`.\n";

Replaces earlier_onnx() {
  return Replaces::output_marked("\x12\x05Lungo");  // Its `producer_name`.
}

Replaces earlier_deploy_file() {
  return Replaces::output_marked(kExportNote);
}

Replaces earlier_deploy_weights() {
  return {[](const std::string& path) {
    return peek_weights(path).value_or(StoredWeights{}).saved_by == kSavedByExport;
  }};
}

deploy::DeployedNet load_and_describe(const deploy::Request& request, Backend& cpu) {
  deploy::DeployedNet net = deploy::load(request, cpu);
  if (net.images) log_info(net.images->description(/*for_fixed_input*/ true));
  return net;
}

Json show_ports(const char* role, const std::vector<deploy::Port>& ports) {
  Json listed = Json::object();
  for (const deploy::Port& port : ports) {
    std::vector<std::string> sizes;
    Json& dims = listed[port.name] = Json::array();
    for (const auto& dim : port.dims) {
      std::visit([&](const auto& size) { dims.push_back(size); }, dim);
      sizes.push_back(dims.back().is_string() ? dims.back().get<std::string>()
                                              : dims.back().dump());
    }
    print_result(fmt::format("{}  {}  {}  {}", role, port.name, fmt::join(sizes, " x "),
                             port.type == deploy::Type::kByte ? "uint8" : "float32"));
  }
  return listed;
}

Json export_onnx(const deploy::Request& request, Backend& cpu) {
  require_free_to_write(FLAGS_out, earlier_onnx());
  deploy::DeployedNet net = load_and_describe(request, cpu);
  const bool folds = FLAGS_fold_batch_norm || !flag_was_given("fold_batch_norm");
  if (folds) deploy::fold_batch_norms(net, cpu);
  const deploy::OnnxModel model = deploy::to_onnx(net, cpu);
  if (!model.why_batch_is_fixed.empty())
    log_info("The batch is fixed. With another, " + visible(model.why_batch_is_fixed));
  require_writable_folder(parent_folder(FLAGS_out), "the output folder");
  write_file(FLAGS_out, model.bytes, earlier_onnx());
  print_result("Wrote " + visible(FLAGS_out) + (FLAGS_out.ends_with(".onnx") ? "" : ", as ONNX"));
  return {{"model", FLAGS_out},
          {"opset", deploy::kOpset},
          {"inputs", show_ports("input ", model.inputs)},
          {"outputs", show_ports("output", model.outputs)}};
}

Json show_lacking(const std::vector<Node>& layers) {
  Json listed = Json::array();
  std::map<std::string, std::vector<std::string>> by_type;
  for (const Node& layer : layers) {
    listed.push_back({{"name", layer.name}, {"type", layer.type}});
    by_type[layer.type].push_back(layer.name);
  }
  if (layers.empty()) return listed;
  Diagnostic warning{
      .message =
          fmt::format("Caffe 1.0 lacks {} of this net", counted(std::ssize(layers), "layer")),
      .help = "if the toolchain lacks them too, end the net before them with `--blobs`"};
  for (const auto& [type, names] : by_type)
    warning.notes.push_back(fmt::format("{}: {}", type, quoted_list(names, "and")));
  log_warning(warning);
  return listed;
}

Json export_caffe(const deploy::Request& request, Backend& cpu) {
  if (!fs::path(FLAGS_out).has_filename()) require_free_to_write(FLAGS_out, {});
  const std::string stem =
      out_names_a_pair() ? fs::path(FLAGS_out).replace_extension().string() : FLAGS_out;
  const std::string prototxt = stem + ".prototxt";
  const std::string weights = stem + ".caffemodel";
  require_free_to_write(prototxt, earlier_deploy_file());
  require_free_to_write(weights, earlier_deploy_weights());

  deploy::DeployedNet net = load_and_describe(request, cpu);
  const int folded = FLAGS_fold_batch_norm ? deploy::fold_batch_norms(net, cpu) : 0;
  const deploy::CaffePair pair = deploy::to_caffe(net, cpu);
  const double difference = deploy::check_agreement(net, pair, cpu);
  require_writable_folder(parent_folder(prototxt), "the output folder");
  // Committed last, so that a full disk leaves an earlier pair whole.
  FileWriter text(prototxt, earlier_deploy_file());
  text.write(kExportNote + pair.prototxt);
  write_weights(weights, pair.weights, earlier_deploy_weights());
  text.commit();
  print_result(fmt::format("Wrote {} and {}{}", visible(prototxt), visible(weights),
                           folded > 0 ? ", with " + counted(folded, "layer") + " folded" : ""));
  print_result(fmt::format("On noise, they differ from the net by {:.1e}", difference));
  return {{"model", prototxt},
          {"weights", weights},
          {"folded", folded},
          {"difference", difference},
          {"lacking", show_lacking(pair.lacking)}};
}

void run_export(const Arguments& arguments) {
  require_flag("out");
  const bool caffe = wants_caffe();
  const bool preprocess = wants_preprocessing(caffe);
  const ImageOptions images = image_options();
  const std::unique_ptr<Backend> cpu = open_cpu(device_options());
  const TrainedModel model = only_model(arguments);
  for (const std::string& file : model.weights) note_input(file);
  const NetOptions options = net_options(model.net, Phase::kTest);
  deploy::Request request{model.net, options,    model.weights,     model.data(options.state),
                          images,    preprocess, model.thresholds()};
  request.options.keep = split_list(FLAGS_blobs);
  const Json result = caffe ? export_caffe(request, *cpu) : export_onnx(request, *cpu);
  if (FLAGS_json) print_json(result);
}

const RegisterVerb kExport(
    {.name = "export",
     .summary = "Writes a trained net as ONNX, or as a deploy file and weights for Caffe 1.0.",
     .synopsis = "RUN | MODEL_FILE | --model=FILE --weights=FILE --out=FILE [--format=onnx|caffe]",
     .example = "lungo export run --out=net.onnx",
     .flags = {"model", "weights", "out", "format", "blobs", "resize", "preprocess", "mean",
               "scale", "rgb", "fold_batch_norm", "set", "plugin", "ignore_unknown_fields", "stage",
               "level", "threads", "overwrite", "json"},
     .max_arguments = 1,
     .run = run_export});

}  // namespace
}  // namespace lungo::tool
